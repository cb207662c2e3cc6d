//! The parts of a message that are read directly: its envelope, and its parameters or its result.
//!
//! Nothing here reports an error. At any fault the message is read again as a tree, which does.

use alloc::{string::String, vec::Vec};

use super::{Parser, Part, SHORT};
use crate::{
    budget::block,
    json::{
        Lazy, Member, Object,
        shorthand::{self, WORD_WEIGHT},
    },
};

/// Only so many members can have a shorthand, which bounds what their text adds to a message's weight.
const MAX_SHORTHANDS: usize = 16;

impl Parser<'_> {
    /// Goes through the outermost object without building it. `read` must read one member each time.
    /// If there is any fault, this gives `None`.
    #[inline]
    pub(crate) fn members(&mut self, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        (self.limits.depth() > 0 && self.cursor.token(b'{')).then_some(())?;
        self.depth = 1;
        loop {
            self.cursor.skip_space();
            read(self)?;
            if !self.cursor.token(b',') {
                return self.cursor.eat(b'}').then_some(());
            }
        }
    }

    /// Steps over a key and its colon, if the key is spelled just so.
    #[inline(always)]
    pub(crate) fn key(&mut self, quoted: &str) -> bool {
        let start = self.cursor.at;
        let found = self.cursor.eat_word(quoted) && self.cursor.token(b':');
        if !found {
            self.cursor.at = start;
        }
        found
    }

    /// Reads a value if it is an object without a fault.
    #[inline]
    pub(crate) fn object(&mut self) -> Option<Object> {
        self.cursor.skip_space();
        (self.cursor.peek() == Some(b'{')).then(|| self.all_members(Part::Whole).ok())?
    }

    /// Steps over a value if it is spelled just so.
    #[inline(always)]
    pub(crate) fn literal(&mut self, text: &str) -> bool {
        self.cursor.skip_space();
        self.cursor.eat_word(text)
    }

    #[inline(always)]
    pub(crate) fn count(&mut self) -> Option<u64> {
        self.cursor.count()
    }

    #[inline(always)]
    pub(crate) fn method(&mut self) -> Option<String> {
        let text = self.cursor.token(b'"').then(|| self.cursor.string().ok())??;
        self.own(text).ok()
    }

    /// Reads the parameters or the result, in place of any that came before.
    #[inline(always)]
    pub(crate) fn payload(&mut self, payload: &mut Object) -> Option<()> {
        self.cursor.skip_space();
        payload.0.clear();
        if (self.cursor.peek() == Some(b'{')).then(|| self.open(b'}').ok())?? {
            self.payload_members(&mut payload.0)?;
        }
        Some(())
    }

    #[inline(never)]
    fn payload_members(&mut self, members: &mut Vec<Member>) -> Option<()> {
        self.spend(block(SHORT * size_of::<Member>())).ok()?;
        *members = Vec::with_capacity(SHORT);
        loop {
            if members.len() == members.capacity() {
                self.make_room(members).ok()?;
            }
            match (members.len() < MAX_SHORTHANDS).then(|| self.shorthand(members)).flatten() {
                Some(weight) => self.spend(weight).ok()?,
                None => self.other_member(members)?,
            }
            if !self.cursor.token(b',') {
                return self.cursor.eat(b'}').then(|| self.leave(members));
            }
        }
    }

    /// Adds the next member if it has a [shorthand], and gives its weight.
    #[inline(always)]
    fn shorthand(&mut self, members: &mut Vec<Member>) -> Option<usize> {
        // What is too long then fails early, and is not read twice.
        let (mut near, depth) =
            (self.cursor.within(shorthand::MAX_LEN), self.limits.depth() - self.depth);
        let mut add = |key: &'static str, (value, weight): (Lazy, usize)| {
            members.push((key.into(), value));
            weight
        };
        let weight = if near.eat_word(r#""_meta":"#) {
            add("_meta", self.repeats.as_ref()?.read_whole(&mut near)?)
        } else if near.eat_word(r#""name":"#) {
            add("name", (shorthand::read_word(&mut near)?, WORD_WEIGHT))
        } else if near.eat_word(r#""arguments":"#) {
            add("arguments", shorthand::read_small(&mut near, depth)?)
        } else if near.eat_word(r#""resultType":"complete""#) {
            add("resultType", (Lazy::word("complete")?, WORD_WEIGHT))
        } else if near.eat_word(r#""content":"#) {
            add("content", shorthand::read_text_block(&mut near, depth)?)
        } else {
            return None;
        };
        self.cursor.at = near.at;
        Some(weight)
    }

    #[inline(never)]
    fn other_member(&mut self, members: &mut Vec<Member>) -> Option<()> {
        let start = self.cursor.at;
        let member = self.member(Part::Protocol).ok()?;
        if let Some(repeats) = &mut self.repeats
            && let Some(text) = self.cursor.text[start..self.cursor.at].strip_prefix(r#""_meta":"#)
        {
            repeats.keep_whole(member.1.get(), text);
        }
        members.push(member);
        Some(())
    }
}
