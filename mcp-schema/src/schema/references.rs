//! Finding what a `$ref` names, within the one document.

use alloc::{collections::BTreeMap, string::String, vec};

use mcp_proto::Json;
use percent_encoding::percent_decode_str;

/// A part of the document, with the nearest schema around it that has an `$id`.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) json: &'a Json,
    pub(super) base: &'a Json,
}

impl<'a> Place<'a> {
    pub(super) fn child(self, json: &'a Json) -> Self {
        self.enter(json, json.get("$id"))
    }

    fn enter(self, json: &'a Json, id: Option<&Json>) -> Self {
        let has_id = id.and_then(Json::as_str).is_some_and(|id| !id.starts_with('#'));
        Self { json, base: if has_id { json } else { self.base } }
    }
}

pub(super) struct References<'a> {
    root: Place<'a>,
    /// By `$id` or `$anchor`, without any `#`.
    named: BTreeMap<&'a str, Place<'a>>,
    /// The members of each object that a pointer has passed. A scan for each would be quadratic.
    members: BTreeMap<*const Json, BTreeMap<&'a str, &'a Json>>,
}

impl<'a> References<'a> {
    pub(super) fn new(root: Place<'a>) -> Self {
        let (mut named, mut pending) = (BTreeMap::new(), vec![root]);
        while let Some(place) = pending.pop() {
            for name in ["$id", "$anchor"].iter().filter_map(|key| place.json[*key].as_str()) {
                named.entry(name.trim_matches('#')).or_insert(place);
            }
            let members = place.json.as_object().into_iter().flat_map(|it| it.iter());
            let items = place.json.as_array().unwrap_or_default();
            pending.extend(members.map(|(_, it)| it).chain(items).map(|it| place.child(it)));
        }
        Self { root, named, members: BTreeMap::new() }
    }

    /// Gives what `reference` names when it stands at `from`, and the last word of that name.
    pub(super) fn find(&mut self, from: Place<'a>, reference: &str) -> Option<(Place<'a>, String)> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let start = match document {
            "" => Place { json: from.base, base: from.base },
            _ => *self.named.get(document)?,
        };
        let place = match fragment.strip_prefix('/') {
            // Generators forget that an `$id` changes what a pointer starts from.
            Some(path) => self.follow(start, path).or_else(|| self.follow(self.root, path))?,
            None if fragment.is_empty() => start,
            None => *self.named.get(&*fragment)?,
        };
        let name = fragment.rsplit('/').next().filter(|name| !name.is_empty());
        let is_schema = matches!(place.json, Json::Object(_) | Json::Bool(_));
        is_schema.then(|| (place, name.unwrap_or("root").into()))
    }

    fn follow(&mut self, start: Place<'a>, path: &str) -> Option<Place<'a>> {
        path.split('/').try_fold(start, |place, step| {
            let json = match place.json {
                Json::Array(items) => items.get(step.parse::<usize>().ok()?)?,
                json => self.member(json, &step.replace("~1", "/").replace("~0", "~"))?,
            };
            Some(place.enter(json, self.member(json, "$id")))
        })
    }

    fn member(&mut self, json: &'a Json, name: &str) -> Option<&'a Json> {
        let object = json.as_object()?;
        self.members.entry(json).or_insert_with(|| object.iter().collect()).get(name).copied()
    }
}
