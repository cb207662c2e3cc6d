//! From the words of the command line to an object of arguments.

use mcp_driver::{Json, Object, types::Tool};
use mcp_schema::Form;

use crate::{args::Word, failure::Failure, output::note};

/// Gives `K=V` the types of the tool's schema. A tool that is not listed may still be there.
pub(crate) fn of_tool(words: &[Word], tool: Option<&Tool>) -> Result<Object, Failure> {
    typed(words, tool.map_or(&Json::Null, |tool| &tool.input_schema))
}

/// Gives `K=V` the types of an object's schema.
pub(crate) fn typed(words: &[Word], schema: &Json) -> Result<Object, Failure> {
    let form = Form::new(schema);
    join(words, |name, texts| {
        if form.field(name).is_none() && !form.fields().is_empty() {
            let known: Vec<_> = form.fields().iter().map(|field| &*field.name).collect();
            note(format_args!("the tool lists no argument {name:?}, only {known:?}"));
        }
        let advice = |error| format!("{error}; write {name}:=JSON to send a value unchecked");
        form.read(name, texts).map(Some).map_err(|error| Failure::Usage(advice(error)))
    })
}

/// Takes the value of `K=V` for JSON if it is some, and else for a string.
pub(crate) fn untyped(words: &[Word]) -> Result<Object, Failure> {
    of_tool(words, None)
}

/// Takes the value of `K=V` for a string.
pub(crate) fn strings(words: &[Word]) -> Result<Object, Failure> {
    join(words, |_, texts| Ok(texts.last().map(|text| (*text).into())))
}

/// Lays later words over earlier ones. `read` gets all the texts of one name together, and gives
/// their value, or `None` to leave the name out.
pub(crate) fn join<E>(
    words: &[Word],
    mut read: impl FnMut(&str, &[&str]) -> Result<Option<Json>, E>,
) -> Result<Object, E> {
    let mut joined = Object::new();
    for (place, word) in words.iter().enumerate() {
        match word {
            Word::Exact(object) | Word::Stdin(object) if joined.is_empty() => {
                joined = object.clone()
            }
            Word::Exact(object) | Word::Stdin(object) => {
                object.clone().into_iter().for_each(|(name, value)| joined.insert(name, value));
            }
            Word::Text(name, _) if texts(&words[place + 1..], name).is_empty() => {
                let sets =
                    |word: &Word| matches!(word, Word::Exact(it) | Word::Stdin(it) if it.has(name));
                let since = words[..place].iter().rposition(sets).unwrap_or(0);
                if let Some(value) = read(name, &texts(&words[since..], name))? {
                    joined.insert(name.clone(), value);
                }
            }
            Word::Text(..) => {}
        }
    }
    Ok(joined)
}

fn texts<'a>(words: &'a [Word], wanted: &str) -> Vec<&'a str> {
    let text = |word: &'a Word| match word {
        Word::Text(name, text) if name == wanted => Some(text.as_str()),
        _ => None,
    };
    words.iter().filter_map(text).collect()
}
