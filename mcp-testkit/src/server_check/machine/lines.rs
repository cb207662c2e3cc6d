//! From a child's stdout to events. Unlike a client's decoder, this forgives nothing.

use std::{collections::VecDeque, mem};

use mcp_proto::{Frame, Json, Limits, Message, Packet};

use super::event::Event;

#[derive(Default)]
pub(crate) struct Lines {
    partial: Vec<u8>,
    /// The rest of a line that is too long is going by.
    is_skipping: bool,
}

impl Lines {
    pub(crate) fn push(&mut self, bytes: &[u8], events: &mut VecDeque<Event>) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let is_whole = piece.ends_with(b"\n");
            if !self.is_skipping {
                self.partial.extend(piece);
                self.is_skipping = self.partial.len() > Limits::default().message_size();
                if is_whole || self.is_skipping {
                    decode(mem::take(&mut self.partial).trim_ascii(), false, events);
                }
            }
            self.is_skipping &= !is_whole;
        }
    }

    /// Ends a last line that has no line break.
    pub(crate) fn finish(&mut self, events: &mut VecDeque<Event>) {
        if !self.partial.is_empty() {
            decode(mem::take(&mut self.partial).trim_ascii(), true, events);
        }
    }
}

fn decode(line: &[u8], is_last: bool, events: &mut VecDeque<Event>) {
    let json = str::from_utf8(line).ok().and_then(|text| text.parse::<Json>().ok());
    let is_cut = is_last && json.is_none() && line.starts_with(b"{");
    if let Some(json) = json.filter(claims_to_be_json_rpc) {
        return events.push_back(Event::Received(json));
    }
    let packet = Packet::decode(line, &Limits::default());
    let is_long = line.len() >= Limits::default().message_size();
    let is_deep = matches!(&packet, Packet::Malformed(it) if it.is_over_limit());
    if line.starts_with(b"{") && (is_long || is_deep) {
        return events.push_back(Event::Oversized);
    }
    let text = String::from_utf8_lossy(&line[..line.len().min(1024)]).into();
    events.push_back(Event::Noise { text, is_cut });
    // An answer that a client could still make out is not missing as well.
    let answers = match packet {
        Packet::Malformed(mut malformed) => malformed.take_embedded(),
        Packet::Message(Message::Response(response)) => vec![response],
        _ => Vec::new(),
    };
    events.extend(answers.into_iter().map(|it| Event::of_message(Message::Response(it))));
}

fn claims_to_be_json_rpc(json: &Json) -> bool {
    let first = json.as_array().and_then(<[_]>::first).unwrap_or(json);
    first["jsonrpc"] == "2.0"
}

impl Event {
    pub(crate) fn of_message(message: Message) -> Self {
        Frame::from(message).to_string().parse().map_or(Self::Oversized, Self::Received)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_told_apart_however_they_are_split() {
        let reply = r#"{"jsonrpc":"2.0","id":1,"result":{"a":"é"}}"#;
        let deep = format!(r#"{{"jsonrpc":"2.0","a":{}"#, "[".repeat(2000));
        let text = format!("{reply}\r\n\n{{\"level\":1}}\nok {reply}\n{deep}\n{{\"jsonrpc\"");
        for size in [1, 7, text.len()] {
            let (mut lines, mut events) = (Lines::default(), VecDeque::new());
            text.as_bytes().chunks(size).for_each(|piece| lines.push(piece, &mut events));
            lines.finish(&mut events);
            let kinds = events.iter().map(|event| match event {
                Event::Received(_) => "message",
                Event::Noise { is_cut: false, .. } => "noise",
                Event::Noise { is_cut: true, .. } => "cut",
                _ => "oversized",
            });
            let expected = ["message", "noise", "noise", "noise", "message", "oversized", "cut"];
            assert_eq!(Vec::from_iter(kinds), expected);
        }
    }
}
