//! A peer's text on a terminal.

use mcp_proto::{Printable, RpcError};
use proptest::prelude::*;

fn line(text: &str) -> String {
    Printable::line(text).to_string()
}

#[test]
fn a_peers_text_cannot_steer_a_terminal() {
    let text = "a\u{1b}]0;x\u{7}\r\n\tb\rc\u{9b}\u{202e}";
    assert_eq!(Printable::lines(text).to_string(), "a\\u{1b}]0;x\\u{7}\r\n\tb\\rc\\u{9b}\\u{202e}");
    assert!(!line(text).contains(char::is_control));
}

#[test]
fn each_further_line_of_a_peers_error_is_marked_once() {
    let error = RpcError::internal("x\nhost: a\r\n  | b\rc\u{2028}d\n").to_string();
    assert_eq!(error, "x\n  | host: a\r\n  | b\\rc\\u{2028}d\n  |  (code -32603)");
    assert_eq!(Printable::quoted(&error).to_string(), error);
}

#[test]
fn separators_bidirectional_controls_and_invisible_characters_are_escaped_in_any_script() {
    let hidden = "\u{85}\u{ad}\u{61c}\u{200b}\u{200e}\u{200f}\u{3164}\u{feff}\u{fff9}\u{e0041}";
    for character in hidden.chars().chain('\u{2028}'..='\u{202e}').chain('\u{2060}'..='\u{206f}') {
        for letter in ['a', 'ש', '😀'] {
            let text = format!("{letter}{character}{letter}");
            let escaped = format!("{letter}{}{letter}", character.escape_unicode());
            assert_eq!(line(&text), escaped);
            assert_eq!(Printable::lines(&text).to_string(), escaped);
        }
    }
}

#[test]
fn scripts_and_emoji_sequences_stay_readable() {
    for text in [
        "naïve e\u{301} \"quoted\" back\\slash\u{a0}中文 한글 עברית ไทย",
        "می\u{200c}روم PDF\u{200c}ها \u{600}١٢",
        "ශ්\u{200d}රී അവന്\u{200d} क्\u{200c}ष",
        "ᠬᠠᠷ\u{180e}ᠠ ᠭ\u{180b} 葛\u{e0100}",
        "👨\u{200d}👩\u{200d}👧 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} 👍🏽 🇳🇴",
        "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}!",
    ] {
        assert_eq!(line(text), text);
    }
}

#[test]
fn joiners_selectors_and_tags_are_escaped_where_they_could_only_hide_something() {
    assert_eq!(line("a\u{200c}b\u{fe0f}"), r"a\u{200c}b\u{fe0f}");
    assert_eq!(line("😀\u{fe0f}\u{fe01}\u{e0100}"), "😀\u{fe0f}\\u{fe01}\\u{e0100}");
    assert_eq!(line("é\u{200d}\u{200c}\u{200d}"), "é\u{200d}\\u{200c}\\u{200d}");
    for tags in ["\u{e0061}".repeat(8) + "\u{e007f}", "\u{e0061}".repeat(5), "\u{e007f}".into()] {
        assert_eq!(line(&format!("🏴{tags}")), format!("🏴{}", tags.escape_unicode()));
    }
}

proptest! {
    #[test]
    fn a_second_pass_changes_nothing(
        text in "[a1é🏴\r\n\u{200b}-\u{200f}\u{20e3}\u{fe0f}\u{e0061}\u{e007f}]{0,12}",
    ) {
        let (one, many) = (line(&text), Printable::lines(&text).to_string());
        prop_assert_eq!(line(&one), one);
        prop_assert_eq!(Printable::lines(&many).to_string(), many);
    }
}
