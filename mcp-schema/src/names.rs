//! Names of tools and properties that an API accepts, in place of those that it refuses.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec::Vec};

/// What an API asks of a name, whose letters and digits must be ASCII.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NameRule {
    pub(crate) max_length: usize,
    /// The other characters that it may have, besides `_`.
    pub(crate) punctuation: &'static str,
    /// Whether it must begin with a letter or `_`.
    pub(crate) begins_with_letter: bool,
}

impl NameRule {
    /// Gives each name one that the rule accepts and that no other has. A name that is accepted
    /// stays, and the others do not depend on the order of the list.
    pub(crate) fn assign(&self, names: &[&str]) -> Vec<String> {
        let nearest: Vec<_> = names.iter().map(|name| self.nearest(name)).collect();
        let mut claims = BTreeMap::<&str, usize>::new();
        nearest.iter().for_each(|name| *claims.entry(name).or_default() += 1);

        let (mut given, mut repeats) = (BTreeSet::new(), BTreeMap::<String, u32>::new());
        let assign = |(&name, nearest): (&&str, &String)| {
            let is_free = name == nearest || claims[nearest.as_str()] == 1;
            if is_free && nearest.len() <= self.max_length && given.insert(nearest.clone()) {
                return nearest.clone();
            }
            loop {
                let repeat = repeats.entry(nearest.clone()).or_default();
                let suffix = format!("_{:08x}", digest(name).wrapping_add(*repeat));
                let stem = &nearest[..nearest.len().min(self.max_length - suffix.len())];
                let name = [stem, &suffix].concat();
                if !claims.contains_key(name.as_str()) && given.insert(name.clone()) {
                    return name;
                }
                *repeat += 1;
            }
        };
        names.iter().zip(&nearest).map(assign).collect()
    }

    /// The name with `_` for each character that is refused. It may still be too long.
    fn nearest(&self, name: &str) -> String {
        let is_accepted = |it: char| it.is_ascii_alphanumeric() || self.punctuation.contains(it);
        let name: String = name.chars().map(|it| if is_accepted(it) { it } else { '_' }).collect();
        let may_begin =
            |it: char| !self.begins_with_letter || it.is_ascii_alphabetic() || it == '_';
        if name.starts_with(may_begin) { name } else { format!("_{name}") }
    }
}

/// FNV-1a. It need not resist an attack, since a name that is taken is never given again.
pub(crate) fn digest(name: &str) -> u32 {
    name.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
