//! Values to compact text.

use alloc::string::String;

use super::{
    Json, Object,
    lazy::Lazy,
    scan::{Specials, is_plain},
    shorthand::{BLOCK_END, BLOCK_START},
};

impl Json {
    pub(crate) fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(number) => number.write(out),
            Self::String(text) => write_string(text, out),
            Self::Object(object) => object.write(out),
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write(out);
                }
                out.push(']');
            }
        }
    }
}

impl Lazy {
    #[inline]
    pub(crate) fn write(&self, out: &mut String) {
        match self {
            Self::Text(source) if source.is_compact => out.push_str(&source.text),
            Self::Small(text, _) => out.push_str(text),
            Self::Word(word, _) => write_string(word.as_str(), out),
            Self::TextBlock(text, _) => {
                out.push_str(BLOCK_START);
                write_string(text, out);
                out.push_str(BLOCK_END);
            }
            _ => self.get().write(out),
        }
    }
}

impl Object {
    pub(crate) fn write(&self, out: &mut String) {
        out.push('{');
        for (key, value) in &self.0 {
            Self::write_key(key, out);
            value.write(out);
        }
        out.push('}');
    }

    /// Starts a member of the object that `out` is in the middle of.
    #[inline]
    pub(crate) fn write_key(key: &str, out: &mut String) {
        Self::separate(out);
        // A copy of a known length takes a few instructions.
        match key {
            "name" => out.push_str(r#""name":"#),
            "arguments" => out.push_str(r#""arguments":"#),
            "content" => out.push_str(r#""content":"#),
            "resultType" => out.push_str(r#""resultType":"#),
            "progressToken" => out.push_str(r#""progressToken":"#),
            _ => {
                write_string(key, out);
                out.push(':');
            }
        }
    }

    /// Writes a comma, unless the next member is the first.
    #[inline]
    pub(crate) fn separate(out: &mut String) {
        if out.as_bytes().last() != Some(&b'{') {
            out.push(',');
        }
    }
}

#[inline(always)]
pub(crate) fn write_string(text: &str, out: &mut String) {
    // The eighth is room for escapes, so that a large text is not moved as it grows.
    out.reserve(text.len() + text.len() / 8 + 2);
    out.push('"');
    if is_plain(text.as_bytes()) {
        out.push_str(text);
    } else {
        write_escaped(text, out);
    }
    out.push('"');
}

#[inline(never)]
fn write_escaped(text: &str, out: &mut String) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let (mut specials, mut from) = (Specials::new(text.as_bytes(), 0), 0);
    loop {
        let at = specials.next();
        if at > from {
            out.push_str(&text[from..at]);
        }
        match text.as_bytes().get(at) {
            None => return,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(byte) => {
                out.push_str("\\u00");
                out.extend([byte >> 4, byte & 15].map(|digit| char::from(HEX[usize::from(digit)])));
            }
        }
        from = at + 1;
    }
}
