//! The Skills extension: making the entry of a skill from its files, and checking files against it.
//!
//! A server turns [`SkillFiles`] into a [`Bundle`] for its catalog. A host that holds an entry makes
//! a [`FileRead`] for each file that it needs, reads that URI, and has the result verified.
//!
//! ```
//! use mcp_proto::types::{ResourceResult, Skill, SkillResources};
//! use mcp_session::skills::FileRead;
//!
//! let text = "---\nname: daily\ndescription: Writes today's report\n---\nBe brief.";
//! let frontmatter = [("name", "daily"), ("description", "Writes today's report")];
//! let frontmatter: mcp_proto::Object = frontmatter.into_iter().collect();
//! let skill = Skill::new("skill://daily/SKILL.md", frontmatter, SkillResources::Dynamic);
//!
//! let read = FileRead::new(&skill, "SKILL.md")?;
//! assert_eq!(read.uri(), "skill://daily/SKILL.md");
//! assert_eq!(read.verify(ResourceResult::from(text).into())?, text.as_bytes());
//! assert!(read.verify(ResourceResult::from(text.replace("Writes", "Erases")).into()).is_err());
//! # Ok::<(), mcp_session::Error>(())
//! ```

#[cfg(feature = "server")]
mod files;
mod format;
mod frontmatter;
mod verify;

#[cfg(feature = "server")]
pub use files::{Bundle, SkillFiles};
pub use verify::{FileRead, entry_for};
