//! Checking a file of a skill against the entry that a host holds.

use alloc::{borrow::Cow, collections::BTreeMap, format, string::String, vec::Vec};

use mcp_proto::{
    Json, Object,
    types::{Skill, SkillResource, SkillResources},
};
use percent_encoding::percent_decode_str;

use super::{
    format::{SKILL_MD, check_path, digest, escape},
    frontmatter,
};
use crate::{Delivery, Error, ErrorKind, contents};

/// The read of one file of a skill: the URI to read, and what must come back.
#[derive(Clone, Debug)]
pub struct FileRead {
    uri: String,
    /// A dynamic skill lists nothing.
    listed: Option<SkillResource>,
    /// Only for the skill's own `SKILL.md`.
    frontmatter: Option<Object>,
}

impl FileRead {
    /// Finds a file by its path from the skill's folder, or by its whole URI.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the path leads out of the folder, and
    /// [`ErrorKind::Unverified`] if the entry does not list the file or is itself not valid.
    pub fn new(skill: &Skill, path: &str) -> Result<Self, Error> {
        let fail = |kind, why| Error::new(kind, format!("the skill `{:.200}`: {why}", skill.uri));
        let root = root(skill).map_err(|why| fail(ErrorKind::Unverified, why))?;
        let path = resolve(root, path).map_err(|why| fail(ErrorKind::InvalidInput, why))?;
        let listed = match &skill.resources {
            SkillResources::Listed(files) => {
                Some(find(root, files, &path).map_err(|why| fail(ErrorKind::Unverified, why))?)
            }
            _ => None,
        };
        Ok(Self {
            uri: listed.map_or_else(|| format!("{root}{}", escape(&path)), |it| it.uri.clone()),
            listed: listed.cloned(),
            frontmatter: (path == SKILL_MD).then(|| skill.frontmatter.clone()),
        })
    }

    /// The URI to give to `resources/read`.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// Gives the file's bytes from the result of that read. Those of `SKILL.md` are UTF-8.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unverified`] if their size or digest differs from the entry's, or the
    /// frontmatter of `SKILL.md` does.
    pub fn verify(&self, result: Object) -> Result<Vec<u8>, Error> {
        let bytes = contents::take(result, &self.uri).map(|it| it.1);
        bytes.and_then(|bytes| self.check(&bytes).map(|()| bytes)).map_err(|why| {
            Error::new(ErrorKind::Unverified, format!("the file `{:.200}` {why}", self.uri))
                .with_delivery(Delivery::MaybeExecuted)
        })
    }

    fn check(&self, bytes: &[u8]) -> Result<(), String> {
        if let Some(SkillResource { size, digest: listed, .. }) = &self.listed {
            if bytes.len() as u64 != *size {
                return Err(format!(
                    "has {} bytes, and its skill's entry says {size}",
                    bytes.len()
                ));
            } else if !digest(bytes).eq_ignore_ascii_case(listed) {
                return Err("has another digest than its skill's entry says".into());
            }
        }
        let Some(listed) = &self.frontmatter else { return Ok(()) };
        let found = frontmatter::parse(bytes).map_err(|why| format!("cannot be read: {why}"))?;
        difference(&found, listed).map_or(Ok(()), |key| {
            Err(format!("has another `{key:.100}` in its frontmatter than its skill's entry says"))
        })
    }
}

/// Gives back the entry with which a server has answered `skills/get` for `uri`.
///
/// # Errors
///
/// [`ErrorKind::Unverified`] if it is that of another skill.
#[doc(hidden)]
pub fn entry_for(uri: &str, skill: Skill) -> Result<Skill, Error> {
    if percent_decode_str(uri).eq(percent_decode_str(&skill.uri)) {
        return Ok(skill);
    }
    let message = format!("the server gave the entry of `{:.200}` for `{uri:.200}`", skill.uri);
    Err(Error::new(ErrorKind::Unverified, message).with_delivery(Delivery::MaybeExecuted))
}

/// The URI of a skill's folder with a final `/`, if its entry has the name of that folder.
fn root(skill: &Skill) -> Result<&str, String> {
    let folder = skill.uri.strip_suffix("/SKILL.md").ok_or("its URI does not end in /SKILL.md")?;
    if skill.name().is_empty() || skill.description().is_empty() {
        Err("its entry lacks a `name` or a `description`".into())
    } else if folder.rsplit('/').next().map(unescape).as_deref() != Some(skill.name()) {
        Err(format!("its name `{:.100}` is not that of its folder", skill.name()))
    } else {
        Ok(&skill.uri[..=folder.len()])
    }
}

/// The plain path that a reference in a skill's text stands for.
fn resolve(root: &str, reference: &str) -> Result<String, String> {
    let path = reference.strip_prefix(root).map_or(reference.into(), unescape);
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "." => {}
            ".." if parts.last().is_some_and(|it| !matches!(*it, "" | "..")) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    let path = parts.join("/");
    check_path(&path).map(|()| path)
}

/// Finds a path among files that must all be inside the folder, so a host can also store them.
fn find<'a>(
    root: &str,
    files: &'a [SkillResource],
    path: &str,
) -> Result<&'a SkillResource, String> {
    let mut all = BTreeMap::new();
    for file in files {
        let inside = file.uri.strip_prefix(root).map(unescape).filter(|it| check_path(it).is_ok());
        let fault = |what| format!("its entry lists `{:.200}` {what}", file.uri);
        if all.insert(inside.ok_or_else(|| fault("outside its folder"))?, file).is_some() {
            return Err(fault("twice"));
        }
    }
    let get = |path: &str| {
        all.get(path).copied().ok_or_else(|| format!("its entry does not list `{path:.200}`"))
    };
    get(SKILL_MD).and_then(|_| get(path))
}

fn unescape(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// A key whose value differs, or that only one side has.
fn difference<'a>(a: &'a Object, b: &'a Object) -> Option<&'a str> {
    let [a, b] = [a, b].map(|it| it.iter().collect::<BTreeMap<_, _>>());
    let agree = |key: &str| a.get(key).zip(b.get(key)).is_some_and(|(a, b)| is_same(a, b));
    a.keys().chain(b.keys()).copied().find(|key| !agree(key))
}

/// A server in another language may write the frontmatter's `1.0` as `1`.
fn is_same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Object(a), Json::Object(b)) => difference(a, b).is_none(),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Json::Number(_), Json::Number(_)) => decimal(a) == decimal(b),
        _ => a == b,
    }
}

/// One spelling for each number. An integer keeps all its digits, which a float could not hold.
fn decimal(number: &Json) -> String {
    let text = format!("{number}");
    match number.as_f64() {
        Some(0.0) => "0".into(),
        Some(float) if text.contains(['.', 'e', 'E']) => format!("{float}"),
        _ => text,
    }
}
