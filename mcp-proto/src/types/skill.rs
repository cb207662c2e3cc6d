//! The entries of the Skills extension.

use alloc::{string::String, vec::Vec};

use super::{
    CacheScope, Entries,
    record::record,
    shape::{Shape, conversions, mismatch},
};
use crate::{Json, Object, ShapeError};

record! {
    /// The entry of a skill: a folder of instructions for a model, whose files are resources.
    ///
    /// A host shows it to a model and a user, and checks each file that it later reads against it.
    /// Its URI identifies it only within one server, and its name need not be unique at all.
    pub struct Skill {
        required {
            /// The URI of its `SKILL.md`.
            uri: String = "uri",
            /// Every field of the YAML frontmatter of its `SKILL.md`.
            frontmatter: Object = "frontmatter",
            /// Its files.
            resources: SkillResources = "resources",
        }
    }
}

impl Skill {
    /// The `name` of its frontmatter, which is empty if the server has left it out.
    pub fn name(&self) -> &str {
        self.frontmatter["name"].as_str().unwrap_or_default()
    }

    /// The `description` of its frontmatter, which says what it does and when to use it.
    pub fn description(&self) -> &str {
        self.frontmatter["description"].as_str().unwrap_or_default()
    }
}

/// The files of a [`Skill`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SkillResources {
    /// These are all of its files, `SKILL.md` included.
    Listed(Vec<SkillResource>),
    /// The server generates its files, so they have no digests.
    Dynamic,
}

impl From<Vec<SkillResource>> for SkillResources {
    fn from(files: Vec<SkillResource>) -> Self {
        Self::Listed(files)
    }
}

impl Shape for SkillResources {
    fn check(json: &Json) -> Result<(), ShapeError> {
        match json {
            Json::Array(_) => Vec::<SkillResource>::check(json),
            _ if *json == "dynamic" => Ok(()),
            _ => Err(mismatch("an array or \"dynamic\"", json)),
        }
    }

    fn build(json: Json) -> Option<Self> {
        if json == "dynamic" { Some(Self::Dynamic) } else { Vec::build(json).map(Self::Listed) }
    }

    fn into_json(self) -> Json {
        match self {
            Self::Listed(files) => files.into_json(),
            Self::Dynamic => "dynamic".into(),
        }
    }
}

conversions!(SkillResources);

record! {
    /// One file of a [`Skill`].
    pub struct SkillResource {
        required {
            /// The URI to give to `resources/read`.
            uri: String = "uri",
            /// `sha256:` and the SHA-256 hash of its bytes, in lowercase hexadecimal.
            digest: String = "digest",
            /// Its size in bytes, before any encoding.
            size: u64 = "size",
        }
    }
}

record! {
    /// The result of `skills/list`. A server may have skills that it does not list.
    #[doc(alias = "ListSkillsResult")]
    #[derive(Default)]
    pub struct SkillList {
        defaulted {
            /// The skills that the server lists.
            skills: Entries<Skill> = "skills",
        }
        optional {
            /// The cursor with which to ask for the next page. The last page has none.
            next_cursor: String = "nextCursor",
            /// How long this result may be cached, in milliseconds.
            ttl_ms: u64 = "ttlMs",
            /// Who may be given a cached copy of this result.
            cache_scope: CacheScope = "cacheScope",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// The result of `skills/get`.
    #[doc(alias = "GetSkillResult")]
    pub struct SkillResult {
        required {
            /// The skill's entry as it is now.
            skill: Skill = "skill",
        }
        optional {
            /// How long this result may be cached, in milliseconds.
            ttl_ms: u64 = "ttlMs",
            /// Who may be given a cached copy of this result.
            cache_scope: CacheScope = "cacheScope",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}
