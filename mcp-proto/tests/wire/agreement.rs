//! The direct decoders and those that build a tree agree. The fuzz target `decoders` runs this too.

use std::fmt;

use mcp_proto::{
    Charge, Frame, Json, Limits, LineDecoder, Message, Object, Packet, ShapeError, Version, meta,
    method,
    types::{Content, ToolResult},
};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

/// Reads `input` as a stream of lines in both ways, and compares all that can be seen of them.
pub(crate) fn check(input: &[u8], limits: Limits) {
    let mut stream = LineDecoder::new(limits);
    for line in input.split(|byte| *byte == b'\n') {
        let tree = Packet::decode_tree(line, &limits, &Charge::default());
        check_packet(Packet::decode(line, &limits), &tree);
        if let Some(direct) = stream.decode(&mut &[line, b"\n"].concat()[..]) {
            check_packet(direct, &tree);
        }
    }
}

/// Comparing builds the tree, so that comes last.
fn check_packet(direct: Packet, tree: &Packet) {
    if let (Packet::Message(direct), Packet::Message(tree)) = (&direct, tree) {
        let (payload, expected) = (payload_of(direct), payload_of(tree));
        if let (Json::Object(payload), Json::Object(expected)) = (&payload, &expected) {
            check_shorthands(payload, expected);
        }
        assert_eq!(payload.decode::<Told>(), expected.decode());
        assert_eq!(payload.decode::<serde_json::Value>(), expected.decode());
        assert_eq!(payload.decode_lenient::<Told>(), expected.decode_lenient());
        assert_eq!(Frame::from(direct.clone()).bytes(), Frame::from(tree.clone()).bytes());
        assert_eq!(take_apart(payload).to_string(), expected.to_string());
    }
    assert_eq!(direct, *tree);
}

/// What the protocol reads without building anything is what a tree says.
fn check_shorthands(payload: &Object, tree: &Object) {
    for key in ["name", "resultType", "content", "arguments", "_meta"] {
        assert_eq!(payload.has(key), !tree[key].is_null());
        assert_eq!(payload.has_object(key), tree[key].as_object().is_some());
        assert_eq!(payload.clone().text(key), tree[key].as_str());
    }
    assert_eq!(payload.clone().decode_arguments::<Told>(), tree.arguments().decode_lenient());

    let without_token = |meta: &Json| {
        let mut meta = meta.clone();
        meta.as_object_mut().map(|it| it.remove(meta::PROGRESS_TOKEN));
        meta.to_string()
    };
    assert_eq!(without_token(payload.clone().sender_meta()), without_token(&tree["_meta"]));

    let rewritten = |result: &Object, version: Version| {
        let mut result = ToolResult::try_from(Json::from(result.clone()))?;
        let mut fitted = Object::from(result.clone());
        version.fit_result(method::CALL_TOOL, &mut fitted);
        if let Some(Content::Text(block)) = result.content.first_mut() {
            (block.meta, block.extra) = (Some(Object::new()), Object::new().with("added", 1));
        }
        Ok::<_, ShapeError>([fitted.to_string(), Object::from(result).to_string()])
    };
    for version in [Version::V2024_11_05, Version::V2026_07_28] {
        assert_eq!(rewritten(payload, version), rewritten(tree, version));
    }
}

fn payload_of(message: &Message) -> Json {
    match message.clone() {
        Message::Request(request) => request.params.into(),
        Message::Notification(notification) => notification.params.into(),
        Message::Response(response) => response.outcome.map_or_else(Json::from, Json::from),
    }
}

/// Builds a value anew from its parts.
fn take_apart(json: Json) -> Json {
    match json {
        Json::Array(items) => items.into_iter().map(take_apart).collect(),
        Json::Object(all) => {
            all.into_iter().map(|(key, value)| (key, take_apart(value))).collect::<Object>().into()
        }
        other => other,
    }
}

/// All that a type has been told, in words.
#[derive(Debug, PartialEq)]
struct Told(String);

impl<'de> Deserialize<'de> for Told {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Asks("").deserialize(source).map(Self)
    }
}

/// A type that the input chooses: each letter of a member's key says how the next level of its value
/// is asked for. Some behave as only a type that is written by hand does.
#[derive(Clone, Copy)]
struct Asks<'a>(&'a str);

impl Asks<'_> {
    fn is(self, letter: char) -> bool {
        self.0.starts_with(letter)
    }

    fn inner(self) -> Self {
        Self(self.0.get(1..).unwrap_or_default())
    }
}

impl<'de> DeserializeSeed<'de> for Asks<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<String, D::Error> {
        match self.0.chars().next().unwrap_or_default() {
            'B' => source.deserialize_bool(self),
            'D' => Ok(self.inner().deserialize(source).unwrap_or_else(|error| error.to_string())),
            'E' => source.deserialize_enum("", &[], self),
            'F' => source.deserialize_f64(self),
            'G' => source.deserialize_ignored_any(self),
            'I' => source.deserialize_i64(self),
            'J' => Json::deserialize(source).map(|json| json.to_string()),
            'L' => <&str>::deserialize(source).map(String::from),
            'M' => source.deserialize_struct("", &[], self),
            'N' => source.deserialize_newtype_struct("", self),
            'O' => source.deserialize_option(self),
            'S' => String::deserialize(source),
            'U' => source.deserialize_unit(self),
            'W' => source.deserialize_i128(self),
            'X' => Ok("unread".into()),
            _ => source.deserialize_any(self),
        }
    }
}

macro_rules! scalars {
    ($($method:ident($scalar:ty)),*) => {$(
        fn $method<E>(self, value: $scalar) -> Result<String, E> {
            Ok(format!("{}({value:?})", stringify!($method)))
        }
    )*};
}

impl<'de> Visitor<'de> for Asks<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("anything")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_f64(f64));
    scalars!(visit_str(&str), visit_borrowed_str(&'de str));

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok("unit".into())
    }

    fn visit_none<E>(self) -> Result<String, E> {
        Ok("none".into())
    }

    fn visit_some<D: Deserializer<'de>>(self, source: D) -> Result<String, D::Error> {
        self.inner().deserialize(source).map(|told| format!("some({told})"))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, source: D) -> Result<String, D::Error> {
        self.inner().deserialize(source).map(|told| format!("newtype({told})"))
    }

    /// `P` stops after the first item, and `R` goes on after an error.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<String, A::Error> {
        let all = std::iter::from_fn(|| items.next_element_seed(self.inner()).transpose())
            .filter(|item| item.is_ok() || !self.is('R'))
            .take(if self.is('P') { 1 } else { usize::MAX });
        Ok(format!("[{}]", all.collect::<Result<Vec<_>, _>>()?.join(",")))
    }

    /// `P` stops after the first member, and `K` reads only the keys.
    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<String, A::Error> {
        let mut told = Vec::new();
        while let Some(key) = members.next_key::<&str>()? {
            let value = (!self.is('K')).then(|| members.next_value_seed(Asks(key)));
            told.push((key, value.transpose()?));
            if self.is('P') {
                break;
            }
        }
        let told =
            told.iter().map(|(key, value)| format!("{key}:{}", value.as_deref().unwrap_or("")));
        Ok(format!("{{{}}}", told.collect::<Vec<_>>().join(",")))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variants: A) -> Result<String, A::Error> {
        match variants.variant::<String>()? {
            (name, _) if name.is_empty() => Err(Error::custom("there is no such variant")),
            (name, value) if Asks(&name).is('U') => value.unit_variant().map(|()| name),
            (name, value) => value.newtype_variant_seed(Asks(&name)).map(|told| name + &told),
        }
    }
}
