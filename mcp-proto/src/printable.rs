//! A peer's text made safe to show.

use alloc::string::String;
use core::fmt::{self, Write};

/// Displays text so that it cannot steer a terminal, or hide or reorder what a person reads.
///
/// Control characters, line and paragraph separators, bidirectional controls and invisible
/// characters are written as Rust escapes. The joiners, variation selectors and tags that scripts
/// and emoji need are kept where they can have that purpose, and escaped elsewhere. Text that has
/// been through this once is not changed by a second pass.
///
/// ```
/// use mcp_proto::Printable;
///
/// assert_eq!(Printable::line("a\x1b[2J\n").to_string(), r"a\u{1b}[2J\n");
/// assert_eq!(Printable::line("ad\u{200d}min").to_string(), r"ad\u{200d}min");
/// assert_eq!(Printable::line("👩\u{200d}🔬").to_string(), "👩\u{200d}🔬");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a> {
    text: &'a str,
    multiline: bool,
    marks_lines: bool,
}

impl<'a> Printable<'a> {
    /// Displays `text` on one line, with its line breaks and tabs escaped too.
    pub fn line(text: &'a str) -> Self {
        Self { text, multiline: false, marks_lines: false }
    }

    /// Displays `text` with its line breaks (`\n` and `\r\n`) and tabs as they are.
    pub fn lines(text: &'a str) -> Self {
        Self { text, multiline: true, marks_lines: false }
    }

    /// What stands before a line to show that it is a peer's.
    #[doc(hidden)]
    pub const MARK: &'static str = "  | ";

    /// The same as [`Self::lines`], but each line after the first begins with [`Self::MARK`], so
    /// that none can pass for a line of the program that shows it.
    #[doc(hidden)]
    pub fn quoted(text: &'a str) -> Self {
        Self { marks_lines: true, ..Self::lines(text) }
    }

    /// Whether `character` is shown as it is. `previous` is the last character that was written.
    fn keeps(&self, previous: char, character: char, rest: &str) -> bool {
        let is_letter = |it: char| !it.is_ascii() && class(it) == Class::Visible;
        match class(character) {
            Class::Visible => true,
            Class::Selector => {
                is_letter(previous) || (previous.is_ascii_graphic() && rest.starts_with(KEYCAP))
            }
            Class::Joiner => match class(previous) {
                Class::Joiner => false,
                Class::Selector => true,
                _ => is_letter(previous) || rest.starts_with(is_letter),
            },
            Class::Hidden => {
                let is_layout = matches!(character, '\n' | '\t')
                    || (character == '\r' && rest.starts_with('\n'));
                self.multiline && is_layout
            }
        }
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.text.chars();
        let mut previous = ' ';
        while let Some(character) = characters.next() {
            if self.keeps(previous, character, characters.as_str()) {
                f.write_char(character)?;
                previous = character;
            } else {
                write!(f, "{}", character.escape_default())?;
                previous = ' ';
            }
            if character == '\n' && self.marks_lines && !characters.as_str().starts_with(Self::MARK)
            {
                f.write_str(Self::MARK)?;
            }
            if character == BLACK_FLAG
                && let Some((tags, rest)) = split_region(characters.as_str())
            {
                f.write_str(tags)?;
                characters = rest.chars();
            }
        }
        Ok(())
    }
}

const KEYCAP: char = '\u{20e3}';
const BLACK_FLAG: char = '\u{1f3f4}';

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Visible,
    /// It is invisible, and picks a form of the character before it.
    Selector,
    /// It is invisible, and joins or parts its neighbours.
    Joiner,
    /// It is a control, or is invisible and no script needs it.
    Hidden,
}

/// All but `Visible` together are Unicode's controls, line and paragraph separators, annotation
/// marks and default ignorable code points.
fn class(character: char) -> Class {
    match u32::from(character) {
        0x20..=0x7e => Class::Visible,
        0x180b..=0x180d | 0x180f | 0xfe00..=0xfe0f | 0xe0100..=0xe01ef => Class::Selector,
        0x34f | 0x180e | 0x200c | 0x200d => Class::Joiner,
        0..=0x9f
        | 0xad
        | 0x61c
        | 0x115f..=0x1160
        | 0x17b4..=0x17b5
        | 0x200b..=0x200f
        | 0x2028..=0x202e
        | 0x2060..=0x206f
        | 0x3164
        | 0xfeff
        | 0xffa0
        | 0xfff0..=0xfffb
        | 0x1bca0..=0x1bca3
        | 0x1d173..=0x1d17a
        | 0xe0000..=0xe0fff => Class::Hidden,
        _ => Class::Visible,
    }
}

/// Splits off the tags that turn a black flag into a region's, such as Scotland's. Tags are an
/// invisible copy of ASCII, so no more of them pass than a region's code can have.
fn split_region(text: &str) -> Option<(&str, &str)> {
    const END: char = '\u{e007f}';
    let in_code = |it: &char| matches!(it, '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}');
    let length = text.chars().take(7).take_while(in_code).count();
    let code_end = length * END.len_utf8();
    (length >= 3 && text[code_end..].starts_with(END))
        .then(|| text.split_at(code_end + END.len_utf8()))
}

/// The start of `text`, marked if there was more.
pub(crate) fn clip(text: &str, characters: usize) -> String {
    let mut rest = text.chars();
    let mut start: String = rest.by_ref().take(characters).collect();
    start.extend(rest.next().map(|_| '…'));
    start
}
