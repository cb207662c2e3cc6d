//! The binary parts of a result: their bytes, and a name under which each can be saved.

use alloc::{format, string::String, vec::Vec};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_proto::types::{Content, ResourceContents};
use percent_encoding::percent_decode_str;

use crate::error::{Error, ErrorKind};

const MAX_STEM: usize = 64;

/// The only extensions that a name can get besides `bin`, each with its MIME types. None is that of
/// a program, or of a file that build tools read unasked.
const EXTENSIONS: &[(&str, &[&str])] = &[
    ("avif", &["image/avif"]),
    ("bmp", &["image/bmp"]),
    ("csv", &["text/csv"]),
    ("flac", &["audio/flac"]),
    ("gif", &["image/gif"]),
    ("gz", &["application/gzip"]),
    ("jpg", &["image/jpeg", "image/jpg"]),
    ("m4a", &["audio/mp4"]),
    ("mp3", &["audio/mpeg", "audio/mp3"]),
    ("mp4", &["video/mp4"]),
    ("ogg", &["audio/ogg"]),
    ("pdf", &["application/pdf"]),
    ("png", &["image/png"]),
    ("svg", &["image/svg+xml"]),
    ("tar", &["application/x-tar"]),
    ("tiff", &["image/tiff"]),
    ("wav", &["audio/wav", "audio/wave", "audio/x-wav"]),
    ("webm", &["audio/webm", "video/webm"]),
    ("webp", &["image/webp"]),
    ("zip", &["application/zip"]),
];

/// An image, a sound recording or a binary resource that a server has sent.
///
/// ```
/// use mcp_schema::{Blob, types::ResourceContents};
///
/// let contents = ResourceContents::new("file:///../My%20Chart").mime_type("image/png").blob("AQI=");
/// let blob = Blob::of_resource(&contents).unwrap();
/// assert_eq!(blob.decode()?, [1, 2]);
/// assert_eq!(blob.file_name(), "My_Chart.png");
/// # Ok::<(), mcp_schema::Error>(())
/// ```
#[doc(alias = "base64")]
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    base64: &'a str,
    mime_type: Option<&'a str>,
    /// Its URI, or a word for what it is.
    source: &'a str,
}

impl<'a> Blob<'a> {
    /// Gives the binary data of a block, if it has any.
    pub fn of_content(block: &'a Content) -> Option<Self> {
        let (base64, mime_type, source) = match block {
            Content::Image(it) => (&it.data, &it.mime_type, "image"),
            Content::Audio(it) => (&it.data, &it.mime_type, "audio"),
            Content::Resource(it) => return Self::of_resource(&it.resource),
            _ => return None,
        };
        Some(Self { base64, mime_type: Some(mime_type), source })
    }

    /// Gives the binary data of a resource, if it has any.
    pub fn of_resource(contents: &'a ResourceContents) -> Option<Self> {
        let (base64, mime_type) = (contents.blob.as_deref()?, contents.mime_type.as_deref());
        Some(Self { base64, mime_type, source: &contents.uri })
    }

    /// Gives the MIME type that the server has stated, which is a peer's text.
    pub fn mime_type(&self) -> Option<&'a str> {
        self.mime_type
    }

    /// Gives its bytes. The base64 may be in lines, without padding, in the alphabet of URLs, or in
    /// a `data:` URI.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::InvalidResult`] if the data is not base64.
    pub fn decode(&self) -> Result<Vec<u8>, Error> {
        decode(self.base64)
            .ok_or_else(|| Error::new(ErrorKind::InvalidResult, "its data is not valid base64"))
    }

    /// Suggests a name for a file, which is safe to join to a folder's path on any system.
    ///
    /// It is at most 64 ASCII letters, digits, `-` and `_` from the end of the URI, then one dot, and
    /// then the extension of a known type of media or archive, or else `bin`. So it is never a path,
    /// a hidden file, a device or a script. Two blobs can have the same name.
    pub fn file_name(&self) -> String {
        let path = self.source.split(['?', '#']).next().unwrap_or_default();
        let last = path.rsplit(['/', '\\', ':']).find(|it| !it.is_empty()).unwrap_or_default();
        let last = percent_decode_str(last).decode_utf8_lossy();
        let (stem, suffix) = last.rsplit_once('.').unwrap_or((&last, ""));

        let plain = |it: char| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' };
        let stem: String = stem.chars().map(plain).take(MAX_STEM).collect();
        let stem = stem.trim_matches(['-', '_']);
        let stem = if stem.is_empty() || is_device(stem) { "blob" } else { stem };

        let stated = self.mime_type.and_then(|it| it.split(';').next()).unwrap_or_default().trim();
        let known = (EXTENSIONS.iter())
            .find(|(_, types)| types.iter().any(|it| it.eq_ignore_ascii_case(stated)))
            .or_else(|| EXTENSIONS.iter().find(|(it, _)| it.eq_ignore_ascii_case(suffix)));
        format!("{stem}.{}", known.map_or("bin", |(extension, _)| extension))
    }
}

/// Whether Windows takes this name for a device, whatever extension follows it.
fn is_device(stem: &str) -> bool {
    matches!(
        stem.to_ascii_lowercase().as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// Takes base64 as servers write it: in lines, without padding, in the alphabet of URLs, or as a
/// `data:` URI.
pub(crate) fn decode(data: &str) -> Option<Vec<u8>> {
    let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
    let digits = data.bytes().filter(|it| !it.is_ascii_whitespace() && *it != b'=');
    let mut digits: Vec<_> = digits
        .map(|it| match it {
            b'-' => b'+',
            b'_' => b'/',
            _ => it,
        })
        .collect();
    digits.resize(digits.len().next_multiple_of(4), b'=');
    STANDARD.decode(digits).ok()
}
