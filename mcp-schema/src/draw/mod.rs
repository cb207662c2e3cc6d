//! Values that fit a JSON Schema, and values that break it in one way, for testing a tool.
//!
//! There is no random source here. The caller supplies each choice, so a seed, a property test's
//! script or a fuzzer's bytes can drive it. The choice 0 is always the simplest, so a script that
//! shrinks towards zeros gives a value that shrinks too.
//!
//! ```
//! use mcp_schema::draw::Values;
//!
//! let values = Values::objects(&r#"{
//!     "properties": { "name": { "type": "string" }, "age": { "type": "integer", "maximum": 150 } },
//!     "required": ["name"]
//! }"#.parse().unwrap());
//!
//! // The edges, one at a time, with no choices to make.
//! let edges: Vec<String> = values.edges().map(|value| value.to_string()).collect();
//! assert_eq!(edges[0], r#"{"name":""}"#);
//! assert!(edges.contains(&r#"{"name":"","age":150}"#.into()));
//!
//! // Any mixture of them, from a fuzzer's bytes.
//! let mut bytes = [1_u8, 1, 1].into_iter();
//! let value = values.fitting(|_| bytes.next().unwrap_or(0).into()).unwrap();
//! assert_eq!(value.to_string(), r#"{"name":"a","age":1}"#);
//!
//! let wrong = values.wrong(|_| 0).unwrap();
//! assert_eq!((&*wrong.value.to_string(), &*wrong.reason), ("{}", "it must have `name`"));
//! ```

mod addresses;
mod choices;
mod drawer;
mod heights;
mod matching;
mod scalars;
mod spoil;

use alloc::collections::{BTreeSet, VecDeque};
use alloc::{string::String, string::ToString, vec::Vec};

use mcp_proto::Json;

use self::choices::{Choices, Route};
use self::drawer::Drawer;
use self::heights::Heights;
use crate::budget::Budget;
use crate::schema::{Schema, Types};
use crate::value::canonical;

/// How many draws [`Values::edges`] makes at most.
const MAX_EDGES: usize = 1024;

/// The values of one JSON Schema.
///
/// A value *fits* unless it is known to break the schema. What
/// [`Toolset::resolve`](crate::Toolset::resolve) cannot judge, such as a reference to another
/// document or a pattern with a look-ahead, may be broken. The common values of `format` are kept.
///
/// The work and the size of a value are bounded for any schema, and values stay small where the
/// schema leaves them free: a number within ±1,000, a string up to 1,024 characters, and a few
/// items.
///
/// Where a string's `format` or its property's name, such as `url` or `host`, shows it to be an
/// address, it is one that is reserved for examples. A `default`, an example or a match of a
/// `pattern` that looks like an address is never drawn. The values of `enum` and `const` are.
#[derive(Clone, Debug)]
pub struct Values {
    schema: Schema,
    heights: Heights,
    types: Types,
}

/// A value that breaks its schema, made by one change to a value that fits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wrong {
    /// The value.
    pub value: Json,
    /// What is wrong with it, such as "`age` must be at most 150".
    pub reason: String,
}

impl Values {
    /// Reads a schema of any draft. A malformed keyword is ignored.
    pub fn new(schema: &Json) -> Self {
        let schema = Schema::read(schema);
        Self { heights: Heights::of(&schema), schema, types: Types::ALL }
    }

    /// Reads a schema of which only objects are wanted, as for a tool's arguments or a form. Wrong
    /// values are objects too.
    pub fn objects(schema: &Json) -> Self {
        Self { types: Types::OBJECT, ..Self::new(schema) }
    }

    /// Draws a value that fits. There is none if the schema allows nothing, or if none was found
    /// within the bound on the work.
    ///
    /// `choose` is given the number of options, from 2 to 256, and its answer is taken modulo that
    /// number. The same answers give the same value within one release of this crate.
    pub fn fitting(&self, mut choose: impl FnMut(usize) -> usize) -> Option<Json> {
        self.draw(&mut Choices::asking(&mut choose), &mut self.budget(1))
    }

    /// Draws a value that is known to break the schema: a member is missing, unknown or of another
    /// type, or something is just past its bound. There is none if no such change breaks the schema.
    ///
    /// `choose` is as for [`Self::fitting`].
    pub fn wrong(&self, mut choose: impl FnMut(usize) -> usize) -> Option<Wrong> {
        let mut choices = Choices::asking(&mut choose);
        let fitting = self.draw(&mut choices, &mut self.budget(1))?;
        self.spoil(fitting, |changes| choices.below(changes)).next()
    }

    /// Gives the simplest value that fits, and then those that differ from it in one place: an
    /// optional member is there, another branch of a union is taken, a string is outside ASCII, a
    /// number is at its bound. Each place has its first turn before any has its second. No value
    /// comes twice, and there are at most 1,024.
    pub fn edges(&self) -> impl Iterator<Item = Json> + '_ {
        let (mut routes, mut seen) = (VecDeque::from([Route::new()]), BTreeSet::new());
        let (mut budget, mut left) = (self.budget(16), MAX_EDGES - 1);
        core::iter::from_fn(move || {
            loop {
                let route = routes.pop_front()?;
                let mut choices = Choices::following(&route);
                let value = self.draw(&mut choices, &mut budget);
                let next: Vec<_> = choices.detours().take(left).collect();
                left -= next.len();
                routes.extend(next);
                if let Some(value) = value.filter(|value| seen.insert(canonical(value))) {
                    return Some(value);
                }
            }
        })
    }

    /// Gives the values that break the schema by one change to the simplest value that fits. No
    /// value comes twice, and there are at most 1,024.
    pub fn wrong_edges(&self) -> impl Iterator<Item = Wrong> + '_ {
        let mut seen = BTreeSet::new();
        let all = self.fitting(|_| 0).into_iter().flat_map(|simplest| self.spoil(simplest, |_| 0));
        all.filter(move |wrong| seen.insert(canonical(&wrong.value)))
    }

    fn spoil(
        &self,
        value: Json,
        first: impl FnOnce(usize) -> usize,
    ) -> impl Iterator<Item = Wrong> {
        spoil::spoil(&self.schema, value, self.types, first).filter_map(|value| {
            let reason = self.schema.check(&value).err()?.to_string();
            Some(Wrong { value, reason })
        })
    }

    fn budget(&self, draws: usize) -> Budget {
        Budget::new(draws << 20, draws * 32, self.schema.size)
    }

    fn draw(&self, choices: &mut Choices<'_>, budget: &mut Budget) -> Option<Json> {
        let value = Drawer::draw(&self.schema, &self.heights, self.types, choices, budget)?;
        self.schema.check(&value).is_ok().then_some(value)
    }
}
