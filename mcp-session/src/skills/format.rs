//! How the files of a skill are named and hashed.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

pub(super) const SKILL_MD: &str = "SKILL.md";

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// A relative path as a part of a URI.
pub(super) fn escape(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// Checks that a path leads only downwards from a folder, also where `\` and `C:` mean something.
pub(super) fn check_path(path: &str) -> Result<(), String> {
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && !matches!(part.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic())
            && !part.contains(|it: char| it == '\\' || it.is_control())
    };
    let fault =
        || format!("`{path:.200}` is not a path of names and `/` inside the skill's folder");
    path.split('/').all(is_name).then_some(()).ok_or_else(fault)
}

pub(super) fn digest(bytes: &[u8]) -> String {
    let pairs: Vec<_> = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{}", pairs.concat())
}
