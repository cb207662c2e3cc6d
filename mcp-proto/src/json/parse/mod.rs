//! Text to values, in one pass.

mod message;

use alloc::{borrow::Cow, string::String, sync::Arc, vec::Vec};
use core::str::FromStr;

use super::{
    Json, Object, SyntaxError,
    check::{Checked, check},
    cursor::{Cursor, LARGE},
    keys::{REPEATED, common_key, repeated_key},
    lazy::{Lazy, Source},
    object::{Key, Member},
    repeats::{MAX_WEIGHT, Repeats},
};
use crate::{
    Charge, Limits, Shortage,
    budget::{block, largest},
};

/// Nesting is limited as in the default [`Limits`]. Half a surrogate pair reads as U+FFFD.
impl FromStr for Json {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        parse_as(text, Part::Whole)
    }
}

/// What a value is to the protocol, which decides how much of it is built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// All of it is built.
    Whole,
    /// The protocol reads its members: it is the parameters, the result, or an item of their lists.
    Protocol,
    /// It is a member of such an object, as arguments, a schema and `_meta` are. If it is an object
    /// too, the arrays and objects in it stay text.
    Payload,
}

/// Reads a text that is one value, within the default limit on depth and with no budget.
pub(super) fn parse_as(text: &str, part: Part) -> Result<Json, SyntaxError> {
    let (limits, charge) = (Limits::default().within_budget(usize::MAX), Charge::default());
    let mut parser = Parser::new(text, &limits, &charge, None);
    match (parser.value(part)?, parser.finish()) {
        (value, end) if end == text.len() => Ok(value),
        (_, end) => Err(SyntaxError::expected("nothing more", end)),
    }
}

/// Builds one value, reads the white space around it, and says where that ended.
pub(crate) fn parse_prefix(text: &str, max_depth: usize) -> Result<(Json, usize), SyntaxError> {
    let limits = Limits::default().max_depth(max_depth).within_budget(usize::MAX);
    parse_within(text, &limits, &Charge::default())
}

/// As [`parse_prefix`], paying for the value as it grows. A small value is not charged.
pub(crate) fn parse_within(
    text: &str,
    limits: &Limits,
    charge: &Charge,
) -> Result<(Json, usize), SyntaxError> {
    let mut parser = Parser::new(text, limits, charge, None);
    Ok((parser.value(Part::Whole)?, parser.finish()))
}

/// A list of more than two items starts with room for this many.
const SHORT: usize = 4;
/// A list doubles until it has this many items. From then on it grows by as many, or by an eighth.
const LONG: usize = 1 << 17;
/// A shorter array or object is built, which costs no more than to keep its text.
const MIN_TEXT: usize = 16;
/// A longer one is built if it is mostly strings, since its text would nearly double its weight.
const MAX_DENSE_TEXT: usize = 1 << 10;
/// The most that the values which stay text may weigh in one message. They are paid for with their
/// trees, so this bounds how much more a message costs than its tree alone.
const MAX_KEPT: usize = 2 << 20;
/// The members of `_meta` are within it, the parameters or the result, and the envelope.
const META_DEPTH: usize = 3;

/// No fewer items than the parser makes room for in a list of `count`.
#[inline]
pub(super) fn room_for(count: usize) -> usize {
    match count {
        ..=2 => count,
        3..=LONG => count.next_power_of_two(),
        _ => count + LONG.max(count / 8),
    }
}

pub(crate) struct Parser<'a> {
    cursor: Cursor<'a>,
    depth: usize,
    /// What may still be allocated before more has to be paid.
    credit: isize,
    paid: usize,
    /// The weight of the values that have stayed text.
    kept: usize,
    limits: &'a Limits,
    charge: &'a Charge,
    repeats: Option<&'a mut Repeats>,
}

/// These methods pay for what is built.
impl Parser<'_> {
    #[inline(always)]
    fn spend(&mut self, bytes: usize) -> Result<(), SyntaxError> {
        self.credit -= bytes as isize;
        if self.credit < 0 { self.pay() } else { Ok(()) }
    }

    #[cold]
    fn pay(&mut self) -> Result<(), SyntaxError> {
        let (more, size) = (self.credit.unsigned_abs() + Charge::STEP, self.limits.budget());
        (self.paid, self.credit) = (self.paid + more, Charge::STEP as isize);
        let fits = self.paid <= largest(size);
        let outcome = if fits { self.charge.grow(more) } else { Err(Shortage::lasting(size)) };
        outcome.map_err(|shortage| SyntaxError::too_heavy(shortage, self.cursor.at))
    }

    #[inline(never)]
    fn make_room<T>(&mut self, items: &mut Vec<T>) -> Result<(), SyntaxError> {
        let more = items.len().min(LONG).max(items.len() / 8);
        self.spend(more * size_of::<T>())?;
        items.reserve_exact(more);
        Ok(())
    }

    #[inline(always)]
    fn own(&mut self, text: Cow<'_, str>) -> Result<String, SyntaxError> {
        self.spend(block(if let Cow::Owned(text) = &text { text.capacity() } else { text.len() }))?;
        Ok(text.into_owned())
    }
}

