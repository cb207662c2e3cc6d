//! Putting an elicitation to the person at the terminal.

use std::io;

use mcp_driver::{
    Json, Object, Printable,
    types::{ElicitAction, ElicitResult},
};
use mcp_schema::{Field, Form};
use smol::{channel::Receiver, lock::Mutex};

use crate::{
    describe,
    input::read_lines,
    output::{Prompt, note},
};

/// One question has the terminal at a time. Stdin is left alone until the first.
#[derive(Default)]
pub(super) struct Person(Mutex<Option<Keyboard>>);

struct Keyboard(Option<Receiver<io::Result<Vec<u8>>>>);

/// How a question ends early: the person declines it, or cancels it, as by ending the input.
type Refusal = ElicitAction;

impl Person {
    /// Asks for the form to be filled in, or without one for a URL to be visited.
    pub(super) async fn ask(&self, introduce: impl FnOnce(), form: Option<&Form>) -> ElicitResult {
        let mut keyboard = self.0.lock().await;
        let keyboard = keyboard.get_or_insert_with(|| Keyboard(read_lines().map_err(note).ok()));
        introduce();
        let open = Open;
        let outcome = match form {
            Some(form) => keyboard.fill_in(form).await.map(ElicitResult::accept),
            None => {
                let agreed = keyboard.choose("will you open it?", &["yes"]).await;
                agreed.map(|_| ElicitResult::new(ElicitAction::Accept))
            }
        };
        std::mem::forget(open);
        outcome.unwrap_or_else(ElicitResult::new)
    }
}

/// Tells the person if a question is dropped before its answer.
struct Open;

impl Drop for Open {
    fn drop(&mut self) {
        note("the question was withdrawn");
    }
}

impl Keyboard {
    async fn fill_in(&self, form: &Form) -> Result<Object, Refusal> {
        if form.fields().is_empty() {
            return self.choose("accept?", &["yes"]).await.map(|_| Object::new());
        }
        self.choose("fill in the form?", &["yes"]).await?;
        let mut fields = form.fields().to_vec();
        loop {
            // A field's default holds its answer, which is then offered again in an edit.
            for field in &mut fields {
                field.default = self.value(form, field).await?;
            }
            let values =
                fields.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
            let values: Object = values.collect();
            note(format_args!("the answer is {values}"));
            if let Err(problem) = form.check(&values) {
                note(format_args!("it does not fit the form: {problem}"));
            }
            if self.choose("send it?", &["yes", "edit"]).await? == "yes" {
                return Ok(values);
            }
        }
    }

    /// Asks until it has a value that fits. An empty line stands for the default, or for no value.
    async fn value(&self, form: &Form, field: &Field) -> Result<Option<Json>, Refusal> {
        let spellings: Vec<_> = field.choices.iter().map(describe::spelling).collect();
        // A number must not stand for one choice by its place and for another by its value.
        let is_numbered = !spellings.iter().any(|it| it.parse::<usize>().is_ok());
        let numbered = if is_numbered { &spellings[..] } else { &[] };
        let labels: Vec<_> = (1..=numbered.len()).map(|number| format!("{number})")).collect();
        note(Printable::quoted(&describe::field(field, &labels)));
        let hint = if field.is_list { " (with commas)" } else { "" };
        loop {
            let line = self.line(&format!("{}{hint}", field.name)).await?;
            let texts = match line.as_str() {
                "" if field.is_required && field.default.is_none() => {
                    note("this field needs a value, and \"\" is an empty text");
                    continue;
                }
                "" => return Ok(field.default.clone()),
                "\"\"" => vec![""],
                line if field.is_list && !line.starts_with('[') => {
                    line.split(',').map(str::trim).collect()
                }
                line => vec![line],
            };
            let chosen =
                |text: &str| numbered.get(text.trim().parse::<usize>().ok()?.checked_sub(1)?);
            let texts: Vec<_> =
                texts.into_iter().map(|text| chosen(text).map_or(text, String::as_str)).collect();
            match form.read(&field.name, &texts) {
                Ok(value) => return Ok(Some(value)),
                Err(problem) => note(problem),
            }
        }
    }

    /// Asks until the person types the start of one of `options`, or refuses.
    async fn choose(
        &self,
        question: &str,
        options: &[&'static str],
    ) -> Result<&'static str, Refusal> {
        let prompt = format!("{question} [{}, decline, cancel]", options.join(", "));
        loop {
            let line = self.line(&prompt).await?.trim().to_lowercase();
            let is_meant = |option: &str| !line.is_empty() && option.starts_with(&line);
            match options.iter().find(|option| is_meant(option)) {
                Some(option) => return Ok(option),
                None if is_meant("decline") || is_meant("no") => return Err(ElicitAction::Decline),
                None if is_meant("cancel") => return Err(ElicitAction::Cancel),
                None => {}
            }
        }
    }

    async fn line(&self, prompt: &str) -> Result<String, Refusal> {
        let _prompt = Prompt::show(prompt);
        let lines = self.0.as_ref().ok_or(ElicitAction::Cancel)?;
        let Ok(Ok(line)) = lines.recv().await else { return Err(ElicitAction::Cancel) };
        Ok(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
    }
}
