//! A result as text and media that a model can read, within a size.

use alloc::{format, string::String, vec::Vec};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_proto::Json;
use mcp_proto::types::{Content, ResourceContents, ResourceLink, ToolResult};

use crate::blob::decode;
use crate::value::{clip, start_of};

pub(super) const PDF: &str = "application/pdf";
/// The most images and documents in one reply. The APIs limit them for a whole request.
const MAX_MEDIA: usize = 16;

/// The most bytes of each kind in one reply.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) text: usize,
    pub(crate) media: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { text: 64 << 10, media: 3 << 20 }
    }
}

pub(super) enum Part {
    /// It is never blank, which APIs refuse.
    Text(String),
    Media(Media),
}

pub(super) struct Media {
    pub(super) mime_type: &'static str,
    pub(super) base64: String,
}

struct Parts<'a> {
    parts: Vec<Part>,
    media_types: &'a [&'a str],
    room: Sizes,
    media: usize,
    /// How many bytes of text there were, and how many of them are in `parts`.
    text: (usize, usize),
}

/// Gives at least one part. Media that is not of `media_types` is described in words.
pub(super) fn of(result: &ToolResult, media_types: &[&str], sizes: Sizes) -> Vec<Part> {
    let mut all = Parts { parts: Vec::new(), media_types, room: sizes, media: 0, text: (0, 0) };
    result.content.iter().for_each(|block| all.block(block));
    if let Some(data) = result.structured_content.as_ref().filter(|it| !repeats(result, it)) {
        all.text(&format!("{data}"));
    }
    let Parts { mut parts, text: (whole, shown), .. } = all;
    if shown < whole {
        let note = format!("[The result was cut: this is the first {shown} of {whole} bytes.]");
        parts.push(Part::Text(note));
    } else if parts.is_empty() {
        parts.push(Part::Text("[The result is empty.]".into()));
    }
    parts
}

/// Whether the content already says all that `data` does. SDKs wrap a plain value in an object with
/// one member, and give a list as one block for each item.
fn repeats(result: &ToolResult, data: &Json) -> bool {
    let says = |block: &Content, value: &Json| match block.as_text() {
        Some(text) if *value == text || text.parse::<Json>().is_ok_and(|it| it == *value) => true,
        _ => value["type"].as_str().is_some() && Json::from(block.clone()) == *value,
    };
    let only = data.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
    [Some(data), only.map(|(_, value)| value)].into_iter().flatten().any(|value| {
        let blocks = &result.content;
        let items = value.as_array().filter(|it| it.len() == blocks.len() && !it.is_empty());
        // Each comparison may take as long as the value is.
        blocks.iter().take(8).any(|block| says(block, value))
            || items.is_some_and(|items| blocks.iter().zip(items).all(|(a, b)| says(a, b)))
    })
}

impl Parts<'_> {
    fn block(&mut self, block: &Content) {
        match block {
            Content::Text(block) => self.text(&block.text),
            Content::Image(image) => self.binary("An image", &image.mime_type, &image.data),
            Content::Audio(audio) => self.binary("A recording", &audio.mime_type, &audio.data),
            Content::ResourceLink(link) => self.text(&describe(link)),
            Content::Resource(embedded) => self.resource(&embedded.resource),
            other => self.text(&format!("{}", Json::from(other.clone()))),
        }
    }

    fn resource(&mut self, resource: &ResourceContents) {
        let uri = clip(&resource.uri, 2000);
        match (&resource.text, &resource.blob) {
            (Some(text), _) => self.text(&format!("[The resource {uri}:]\n{text}")),
            (None, Some(blob)) => {
                self.text(&format!("[The resource {uri}:]"));
                let mime_type = resource.mime_type.as_deref().unwrap_or("no stated type");
                self.binary("Data", mime_type, blob);
            }
            (None, None) => self.text(&format!("[The resource {uri} is empty.]")),
        }
    }

    fn binary(&mut self, what: &str, stated_type: &str, data: &str) {
        let stated_type = clip(stated_type, 100);
        let Some(bytes) = decode(data) else {
            return self.text(&format!("[{what} ({stated_type}) that is not valid base64.]"));
        };
        // An API refuses media whose stated type is wrong, so the bytes decide.
        let why = match sniff(&bytes) {
            Some(mime_type) if self.media_types.contains(&mime_type) => {
                if bytes.len() <= self.room.media && self.media < MAX_MEDIA {
                    (self.room.media, self.media) = (self.room.media - bytes.len(), self.media + 1);
                    let base64 = STANDARD.encode(bytes);
                    return self.parts.push(Part::Media(Media { mime_type, base64 }));
                }
                "was cut for its size"
            }
            Some(_) => "cannot be shown here",
            None => match readable(&bytes).filter(|_| is_textual(&stated_type)) {
                Some(text) => return self.text(text),
                None => "cannot be shown here",
            },
        };
        self.text(&format!("[{what} ({stated_type}, {} bytes) that {why}.]", bytes.len()));
    }

    fn text(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let start = start_of(text, self.room.text);
        self.text = (self.text.0 + text.len(), self.text.1 + start.len());
        // Nothing that comes after a cut is shown. Each part counts for the line break after it too.
        self.room.text = match start.len() == text.len() {
            true => self.room.text.saturating_sub(start.len() + 1),
            false => 0,
        };
        match self.parts.last_mut() {
            _ if start.trim().is_empty() => {}
            Some(Part::Text(last)) => last.extend(["\n", start]),
            _ => self.parts.push(Part::Text(start.into())),
        }
    }
}

fn describe(link: &ResourceLink) -> String {
    let name = link.title.as_ref().unwrap_or(&link.name);
    let mut text = format!("[A link to the resource \"{name}\": {}", link.uri);
    text.extend(link.mime_type.iter().map(|mime_type| format!(" ({mime_type})")));
    text.extend(link.description.iter().map(|description| format!(" {description}")));
    text + "]"
}

fn sniff(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        [b'%', b'P', b'D', b'F', b'-', ..] => Some(PDF),
        _ => None,
    }
}

fn is_textual(mime_type: &str) -> bool {
    let is_media = ["image/", "audio/", "video/"].iter().any(|it| mime_type.starts_with(it));
    !is_media || mime_type.starts_with("image/svg")
}

fn readable(bytes: &[u8]) -> Option<&str> {
    let is_binary = |it: char| it.is_control() && !it.is_whitespace();
    str::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(is_binary))
}
