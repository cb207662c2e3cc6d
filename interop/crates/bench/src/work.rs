//! The requests of each workload, and what their replies must be.

use bench_work::{REFUSAL, catalog, message};
use memchr::memmem;
use serde_json::{Value, json};

use crate::Outcome;

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

/// The id of the first call. Every later one has as many digits, so that all the requests of a
/// workload, and all its replies, differ only where they have their id.
pub const FIRST_ID: usize = 37_000_001;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// A message of this many bytes, which comes back as text.
    Echo(usize),
    /// A small message, beside an argument of 2,000 objects that the tool does not have.
    Ignored,
    /// 100 orders, which come back priced, as structured content.
    Rows,
    /// `tools/list`, of the catalog.
    List,
}

impl Work {
    /// The request with [`FIRST_ID`].
    pub fn request(self, is_legacy: bool) -> String {
        let meta = format!(
            r#""_meta":{{"io.modelcontextprotocol/protocolVersion":"{MODERN}","io.modelcontextprotocol/clientInfo":{{"name":"load","version":"1"}},"io.modelcontextprotocol/clientCapabilities":{{}}}}"#
        );
        let call =
            self.tool().map(|name| format!(r#""name":"{name}","arguments":{}"#, self.arguments()));
        let params =
            (!is_legacy).then_some(meta).into_iter().chain(call).collect::<Vec<_>>().join(",");
        let method = self.method();
        format!(r#"{{"jsonrpc":"2.0","id":{FIRST_ID},"method":"{method}","params":{{{params}}}}}"#)
    }

    pub fn method(self) -> &'static str {
        if self == Self::List { "tools/list" } else { "tools/call" }
    }

    pub fn tool(self) -> Option<&'static str> {
        match self {
            Self::Echo(_) | Self::Ignored => Some("echo"),
            Self::Rows => Some("price"),
            Self::List => None,
        }
    }

    /// The size of the message, where there is one.
    pub fn size(self) -> usize {
        if let Self::Echo(size) = self { size } else { 64 }
    }

    fn arguments(self) -> Value {
        if self == Self::Rows {
            return json!({ "batch": FIRST_ID, "rows": rows().map(|(order, _)| order).collect::<Value>() });
        }
        let mut arguments = json!({ "message": message(FIRST_ID, self.size()) });
        if self == Self::Ignored {
            let object = |n: u32| json!({ "key": n, "name": format!("item {n}"), "score": f64::from(n) + 0.5, "seen": n % 2 == 1, "tags": ["a", "b"] });
            arguments["unused"] = (0..2000).map(object).collect();
        }
        arguments
    }

    /// What the result for [`FIRST_ID`] must have, at the least.
    pub fn result(self) -> Value {
        let text = |text: String| json!([{ "type": "text", "text": text }]);
        match self {
            Self::Echo(_) | Self::Ignored => {
                json!({ "content": text(message(FIRST_ID, self.size())) })
            }
            Self::Rows => {
                let invoice = json!({ "batch": FIRST_ID, "rows": rows().map(|(_, line)| line).collect::<Value>() });
                json!({ "content": text(invoice.to_string()), "structuredContent": invoice })
            }
            Self::List => {
                let tool = |entry: catalog::Entry| {
                    let schema: Value = entry.schema.parse().unwrap();
                    json!({ "name": entry.name, "description": entry.description, "inputSchema": schema })
                };
                let mut tools: Vec<_> = catalog::entries().into_iter().map(tool).collect();
                sort_by_name(&mut tools);
                json!({ "tools": tools })
            }
        }
    }

    /// Parses the reply to [`FIRST_ID`], and compares all that it means with [`Work::result`].
    pub fn check(self, reply: &[u8], is_legacy: bool) -> Outcome<()> {
        let mut reply_json: Value = serde_json::from_slice(reply).map_err(|_| wrong(reply))?;
        if reply_json["id"] != FIRST_ID || !reply_json["result"].is_object() {
            return Err(wrong(reply));
        }
        let result = &mut reply_json["result"];
        // Neither the order of tools nor the spelling of a JSON text is laid down.
        if let Some(tools) = result["tools"].as_array_mut() {
            sort_by_name(tools);
        }
        if self == Self::Rows
            && let Some(text) = result.pointer_mut("/content/0/text")
            && let Some(Ok(parsed)) = text.as_str().map(str::parse::<Value>)
        {
            *text = parsed.to_string().into();
        }
        let is_complete = is_legacy || result["resultType"] == "complete";
        let is_right = is_complete && result["isError"] != true && includes(result, &self.result());
        if is_right { Ok(()) } else { Err(wrong(reply)) }
    }
}

/// Each order, with its line of the invoice. No number is a whole one in a float, which JSON could
/// spell in two ways.
fn rows() -> impl Iterator<Item = (Value, Value)> {
    (0..100_u32).map(|number| {
        let (customer, note) = (format!("Customer {number}"), (number % 4 == 0).then_some("Fragile"));
        let (quantity, price) = (number % 5 * 2 + 1, f64::from(number) + 0.25);
        let (total, express) = (price * f64::from(quantity), number % 3 == 0);
        let tags = ["web", if express { "express" } else { "ground" }];
        (
            json!({ "number": number, "customer": customer, "quantity": quantity, "price": price, "tags": tags, "note": note }),
            json!({ "number": number, "customer": customer, "total": total, "express": express, "note": note }),
        )
    })
}

fn sort_by_name(tools: &mut [Value]) {
    tools.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
}

/// Whether `found` is `wanted`, apart from further members of objects.
fn includes(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| found.get(key).is_some_and(|it| includes(it, wanted)))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| includes(a, b))
        }
        _ => found == wanted,
    }
}

pub fn wrong(reply: &[u8]) -> String {
    format!("a wrong reply, {:?}", String::from_utf8_lossy(&reply[..reply.len().min(200)]))
}

pub fn initialize() -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{{"protocolVersion":"{LEGACY}","capabilities":{{}},"clientInfo":{{"name":"load","version":"1"}}}}}}"#
    )
}

pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub fn check_initialize(reply: &[u8]) -> Outcome<()> {
    match serde_json::from_slice::<Value>(reply) {
        Ok(parsed) if parsed["result"]["protocolVersion"] == LEGACY => Ok(()),
        _ => Err(wrong(reply)),
    }
}

/// Checks the reply to [`Work::Rows`] from a server with middleware, which shows that it has some.
pub fn check_refusal(reply: &[u8]) -> Outcome<()> {
    memmem::find(reply, REFUSAL.as_bytes()).map(drop).ok_or_else(|| wrong(reply))
}

/// A message with [`FIRST_ID`], from which those with other ids are made without encoding anything.
pub struct Template {
    bytes: Vec<u8>,
    holes: Vec<usize>,
}

impl Template {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let holes = memmem::find_iter(&bytes, FIRST_ID.to_string().as_bytes()).collect();
        Self { bytes, holes }
    }

    pub fn with_id(&mut self, id: usize) -> &[u8] {
        let digits: [u8; 8] =
            std::array::from_fn(|place| b'0' + (id / 10_usize.pow(7 - place as u32) % 10) as u8);
        for &hole in &self.holes {
            self.bytes[hole..hole + 8].copy_from_slice(&digits);
        }
        &self.bytes
    }

    /// The id of `message`, if that is all that it differs in.
    pub fn id_of(&mut self, message: &[u8]) -> Option<usize> {
        let digits = message.get(*self.holes.first()?..)?.get(..8)?;
        let id = str::from_utf8(digits).ok()?.parse().ok()?;
        (self.with_id(id) == message).then_some(id)
    }
}
