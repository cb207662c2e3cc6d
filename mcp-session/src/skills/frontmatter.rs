//! The YAML frontmatter of a `SKILL.md` as JSON, by the core schema of YAML 1.2.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::{String, ToString},
    vec::Vec,
};

use mcp_proto::{Json, Object};
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

/// The most bytes of frontmatter, and also of the copies that its aliases need.
const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 32;

pub(super) fn parse(file: &[u8]) -> Result<Object, String> {
    let text = str::from_utf8(file).map_err(|_| "SKILL.md is not UTF-8")?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|it| is_fence(it)).map(str::len);
    let start = start.ok_or("SKILL.md does not begin with a `---` line and frontmatter")?;
    let end = start + lines.take_while(|it| !is_fence(it)).map(str::len).sum::<usize>();
    if end == text.len() {
        return Err("the frontmatter of SKILL.md has no `---` line to end it".into());
    } else if end > MAX_BYTES {
        return Err(format!("the frontmatter of SKILL.md is over {} KiB", MAX_BYTES >> 10));
    }
    // With its first fence it is a YAML document whose lines are numbered as the file's are.
    let parser = Parser::new_from_str(&text[..end]);
    let mut reader = Reader { parser, line: 1, anchors: BTreeMap::new(), copied: 0 };
    reader.document().map_err(|why| format!("line {} of SKILL.md: {why}", reader.line))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: BTreeMap<usize, Json>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Object, String> {
        let mut fields = None;
        loop {
            match self.event()? {
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
                Event::StreamEnd => return Ok(fields.unwrap_or_default()),
                event @ Event::MappingStart(..) if fields.is_none() => {
                    fields = self.value(event, 0)?.into_object();
                }
                _ => return Err("the frontmatter must be one set of `key: value` fields".into()),
            }
        }
    }

    fn event(&mut self) -> Result<Event<'a>, String> {
        let (line, event) = match self.parser.next_event().ok_or("the frontmatter ends early")? {
            Ok((event, span)) => (span.start.line(), Ok(event)),
            Err(error) => (error.marker().line(), Err(error.info().into())),
        };
        self.line = line;
        event
    }

    /// The first event of the next item of a list or key of a map, unless that has ended.
    fn member(&mut self) -> Result<Option<Event<'a>>, String> {
        Ok(Some(self.event()?).filter(|it| !matches!(it, Event::SequenceEnd | Event::MappingEnd)))
    }

    fn value(&mut self, first: Event<'a>, depth: usize) -> Result<Json, String> {
        let (anchor, value) = match first {
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).cloned();
                return self.count_copy(value.ok_or("an alias refers to itself")?, depth);
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_text = tag.map_or(style != ScalarStyle::Plain, |it| {
                    !matches!(&*it.suffix, "null" | "bool" | "int" | "float")
                });
                (anchor, if is_text { text.into_owned().into() } else { plain(&text) })
            }
            Event::SequenceStart(anchor, _) if depth < MAX_DEPTH => {
                let mut items = Vec::new();
                while let Some(item) = self.member()? {
                    items.push(self.value(item, depth + 1)?);
                }
                (anchor, items.into())
            }
            Event::MappingStart(anchor, _) if depth < MAX_DEPTH => {
                (anchor, self.fields(depth + 1)?)
            }
            _ => return Err(too_deep()),
        };
        if anchor != 0 {
            let copy = self.count_copy(value.clone(), depth)?;
            self.anchors.insert(anchor, copy);
        }
        Ok(value)
    }

    fn fields(&mut self, depth: usize) -> Result<Json, String> {
        let (mut fields, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some(key) = self.member()? {
            let key = match self.value(key, depth)? {
                Json::String(key) => key,
                Json::Array(_) | Json::Object(_) => return Err("a key is a list or a map".into()),
                scalar => scalar.to_string(),
            };
            if !seen.insert(key.clone()) {
                return Err(format!("the key `{key:.100}` is there twice"));
            }
            let first = self.event()?;
            fields.push((key, self.value(first, depth)?));
        }
        Ok(Json::Object(fields.into_iter().collect()))
    }

    fn count_copy(&mut self, copy: Json, depth: usize) -> Result<Json, String> {
        self.copied += size_of::<Json>() + copy.weight();
        if self.copied > MAX_BYTES {
            return Err(format!("the aliases need over {} KiB", MAX_BYTES >> 10));
        }
        if depth + height(&copy) > MAX_DEPTH { Err(too_deep()) } else { Ok(copy) }
    }
}

fn too_deep() -> String {
    format!("the frontmatter is nested more than {MAX_DEPTH} deep")
}

fn height(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.iter().map(|it| height(it.1)).max().unwrap_or(0),
        _ => 0,
    }
}

/// The value of a scalar without quotes. JSON has no infinity and no NaN, so those are null.
fn plain(text: &str) -> Json {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match text {
        "" | "~" | "null" | "Null" | "NULL" | ".nan" | ".NaN" | ".NAN" => Json::Null,
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Json::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if unsigned.starts_with(|it: char| it == '.' || it.is_ascii_digit()) => {
            number(text).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}

fn number(text: &str) -> Option<Json> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|it| !it.starts_with('+')) {
            return u64::from_str_radix(digits, radix).ok().map(Json::from);
        }
    }
    let float: f64 = text.parse().ok()?;
    // What JSON spells alike keeps its digits.
    let exact =
        text.parse().ok().or_else(|| alloc::format!("{}", text.parse::<i128>().ok()?).parse().ok());
    Some(exact.unwrap_or_else(|| float.into()))
}
