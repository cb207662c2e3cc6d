//! The last events of a trial, as lines for a person. A peer's text is escaped and cut short here.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{Json, Printable};

use super::event::Event;

const MAX_LINES: usize = 10;
const MAX_CHARACTERS: usize = 200;

#[derive(Default)]
pub(super) struct Timeline {
    /// Each line has its number in the whole trial.
    recent: VecDeque<(usize, String)>,
    count: usize,
}

impl Timeline {
    /// Adds a line for the event if it is worth one, and gives that with its number.
    pub(super) fn record(&mut self, now: Duration, event: &Event) -> Option<(usize, String)> {
        let text = match event {
            Event::Asked(id, request) if request.params.is_empty() => {
                format!("> {} (id {id})", request.method)
            }
            // What the user gave may be a secret, and a report is often shared.
            Event::Asked(id, request) if request.is_given => {
                let mut params = request.params.clone();
                params.update("arguments", |it| it.iter_mut().for_each(|it| *it.1 = "…".into()));
                format!("> {} (id {id}) {params}", request.method)
            }
            Event::Asked(id, request) => {
                format!("> {} (id {id}) {}", request.method, request.params)
            }
            Event::Cancelled(id) => format!("> the cancellation of id {id}"),
            Event::Told(text) => format!("> {text}"),
            Event::Garbled(b"") => "> an empty line".into(),
            Event::Garbled(bytes) => format!("> {}", String::from_utf8_lossy(bytes)),
            Event::Closed => "> the end of its input".into(),
            Event::Terminated => "> SIGTERM".into(),
            Event::Overdue(id) => format!("  id {id} still has no answer"),
            Event::Outstayed => "  the wait is over".into(),
            Event::Received(json) => format!("< {}", without_version(json)),
            Event::Noise { text, .. } => format!("< {text}"),
            Event::Oversized => "< a message that is too large to read".into(),
            Event::Failed(id, error) => format!("  id {id} failed: {}", error.summary()),
            Event::Lost(error) => format!("  {}", error.summary()),
            Event::Exited { exit, .. } => format!("  the server {exit}"),
            Event::Deserted | Event::Gone { .. } => return None,
        };
        Some(self.push(now, &text))
    }

    /// Puts one line in place of all so far.
    pub(super) fn sum_up(&mut self, now: Duration, text: &str) {
        (self.recent, self.count) = Default::default();
        self.push(now, text);
    }

    fn push(&mut self, now: Duration, text: &str) -> (usize, String) {
        let line = (self.count, format!("{:6.3} s {}", now.as_secs_f64(), shown(text)));
        self.count += 1;
        if self.recent.len() == MAX_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(line.clone());
        line
    }

    /// The last lines, after `cause` if that is older. A `…` stands for each gap.
    pub(super) fn excerpt(&self, cause: Option<&(usize, String)>) -> Vec<String> {
        let older = cause.filter(|it| self.recent.front().is_some_and(|first| it.0 < first.0));
        let (mut lines, mut next) = (Vec::new(), 0);
        for (number, line) in older.into_iter().chain(&self.recent) {
            lines.extend((*number != next).then(|| "     …".into()));
            lines.push(line.clone());
            next = number + 1;
        }
        lines
    }
}

fn without_version(message: &Json) -> String {
    message.to_string().replacen(r#"{"jsonrpc":"2.0","#, "{", 1)
}

/// The start of a peer's text, on one line that is safe to print.
pub(super) fn shown(text: &str) -> String {
    let end = text.char_indices().nth(MAX_CHARACTERS).map_or(text.len(), |(end, _)| end);
    format!("{}{}", Printable::line(&text[..end]), if end < text.len() { "…" } else { "" })
}
