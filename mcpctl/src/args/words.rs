//! The words that make up the arguments of a call, a prompt or a request.

use std::{
    fs::File,
    io::{self, Read},
};

use clap::Args;
use mcp_driver::{Json, Object};

use crate::input::longest_line;

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// Each is K=V, K:=JSON, a JSON object, @FILE that holds one, or - to read one from stdin
    #[arg(value_name = "ARGUMENT", value_parser = word)]
    pub(crate) words: Vec<Word>,
}

#[derive(Clone, Debug)]
pub(crate) enum Word {
    /// `K=V`, whose value is yet to be given a type.
    Text(String, String),
    /// Members that are sent as they were written.
    Exact(Object),
    /// `-`, with what stdin held once it has been read.
    Stdin(Object),
}

impl Arguments {
    pub(crate) fn has_text(&self) -> bool {
        self.words.iter().any(|word| matches!(word, Word::Text(..)))
    }

    pub(crate) fn uses_stdin(&self) -> bool {
        self.words.iter().any(|word| matches!(word, Word::Stdin(_)))
    }

    /// The parser leaves this for later, so that a wrong option is named without waiting for input.
    pub(super) fn read_stdin(&mut self) -> Result<(), String> {
        let mut dashes = self.words.iter_mut().filter(|word| matches!(word, Word::Stdin(_)));
        match (dashes.next(), dashes.next()) {
            (Some(word), None) => {
                *word = Word::Stdin(read(io::stdin()).map_err(|it| format!("stdin: {it}"))?);
                Ok(())
            }
            (Some(_), Some(_)) => Err("`-` can be given only once".into()),
            (None, _) => Ok(()),
        }
    }
}

pub(super) fn word(text: &str) -> Result<Word, String> {
    if let Some(path) = text.strip_prefix('@') {
        return read(File::open(path).map_err(|error| error.to_string())?).map(Word::Exact);
    }
    match text.split_once('=') {
        _ if text == "-" => Ok(Word::Stdin(Object::new())),
        _ if text.trim_start().starts_with(['{', '[']) => object(text).map(Word::Exact),
        None => Err("expected K=V, K:=JSON, a JSON object, @FILE or -".into()),
        Some(("" | ":", _)) => Err("the name before `=` is empty".into()),
        Some((name, value)) => Ok(match name.strip_suffix(':') {
            Some(name) => Word::Exact(Object::new().with(name.to_owned(), json(value)?)),
            None => Word::Text(name.into(), value.into()),
        }),
    }
}

fn read(source: impl Read) -> Result<Object, String> {
    let mut bytes = Vec::new();
    source.take(longest_line() as u64 + 1).read_to_end(&mut bytes).map_err(|it| it.to_string())?;
    if bytes.len() > longest_line() {
        return Err(format!("it is longer than {} bytes", longest_line()));
    }
    let text = str::from_utf8(&bytes).map_err(|error| error.to_string())?;
    object(text.trim_start_matches('\u{feff}'))
}

fn json(text: &str) -> Result<Json, String> {
    text.parse().map_err(|error| format!("{error}"))
}

pub(super) fn object(text: &str) -> Result<Object, String> {
    json(text)?.try_into().map_err(|error| format!("{error}"))
}
