//! A prompt's arguments, for a type that has no schema.
//!
//! Serde names a struct's fields. Which of them are required, and which are aliases, shows only in
//! its errors, so the type is given made-up arguments. A request that lacks a required argument is
//! refused, so one is listed as required only where the type has said so.

use mcp_proto::{Json, ShapeError, types::PromptArgument};
use serde::de::{DeserializeOwned, Error as _};

use super::probe::{self, Shape};

/// Most types of an argument can read one of these.
const SAMPLES: [&str; 9] = [
    "1",
    "true",
    "[]",
    "{}",
    "null",
    "https://example.com",
    "2000-01-01",
    "2000-01-01T00:00:00Z",
    "00000000-0000-0000-0000-000000000000",
];

/// The fields of `A`, if it is a struct that has any.
pub(super) fn of<A: DeserializeOwned>() -> Option<Vec<PromptArgument>> {
    let Shape::Struct(fields @ [_, ..]) = probe::shape::<A>(&[]) else { return None };
    let read = |members: &[(&'static str, &str)]| {
        let arguments = Json::Object(members.iter().copied().collect());
        probe::survive(|| arguments.decode_lenient::<A>().map(drop))
            .unwrap_or_else(|| Err(ShapeError::custom("it panicked")))
    };
    let is_missing =
        |error: &ShapeError| fields.iter().any(|it| *error == ShapeError::missing_field(it));
    let sample = |&field: &&'static str| {
        let variants = match probe::shape::<A>(&[field]) {
            Shape::Enum(variants) => variants,
            _ => &[],
        };
        let mut members = variants.iter().chain(&SAMPLES).map(|&value| (field, value));
        members.find(|&member| read(&[member]).err().is_none_or(|error| is_missing(&error)))
    };
    let mut samples: Vec<_> = fields.iter().filter_map(sample).collect();

    // Of two names for one field, the error has the real one.
    let is_alias_of = |alias, real: (&'static str, &str)| {
        read(&[alias, real]) == Err(ShapeError::duplicate_field(real.0))
    };
    let pairs = samples.iter().flat_map(|&alias| samples.iter().map(move |&real| (alias, real)));
    let (aliases, aliased): (Vec<_>, Vec<_>) =
        pairs.filter(|&(alias, real)| is_alias_of(alias, real)).map(|(a, b)| (a.0, b.0)).unzip();
    samples.retain(|(field, _)| !aliases.contains(field));

    let argument = |&field: &&'static str| {
        let others: Vec<_> = samples.iter().copied().filter(|it| it.0 != field).collect();
        let has_one_name = others.len() < samples.len() && !aliased.contains(&field);
        match read(&others) {
            Ok(()) => PromptArgument::new(field).required(false),
            Err(error) if has_one_name && error == ShapeError::missing_field(field) => {
                PromptArgument::new(field).required(true)
            }
            Err(_) => PromptArgument::new(field),
        }
    };
    Some(fields.iter().filter(|field| !aliases.contains(field)).map(argument).collect())
}
