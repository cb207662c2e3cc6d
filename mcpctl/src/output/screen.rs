//! Keeping our lines on stderr apart from a server's.

use std::mem;

use mcp_driver::Printable;

/// What each note of ours begins with.
pub(super) const OURS: &str = "mcpctl:";
const ERASE: &[u8] = b"\r\x1b[K";

/// What the last line of stderr holds.
#[derive(Debug, PartialEq, Eq)]
enum Line {
    /// It is empty. The server may have begun one that cannot yet be told from ours.
    Empty {
        held: Vec<u8>,
    },
    Server,
    /// It holds progress or a prompt, which whatever follows erases.
    Progress,
}

/// A terminal shows each line of a server's with a mark. A program gets them exactly, but for one
/// that would pass for ours.
#[derive(Debug)]
pub(super) struct Screen {
    is_terminal: bool,
    line: Line,
    /// It is empty unless a person is being asked.
    prompt: String,
}

impl Screen {
    pub(super) fn new(is_terminal: bool) -> Self {
        Self { is_terminal, line: Line::Empty { held: Vec::new() }, prompt: String::new() }
    }

    /// Gives the bytes that show more of a server's stderr.
    pub(super) fn server(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = if self.line == Line::Progress { self.fresh_line() } else { Vec::new() };
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if let Line::Empty { held } = &mut self.line {
                held.extend(part);
                if self.is_terminal || held.starts_with(OURS.as_bytes()) {
                    out.extend(Printable::MARK.as_bytes());
                } else if OURS.as_bytes().starts_with(held) {
                    continue;
                }
                out.append(held);
            } else {
                out.extend(part);
            }
            let is_whole = part.ends_with(b"\n");
            self.line = if is_whole { Line::Empty { held: Vec::new() } } else { Line::Server };
        }
        out
    }

    /// Gives the bytes after which a line of ours can begin.
    pub(super) fn fresh_line(&mut self) -> Vec<u8> {
        match mem::replace(&mut self.line, Line::Empty { held: Vec::new() }) {
            Line::Empty { held } if held.is_empty() => held,
            Line::Empty { held } => [&held, &b"\n"[..]].concat(),
            Line::Server => b"\n".into(),
            Line::Progress => ERASE.into(),
        }
    }

    /// Gives the bytes that show this in place of the last report of progress. If it is empty, they
    /// only erase that report, or else give up what is held back.
    pub(super) fn progress(&mut self, text: &str) -> Vec<u8> {
        if !self.prompt.is_empty() || (text.is_empty() && self.line == Line::Server) {
            return Vec::new();
        }
        let mut out = self.fresh_line();
        if !text.is_empty() {
            out.extend(text.as_bytes());
            self.line = Line::Progress;
        }
        out
    }

    /// Gives the bytes that show a prompt, or if it is empty, that erase the last. No progress is
    /// shown meanwhile.
    pub(super) fn prompt(&mut self, text: &str) -> Vec<u8> {
        self.prompt.clear();
        let out = self.progress(text);
        self.prompt.push_str(text);
        out
    }

    /// Gives the bytes that show the prompt again, if whole lines have taken its place.
    pub(super) fn restore_prompt(&mut self) -> Vec<u8> {
        match self.line {
            Line::Empty { .. } if !self.prompt.is_empty() => self.prompt(&self.prompt.clone()),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(is_terminal: bool, text: &str, piece: usize) -> String {
        let mut screen = Screen::new(is_terminal);
        let pieces = text.as_bytes().chunks(piece);
        let mut out: Vec<u8> = pieces.flat_map(|piece| screen.server(piece)).collect();
        out.extend(screen.fresh_line());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_servers_lines_are_marked_however_they_are_split() {
        let text = "mcpctl: a\nmcp\n\nb mcpctl:\nmcpctl:\nmc";
        for piece in 1..=text.len() {
            assert_eq!(
                shown(false, text, piece),
                "  | mcpctl: a\nmcp\n\nb mcpctl:\n  | mcpctl:\nmc\n"
            );
            assert_eq!(shown(true, "a\n\nb", piece), "  | a\n  | \n  | b\n");
        }
    }

    #[test]
    fn the_rest_of_a_line_that_a_note_has_broken_is_marked_like_a_new_one() {
        let mut screen = Screen::new(false);
        let out = [screen.server(b"a "), screen.fresh_line(), screen.server(b"mcpctl: b\n")];
        assert_eq!(out.concat(), b"a \n  | mcpctl: b\n");
    }

    #[test]
    fn a_prompt_stays_below_other_lines_until_it_is_ended() {
        let mut screen = Screen::new(true);
        let out = [
            screen.prompt("a> "),
            screen.progress("1"),
            screen.server(b"b\n"),
            screen.restore_prompt(),
            screen.prompt(""),
            screen.restore_prompt(),
        ];
        assert_eq!(out.concat(), b"a> \r\x1b[K  | b\na> \r\x1b[K");
    }

    #[test]
    fn progress_is_erased_by_whatever_follows_and_erases_nothing_else() {
        let mut screen = Screen::new(true);
        let out = [
            screen.server(b"a"),
            screen.progress("1"),
            screen.progress("2"),
            screen.server(b"b"),
            screen.progress(""),
        ];
        assert_eq!(out.concat(), b"  | a\n1\r\x1b[K2\r\x1b[K  | b");
    }
}
