//! The files of a skill, and what a server makes of them.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::fmt;

use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_proto::{
    Object,
    types::{Resource, ResourceContents, Skill, SkillResource},
};

use super::{
    format::{SKILL_MD, check_path, digest, escape},
    frontmatter,
};
use crate::{Error, ErrorKind};

/// The files of a skill, for a server to serve under `skill://NAME/`.
///
/// ```
/// # use mcp_session::skills::SkillFiles;
/// let skill = SkillFiles::new("---\nname: refunds\ndescription: Refunds an order\n---\nAsk first.")
///     .file("examples/email.md", "Dear customer,")
///     .prefix("billing");
/// assert_eq!(skill.bundle()?.uri(), "skill://billing/refunds/SKILL.md");
/// # Ok::<(), mcp_session::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct SkillFiles {
    prefix: String,
    /// Each path with its bytes. The first is `SKILL.md`.
    files: Vec<(String, Vec<u8>)>,
}

/// A skill that has been checked and hashed, for
/// [`Catalog::set_skills`](crate::server::Catalog::set_skills).
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The URI of its folder, with a final `/`.
    pub(crate) root: String,
    /// Its own entry, and then those of the skills that are nested in it.
    pub(crate) entries: Vec<Skill>,
    pub(crate) files: Vec<(Resource, ResourceContents)>,
}

impl Bundle {
    /// The URI of its `SKILL.md`.
    pub fn uri(&self) -> &str {
        &self.entries[0].uri
    }

    /// The `name` of its frontmatter.
    pub fn name(&self) -> &str {
        self.entries[0].name()
    }
}

impl SkillFiles {
    /// The most files of one skill that every host must accept.
    pub const MAX_FILES: usize = 512;
    /// The most bytes of one skill that every host must accept.
    pub const MAX_BYTES: usize = 16 << 20;

    /// A skill with this `SKILL.md`, whose frontmatter has its `name` and `description`.
    pub fn new(skill_md: impl Into<Vec<u8>>) -> Self {
        Self { prefix: String::new(), files: Vec::from([(SKILL_MD.into(), skill_md.into())]) }
    }

    /// Adds a file of text or bytes, at a path such as `references/forms.md`.
    ///
    /// A valid `SKILL.md` in a subfolder of its own name is also listed, as a nested skill.
    pub fn file(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), contents.into()));
        self
    }

    /// Serves it under `skill://PREFIX/NAME/`. The prefix is a path such as `acme/billing`.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Checks and hashes the files. A `Server` does this when the skill is added.
    ///
    /// # Errors
    ///
    /// If the frontmatter breaks the Agent Skills specification, if a path is there twice or could
    /// lead out of the skill's folder, or if the skill is over [`Self::MAX_FILES`] or
    /// [`Self::MAX_BYTES`].
    pub fn bundle(self) -> Result<Bundle, Error> {
        let fields = fields(&self.files[0].1).map_err(|why| {
            Error::new(ErrorKind::InvalidInput, format!("the skill is not valid: {why}"))
        })?;
        let name = fields["name"].as_str().unwrap_or_default();
        let refuse =
            |kind, why| Error::new(kind, format!("the skill `{name}` is not valid: {why}"));
        self.check_size().map_err(|why| refuse(ErrorKind::Limit, why))?;
        let root = self.root(name).map_err(|why| refuse(ErrorKind::InvalidInput, why))?;
        let files = by_path(self.files).map_err(|why| refuse(ErrorKind::InvalidInput, why))?;

        let describe = |(path, bytes): (&String, &Vec<u8>)| {
            SkillResource::new(format!("{root}{}", escape(path)), digest(bytes), bytes.len() as u64)
        };
        let all: Vec<_> = files.iter().map(describe).collect();
        let (mut entries, mut served) = (Vec::new(), Vec::new());
        for ((path, bytes), file) in files.into_iter().zip(&all) {
            let own = if path == SKILL_MD { Some(fields.clone()) } else { nested(&path, &bytes) };
            let (mut resource, contents) = serve(&path, file, bytes);
            if let Some(fields) = own {
                let folder = file.uri.strip_suffix(SKILL_MD).unwrap_or_default();
                let inside: Vec<_> =
                    all.iter().filter(|it| it.uri.starts_with(folder)).cloned().collect();
                let entry = Skill::new(&file.uri, fields, inside);
                resource.name = entry.name().into();
                resource.description = Some(entry.description().into());
                entries.push(entry);
            }
            served.push((resource, contents));
        }
        entries.sort_by_key(|it| it.uri.len());
        Ok(Bundle { root, entries, files: served })
    }

    fn root(&self, name: &str) -> Result<String, String> {
        if self.prefix.is_empty() {
            return Ok(format!("skill://{name}/"));
        }
        let fault = |_| format!("its prefix `{:.200}` is not a path of names and `/`", self.prefix);
        check_path(&self.prefix).map_err(fault)?;
        Ok(format!("skill://{}/{name}/", escape(&self.prefix)))
    }

    fn check_size(&self) -> Result<(), String> {
        if self.files.len() > Self::MAX_FILES {
            Err(format!("it has more than {} files", Self::MAX_FILES))
        } else if self.files.iter().map(|it| it.1.len()).sum::<usize>() > Self::MAX_BYTES {
            Err(format!("its files have more than {} MiB", Self::MAX_BYTES >> 20))
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for SkillFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.files.iter().map(|it| &it.0).collect();
        f.debug_struct("SkillFiles").field("prefix", &self.prefix).field("paths", &paths).finish()
    }
}

