//! YAML as the tree. The parser's own loader bounds neither its depth nor what aliases expand to.

use std::collections::{BTreeMap, BTreeSet};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::encoding::MAX_BYTES;
use super::error::{Error, ErrorKind};
use super::tree::{Node, Quotes};

const MAX_DEPTH: usize = 128;

pub(super) fn parse(text: &str) -> Result<Node, Error> {
    let mut loader =
        Loader { text, parser: Parser::new_from_str(text), anchors: BTreeMap::new(), copied: 0 };
    let mut root = None;
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => return Ok(root.unwrap_or(Node::Object(Vec::new()))),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match (loader.node(event, span, 0)?, &root) {
                (Node::Null, _) => {}
                (node, None) => root = Some(node),
                (_, Some(_)) => return Err(fault(span.start, "the file has a second document")),
            },
        }
    }
}

struct Loader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Node>,
    /// How many bytes have been copied to and from anchors.
    copied: usize,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let next = self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        next.map_err(|why| {
            // The parser takes it for part of a key, and fails only on a later line.
            let hint = match self.text.contains(":\u{a0}") {
                true => "; replace the no-break space after a colon with a plain one",
                false => "",
            };
            fault(*why.marker(), &[why.info(), hint].concat())
        })
    }

    /// Reads the node that starts with `event`.
    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Error> {
        check_depth(span, depth)?;
        let (node, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, None)
                if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                (Node::Null, anchor)
            }
            Event::Scalar(text, style, anchor, _) => {
                (Node::Scalar(text.into_owned(), Quotes(style != ScalarStyle::Plain)), anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.object(depth)?, anchor),
            Event::Alias(anchor) => {
                let inside = || fault(span.start, "an alias stands inside its own anchor");
                let node = self.anchors.get(&anchor).ok_or_else(inside)?;
                return copy(node, span, depth, &mut self.copied);
            }
            _ => return Err(fault(span.start, "expected a value")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, span, depth, &mut self.copied)?);
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Node::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut members, mut merged) = (Vec::new(), Vec::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => match self.node(event, span, depth + 1)? {
                    Node::Scalar(key, _) => key,
                    _ => {
                        return Err(fault(
                            span.start,
                            "a key must be text; quote a value that has {",
                        ));
                    }
                },
            };
            let (event, span) = self.next()?;
            match (key == "<<", self.node(event, span, depth + 1)?) {
                (true, Node::List(objects)) => merged.extend(objects),
                (true, object) => merged.push(object),
                (false, value) => members.push((key, value)),
            }
        }
        // A merge key supplies the members that the object does not have yet.
        let mut keys: BTreeSet<_> = members.iter().map(|(key, _)| key.clone()).collect();
        for object in merged {
            if let Node::Object(more) = object {
                members.extend(more.into_iter().filter(|(key, _)| keys.insert(key.clone())));
            }
        }
        Ok(Node::Object(members))
    }
}

fn copy(node: &Node, span: Span, depth: usize, copied: &mut usize) -> Result<Node, Error> {
    check_depth(span, depth)?;
    *copied += size_of::<Node>();
    *copied += match node {
        Node::Scalar(text, _) => text.len(),
        _ => node.members().iter().map(|(key, _)| size_of::<String>() + key.len()).sum(),
    };
    if *copied > MAX_BYTES {
        let fault = format!("its aliases give more than {} MiB", MAX_BYTES >> 20);
        return Err(Error::new(ErrorKind::TooLarge, fault));
    }
    let mut inner = |node| copy(node, span, depth + 1, copied);
    Ok(match node {
        Node::Null => Node::Null,
        Node::Scalar(text, quotes) => Node::Scalar(text.clone(), *quotes),
        Node::List(items) => Node::List(items.iter().map(inner).collect::<Result<_, _>>()?),
        Node::Object(members) => {
            let members = members.iter().map(|(key, node)| Ok((key.clone(), inner(node)?)));
            Node::Object(members.collect::<Result<_, Error>>()?)
        }
    })
}

fn check_depth(span: Span, depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH { Err(fault(span.start, "the nesting is too deep")) } else { Ok(()) }
}

fn fault(at: Marker, message: &str) -> Error {
    Error::syntax_at((at.line().max(1), at.col() + 1), message)
}