impl<'a> Parser<'a> {
    pub(crate) fn new(
        text: &'a str,
        limits: &'a Limits,
        charge: &'a Charge,
        repeats: Option<&'a mut Repeats>,
    ) -> Self {
        let (cursor, credit) = (Cursor { text, at: 0 }, Charge::STEP as isize);
        Self { cursor, depth: 0, credit, paid: 0, kept: 0, limits, charge, repeats }
    }

    /// Steps over white space, tells the charge what a small value weighs, and says where it ended.
    pub(crate) fn finish(mut self) -> usize {
        self.cursor.skip_space();
        let weight = (Charge::STEP as isize - self.credit).max(0) as usize;
        self.charge.set_small_weight((self.paid == 0).then_some(weight));
        self.cursor.at
    }
}

/// These methods call each other for each level of nesting. They leave the rest of the work to methods
/// that return first, so that their frames are small in an unoptimized build too.
impl Parser<'_> {
    #[inline(always)]
    pub(crate) fn value(&mut self, part: Part) -> Result<Json, SyntaxError> {
        if self.cursor.token(b'"') {
            return self.string();
        }
        match self.cursor.peek() {
            Some(b'{') => self.all_members(part).map(Json::Object),
            Some(b'[') => self.all_items(part).map(Json::Array),
            _ => self.scalar(),
        }
    }

    #[inline(never)]
    fn all_members(&mut self, part: Part) -> Result<Object, SyntaxError> {
        self.list(b'}', "',' or '}'", |it| it.member(part)).map(Object)
    }

    #[inline(never)]
    fn all_items(&mut self, part: Part) -> Result<Vec<Json>, SyntaxError> {
        let part = if part == Part::Whole { part } else { Part::Protocol };
        self.list(b']', "',' or ']'", |it| it.value(part))
    }

    #[inline]
    fn list<T>(
        &mut self,
        close: u8,
        after_item: &'static str,
        read: impl Fn(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut list = List { first: None, items: Vec::new(), close, after_item };
        let mut has_more = self.open(close);
        while let Ok(true) = has_more {
            has_more = read(self).and_then(|item| self.add(&mut list, item));
        }
        has_more.map(|_| list.items)
    }

    #[inline(always)]
    fn member(&mut self, part: Part) -> Result<Member, SyntaxError> {
        let inner = if part == Part::Protocol { Part::Payload } else { Part::Whole };
        match self.begin_member(part) {
            Ok((key, Some(source))) => Ok((key, Lazy::Text(source))),
            Ok((key, None)) => self.value(inner).map(|value| (key, value.into())),
            Err(error) => Err(error),
        }
    }
}

/// An array or an object that is being read.
struct List<T> {
    /// Most lists have one or two items. The first waits until it is known how much room to make.
    first: Option<T>,
    items: Vec<T>,
    close: u8,
    after_item: &'static str,
}