fn by_path(files: Vec<(String, Vec<u8>)>) -> Result<BTreeMap<String, Vec<u8>>, String> {
    let mut all = BTreeMap::new();
    for (path, bytes) in files {
        check_path(&path)?;
        if all.insert(path.clone(), bytes).is_some() {
            return Err(format!("`{path}` is there twice"));
        }
    }
    let mut folders = all.keys().flat_map(|it| it.match_indices('/').map(|(at, _)| &it[..at]));
    match folders.find(|folder| all.contains_key(*folder)) {
        Some(path) => Err(format!("`{path}` is both a file and a folder")),
        None => Ok(all),
    }
}

/// The frontmatter of a `SKILL.md`, if it has what the Agent Skills specification requires.
fn fields(skill_md: &[u8]) -> Result<Object, String> {
    let fields = frontmatter::parse(skill_md)?;
    for (key, most) in [("name", 64), ("description", 1024), ("compatibility", 500)] {
        let fits = |text: &str| !text.trim().is_empty() && text.chars().count() <= most;
        let is_spared = key == "compatibility" && !fields.has(key);
        if !is_spared && !fields[key].as_str().is_some_and(fits) {
            return Err(format!(
                "its frontmatter's `{key}` must be text of 1 to {most} characters"
            ));
        }
    }
    let name = fields["name"].as_str().unwrap_or_default();
    let is_word =
        |it: &str| !it.is_empty() && it.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'));
    match name.split('-').all(is_word) {
        true => Ok(fields),
        false => Err(format!("its name `{name}` must be a-z and 0-9, with single hyphens between")),
    }
}

/// The frontmatter of a file that is a nested skill's. Any other `SKILL.md`, such as a template of
/// one, is an ordinary file.
fn nested(path: &str, bytes: &[u8]) -> Option<Object> {
    let folder = path.strip_suffix("/SKILL.md")?.rsplit('/').next()?;
    fields(bytes).ok().filter(|it| it["name"] == folder)
}

fn serve(path: &str, file: &SkillResource, bytes: Vec<u8>) -> (Resource, ResourceContents) {
    let name = path.rsplit('/').next().unwrap_or(path);
    let contents = ResourceContents::new(&file.uri);
    let (contents, otherwise) = match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => (contents.text(text), "text/plain"),
        other => {
            let bytes = other.map_or_else(|it| it.into_bytes(), String::into_bytes);
            (contents.blob(STANDARD.encode(bytes)), "application/octet-stream")
        }
    };
    let mime_type = mime_type(name).unwrap_or(otherwise);
    let resource = Resource::new(&file.uri, name).mime_type(mime_type).size(file.size);
    (resource, contents.mime_type(mime_type))
}

fn mime_type(name: &str) -> Option<&'static str> {
    Some(match &*name.rsplit_once('.')?.1.to_ascii_lowercase() {
        "md" => "text/markdown",
        "css" => "text/css",
        "csv" => "text/csv",
        "html" => "text/html",
        "js" | "mjs" => "text/javascript",
        "py" => "text/x-python",
        "sh" => "text/x-shellscript",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "xml" => "application/xml",
        "yaml" | "yml" => "application/yaml",
        "gif" => "image/gif",
        "jpeg" | "jpg" => "image/jpeg",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "webp" => "image/webp",
        _ => return None,
    })
}
