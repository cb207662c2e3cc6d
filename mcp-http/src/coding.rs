//! Undoing a response's `Content-Encoding`.
//!
//! We never ask for one, since a proxy that compresses an event stream tends to hold its events
//! back. Some servers compress all the same.

use http::{HeaderMap, header::CONTENT_ENCODING};
use mcp_proto::Printable;

const CODINGS: &[&str] = &["br", "compress", "deflate", "gzip", "x-gzip", "zstd"];

/// Decodes one body, a piece at a time.
pub(crate) enum Decoder {
    #[cfg(feature = "gzip")]
    Gzip(Box<flate2::write::MultiGzDecoder<Vec<u8>>>),
    /// The name of a coding that we cannot read.
    Unknown(String),
}

/// Why a body cannot be read. Its text follows a name for the body.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error("is compressed with `{}`, and only gzip can be read, with the feature `gzip` of mcp-http", Printable::line(.0))]
    Unknown(String),
    #[cfg(feature = "gzip")]
    #[error("is not the gzip that it claims to be: {0}")]
    Damaged(#[from] std::io::Error),
}

impl Decoder {
    /// `None` if the body is as it was written.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(CONTENT_ENCODING).iter().filter_map(|it| it.to_str().ok());
        let names = values.flat_map(|it| it.split(',')).map(|it| it.trim().to_ascii_lowercase());
        // This leaves out `identity`, and the `utf-8` that some servers put here by mistake.
        let codings: Vec<_> = names.filter(|name| CODINGS.contains(&&**name)).take(3).collect();
        match &*codings.join(", ") {
            "" => None,
            #[cfg(feature = "gzip")]
            "gzip" | "x-gzip" => {
                Some(Self::Gzip(Box::new(flate2::write::MultiGzDecoder::new(Vec::new()))))
            }
            other => Some(Self::Unknown(other.to_owned())),
        }
    }

    /// What the next bytes stand for. It stops once that is more than `limit`, by 64 KiB at most.
    #[cfg_attr(not(feature = "gzip"), expect(unused_variables, unused_mut))]
    pub(crate) fn decode(&mut self, mut data: &[u8], limit: usize) -> Result<Vec<u8>, Undecodable> {
        match self {
            #[cfg(feature = "gzip")]
            Self::Gzip(decoder) => {
                use std::io::{Error, ErrorKind, Write};

                while !data.is_empty() && decoder.get_ref().len() <= limit {
                    match decoder.write(data)? {
                        0 => return Err(Error::from(ErrorKind::InvalidData).into()),
                        taken => data = &data[taken..],
                    }
                    decoder.flush()?;
                }
                Ok(std::mem::take(decoder.get_mut()))
            }
            Self::Unknown(coding) => Err(Undecodable::Unknown(coding.clone())),
        }
    }
}