/// These methods read the pieces of one level.
impl Parser<'_> {
    /// Most values are strings, which are read without a call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self) -> Result<Json, SyntaxError> {
        let text = self.cursor.string()?;
        Ok(Json::String(self.own(text)?))
    }

    #[inline(never)]
    fn scalar(&mut self) -> Result<Json, SyntaxError> {
        let cursor = &mut self.cursor;
        Ok(match cursor.peek() {
            Some(b'-' | b'0'..=b'9') => {
                let number = cursor.number()?;
                self.spend(number.weight())?;
                Json::Number(number)
            }
            _ if cursor.eat_word("true") => Json::Bool(true),
            _ if cursor.eat_word("false") => Json::Bool(false),
            _ if cursor.eat_word("null") => Json::Null,
            _ => return cursor.expected("a value"),
        })
    }

    /// Steps into a list, and says whether it has an item.
    #[inline]
    fn open(&mut self, close: u8) -> Result<bool, SyntaxError> {
        if self.depth == self.limits.depth() {
            return Err(SyntaxError::too_deep(self.depth, self.cursor.at));
        }
        self.cursor.at += 1;
        let has_item = !self.cursor.token(close);
        self.depth += usize::from(has_item);
        Ok(has_item)
    }

    /// Adds an item to its list, and says whether another follows. If not, it steps out of the list.
    #[inline]
    fn add<T>(&mut self, list: &mut List<T>, item: T) -> Result<bool, SyntaxError> {
        let (items, has_more) = (&mut list.items, self.cursor.token(b','));
        if items.is_empty() {
            if has_more && list.first.is_none() {
                list.first = Some(item);
                return Ok(true);
            }
            let room = if has_more { SHORT } else { 1 + usize::from(list.first.is_some()) };
            self.spend(block(room * size_of::<T>()))?;
            *items = Vec::with_capacity(room);
            if let Some(first) = list.first.take() {
                items.push(first);
            }
        } else if items.len() == items.capacity() {
            self.make_room(items)?;
        }
        items.push(item);
        if has_more {
            return Ok(true);
        } else if !self.cursor.eat(list.close) {
            return self.cursor.expected(list.after_item);
        }
        self.leave(items);
        Ok(false)
    }

    /// Steps out of a list whose end has been read.
    #[inline(always)]
    fn leave<T>(&mut self, items: &mut Vec<T>) {
        self.depth -= 1;
        // Spare room in a million tiny lists would be most of the memory.
        if self.cursor.at > LARGE {
            self.credit += ((items.capacity() - items.len()) * size_of::<T>()) as isize;
            items.shrink_to_fit();
        }
    }

    /// Reads a member's key, and its value too if that is to stay text.
    #[inline]
    fn begin_member(&mut self, part: Part) -> Result<(Key, Option<Arc<Source>>), SyntaxError> {
        if !self.cursor.token(b'"') {
            return self.cursor.expected("a key in double quotes");
        }
        let repeated = repeated_key(&mut self.cursor);
        let known = repeated.map(|index| REPEATED[index]).or_else(|| common_key(&mut self.cursor));
        let key = match known {
            Some(known) => Cow::Borrowed(known),
            None => {
                let key = self.cursor.string()?;
                Cow::Owned(self.own(key)?)
            }
        };
        if !self.cursor.token(b':') {
            return self.cursor.expected("':'");
        }
        let may_stay_text = part == Part::Payload
            && (repeated.is_some() || matches!(self.cursor.peek(), Some(b'{' | b'[' | ..=b' ')));
        Ok((key, if may_stay_text { self.text(repeated)? } else { None }))
    }

    /// Whether to keep a value as text adds little to the weight of the message.
    fn can_afford(&self, checked: Checked) -> bool {
        (checked.len <= MAX_DENSE_TEXT || checked.len <= checked.tree_weight / 3)
            && Source::weight_of(checked) <= MAX_KEPT - self.kept
    }

    /// Keeps the next value as text, if that is worth it and the value passes the check.
    fn text(&mut self, repeated: Option<usize>) -> Result<Option<Arc<Source>>, SyntaxError> {
        // A value is shared only among places at which it has the same room to nest.
        let repeated = repeated.filter(|_| self.repeats.is_some() && self.depth == META_DEPTH);
        self.cursor.skip_space();
        if let (Some(index), Some(repeats)) = (repeated, &self.repeats)
            && let Some(last) = &repeats.members[index]
            && self.cursor.eat_word(&last.text)
        {
            let source = last.clone();
            return self.spend(source.weight).map(|()| Some(source));
        }
        // Each of these ends by itself, so that no other value begins with its text.
        let checked = match (self.cursor.peek(), repeated) {
            (Some(b'{' | b'['), _) | (Some(b'"'), Some(_)) => {
                check(self.cursor.rest(), self.limits.depth() - self.depth)
            }
            _ => None,
        };
        let checked = checked.filter(|it| it.len >= MIN_TEXT || repeated.is_some());
        let Some(checked) = checked.filter(|it| self.can_afford(*it)) else { return Ok(None) };
        self.kept += Source::weight_of(checked);
        self.spend(Source::weight_of(checked))?;
        let text = &self.cursor.text[self.cursor.at..][..checked.len];
        let source = Arc::new(Source::new(text, checked));
        self.cursor.at += checked.len;
        if let (Some(index), Some(repeats)) = (repeated, &mut self.repeats) {
            repeats.members[index] = (source.weight <= MAX_WEIGHT).then(|| source.clone());
        }
        Ok(Some(source))
    }
}
