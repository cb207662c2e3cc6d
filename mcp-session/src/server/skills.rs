//! The entries of a server's skills, and the answers to the methods of the Skills extension.
//!
//! A skill's files are ordinary resources. An entry names all of them, so a caller is shown a skill
//! only while it can read every one. A hidden `SKILL.md` also hides the other files.

use alloc::{collections::BTreeMap, format, string::String, sync::Arc};
#[cfg(feature = "skills")]
use alloc::{collections::BTreeSet, vec::Vec};
use core::ops::Bound;

use mcp_proto::{Json, Object, RpcError, method, types::Resource};
use percent_encoding::percent_decode_str;

use super::{
    item::{Item, ItemKind},
    options::{Offer, Options},
    page::page,
    request::Request,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Skills {
    /// By the URI of each `SKILL.md`, nested ones too.
    entries: BTreeMap<String, Arc<Json>>,
    /// The folders of the skills that were added, each with a final `/`. None is inside another.
    #[cfg(feature = "skills")]
    roots: BTreeSet<String>,
}

impl Skills {
    /// The URI of the `SKILL.md` of each skill whose folder has this URI in it.
    pub(super) fn around<'a>(&'a self, uri: &'a str) -> impl Iterator<Item = &'a str> {
        let slashes = uri.match_indices('/').take_while(move |_| !self.entries.is_empty());
        let entry = move |(at, _): (usize, &str)| {
            self.entries.get_key_value(&format!("{}/SKILL.md", &uri[..at]))
        };
        slashes.filter_map(entry).map(|it| it.0.as_str())
    }
}

#[cfg(feature = "skills")]
impl Skills {
    /// A skill inside another's folder would be missing from that one's entry, which must be whole.
    pub(super) fn check_room<'a>(
        &'a self,
        new: impl Iterator<Item = &'a str>,
    ) -> Result<(), crate::Error> {
        let mut all: Vec<_> = self.roots.iter().map(String::as_str).chain(new).collect();
        all.sort_unstable();
        all.dedup();
        all.windows(2).find(|it| it[1].starts_with(it[0])).map_or(Ok(()), |pair| {
            let (outer, inner) = (pair[0], pair[1]);
            let message =
                format!("the skill `{inner}` is inside `{outer}`: add it as that one's files");
            Err(crate::Error::new(crate::ErrorKind::InvalidInput, message))
        })
    }

    pub(super) fn insert(&mut self, root: String, entries: Vec<mcp_proto::types::Skill>) {
        self.roots.insert(root);
        self.entries.extend(entries.into_iter().map(|it| (it.uri.clone(), Arc::new(it.into()))));
    }

    /// Removes a skill with those that are nested in it, and gives the URIs of its files.
    pub(super) fn remove(&mut self, uri: &str) -> Vec<String> {
        if !uri.strip_suffix("SKILL.md").is_some_and(|root| self.roots.remove(root)) {
            return Vec::new();
        }
        let entry = self.entries.remove(uri).unwrap_or_default();
        files(&entry).inspect(|file| drop(self.entries.remove(*file))).map(String::from).collect()
    }
}

pub(super) fn is_method(method: &str) -> bool {
    matches!(method, method::LIST_SKILLS | method::GET_SKILL | method::READ_DIRECTORY)
}

pub(super) fn serves(method: &str, offer: Offer) -> bool {
    offer.skills && is_method(method)
}

/// The skill or the directory that a request asks for.
pub(super) fn uri(request: &Request) -> Option<&str> {
    let names_one = matches!(request.method(), method::GET_SKILL | method::READ_DIRECTORY);
    names_one.then(|| request.params()["uri"].as_str())?
}

/// The URIs of an entry's files.
pub(super) fn files(entry: &Json) -> impl Iterator<Item = &str> {
    entry["resources"].as_array().unwrap_or_default().iter().filter_map(|it| it["uri"].as_str())
}

/// The error for a URI that is no skill or no directory, or that is hidden.
pub(super) fn missing(method: &str, uri: &str) -> RpcError {
    let what = if method == method::GET_SKILL { "skill" } else { "directory" };
    RpcError::invalid_params(format!("no such {what}: {uri:.200}"))
}

/// Answers one of the extension's methods. A URI belongs to the first of the `tables` that has it,
/// and `file` gives the definition of a resource if the caller can read it.
pub(super) fn answer<'a>(
    request: &Request,
    options: &Options,
    tables: &[&'a Skills],
    file: impl Fn(&str) -> Option<&'a Json>,
) -> Result<Object, RpcError> {
    let is_shown = |entry: &Json| files(entry).all(|uri| file(uri).is_some());
    if request.method() == method::LIST_SKILLS {
        return page(request, options, |after| {
            let shown = merged(tables, after).into_values().filter(|it| is_shown(it));
            shown.map(|it| Item::defined_by(ItemKind::Resource, it))
        });
    }
    let uri = uri(request).ok_or_else(|| RpcError::invalid_params("`uri` must be a string"))?;
    if request.method() == method::GET_SKILL {
        let entry = tables.iter().find_map(|it| it.entries.get(uri)).filter(|it| is_shown(it));
        let entry = entry.ok_or_else(|| missing(request.method(), uri))?;
        return Ok(options.with_cache_hints(Object::new().with("skill", Json::clone(entry))));
    }

    let folder = format!("{}/", uri.trim_end_matches('/'));
    let has_part = |entry: &Json| files(entry).any(|it| it.starts_with(&folder));
    let shown = merged(tables, None).into_values().filter(|it| has_part(it) && is_shown(it));
    let mut children = BTreeMap::<String, Json>::new();
    for uri in shown.flat_map(files) {
        match uri.strip_prefix(&folder).map(|path| path.split_once('/')) {
            None | Some(Some(("", _))) => {}
            Some(None) => children.extend(file(uri).map(|it| (uri.into(), it.clone()))),
            Some(Some((name, _))) => {
                let uri = &uri[..folder.len() + name.len()];
                children.entry(String::from(uri)).or_insert_with(|| directory(uri, name));
            }
        }
    }
    if children.is_empty() {
        return Err(missing(request.method(), uri));
    }
    page(request, options, |after| {
        let rest = children.range::<str, _>(range(after));
        rest.map(|it| Item::defined_by(ItemKind::Resource, it.1))
    })
}

fn merged<'a>(tables: &[&'a Skills], after: Option<&str>) -> BTreeMap<&'a str, &'a Json> {
    let mut all = BTreeMap::new();
    for (uri, entry) in tables.iter().flat_map(|it| it.entries.range::<str, _>(range(after))) {
        all.entry(uri.as_str()).or_insert(&**entry);
    }
    all
}

fn range(after: Option<&str>) -> (Bound<&str>, Bound<&str>) {
    (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}

fn directory(uri: &str, name: &str) -> Json {
    let name = percent_decode_str(name).decode_utf8_lossy();
    Resource::new(uri, name).mime_type("inode/directory").into()
}
