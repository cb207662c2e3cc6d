//! Parts of a schema as short text, for a description or an error.

use alloc::{string::String, vec::Vec};
use core::fmt::{self, Write};

use super::{Id, Schema, Value};
use crate::value::{Clipped, write_json, write_list, write_string};

const MAX_LENGTH: usize = 1000;
const MAX_DEPTH: usize = 24;

impl Schema {
    /// What follows a keyword, as JSON with its references filled in. It may be cut short.
    pub(crate) fn render(&self, value: &Value) -> String {
        Clipped::to(MAX_LENGTH, |out| self.write_value(value, &mut Vec::new(), out))
    }

    fn write_value(&self, value: &Value, path: &mut Vec<Id>, out: &mut Clipped) -> fmt::Result {
        match value {
            Value::Plain(json) => write_json(json, out),
            Value::Types(types) => write_json(&types.to_json(), out),
            Value::One(id) => self.write_node(*id, path, out),
            Value::List(ids) => {
                write_list(['[', ']'], ids, out, |id, out| self.write_node(*id, path, out))
            }
            Value::Map(map) => write_list(['{', '}'], map.entries(), out, |(name, id), out| {
                write_string(name, out)?;
                out.write_char(':')?;
                self.write_node(*id, path, out)
            }),
        }
    }

    fn write_node(&self, id: Id, path: &mut Vec<Id>, out: &mut Clipped) -> fmt::Result {
        let node = &self[id];
        if node.is_false() {
            return out.write_str("false");
        } else if path.contains(&id) {
            return out.write_str("\"(recursive)\"");
        } else if path.len() == MAX_DEPTH {
            return Err(fmt::Error);
        }
        path.push(id);
        match node.keywords.as_slice() {
            [("$ref", Value::One(target))] => self.write_node(*target, path, out)?,
            keywords => {
                let keywords = keywords.iter().filter(|(name, _)| *name != "title");
                write_list(['{', '}'], keywords, out, |(name, value), out| {
                    write!(out, "\"{name}\":")?;
                    self.write_value(value, path, out)
                })?;
            }
        }
        path.pop();
        Ok(())
    }
}
