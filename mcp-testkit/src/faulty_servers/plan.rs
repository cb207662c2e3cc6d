//! The faulty servers that a script spells.

use std::collections::BTreeMap;

use mcp_proto::{
    Json, Object, RpcError, Version, method,
    types::{Tool, ToolResult},
};

use crate::{
    Act, Peer,
    script::{self, RECORD, pick, span},
};

/// One tool of one server.
pub(super) struct Offer {
    pub(super) server: String,
    pub(super) tool: Tool,
    pub(super) result: ToolResult,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) peers: BTreeMap<String, Peer>,
    /// What they are to do, in words.
    pub(super) lines: Vec<String>,
}

/// What a record is about. Its second byte picks a tool, and with that a server.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    SoundCall,
    Call,
    Handshake,
    Listing,
    Start,
    Close,
}

/// What is done with one request, and the words for that if it is a fault.
type Deed = (Option<String>, Vec<Act>);

impl Plan {
    pub(super) fn new(script: &[u8], offers: &[Offer]) -> Self {
        let mut plan = Self::default();
        for (place, offer) in offers.iter().enumerate() {
            if !plan.peers.contains_key(&offer.server) {
                let version = pick(script::header(script)[place % script::HEADER], Version::ALL);
                plan.add(&offer.server, version, script::records(script), offers);
            }
        }
        plan
    }

    fn add(&mut self, server: &str, version: Version, records: &[[u8; RECORD]], offers: &[Offer]) {
        let place_of = |record: &[u8; RECORD]| usize::from(record[1]) % offers.len();
        let own = || records.iter().filter(|it| offers[place_of(it)].server == server);
        let about = |wanted| own().filter(move |it| topic(it) == wanted);
        let mut peer = Peer::new(version);
        let mut say = |line: String| self.lines.push(format!("{server}: {line}"));
        say(format!("it speaks {}", version.as_str()));

        let starts = about(Topic::Start).count();
        (1..=starts).for_each(|start| say(format!("start {start} fails")));
        peer = peer.failing_to_start(starts, "the server could not be started");
        if let Some(delay) = about(Topic::Close).map(|it| span(it[2])).max() {
            say(format!("it takes {delay:?} to close"));
            peer = peer.closing_after(delay);
        }

        // The last script of each kind is used again and again, and is sound.
        let mut script = |what: &str, method, pattern: Object, deeds: Vec<Deed>, sound: &Object| {
            let all = deeds.into_iter().chain([(None, vec![Act::Reply(sound.clone())])]);
            for (turn, (fault, acts)) in all.enumerate() {
                let request = what.replacen('#', &(turn + 1).to_string(), 1);
                fault.inspect(|fault| say(format!("{request} {fault}")));
                drop(peer.clone().on_matching(method, pattern.clone(), acts));
            }
        };
        let mut tools = Vec::new();
        for (place, offer) in offers.iter().enumerate().filter(|it| it.1.server == server) {
            let (name, result) = (&*offer.tool.name, offer.result.clone().into());
            let deeds = own().filter(|it| place_of(it) == place).filter_map(|it| match topic(it) {
                Topic::SoundCall => Some((None, vec![Act::Reply(Object::clone(&result))])),
                Topic::Call => Some(call_fault(it, &result)),
                _ => None,
            });
            let (what, pattern) = (format!("call # of `{name}`"), Object::new().with("name", name));
            script(&what, method::CALL_TOOL, pattern, deeds.collect(), &result);
            let mut tool = offer.tool.clone();
            if tool.input_schema.is_null() {
                tool.input_schema = Object::new().with("type", "object").into();
            }
            tools.push(Json::from(tool));
        }
        let listing = Object::new().with("tools", tools);
        let deeds = about(Topic::Listing).map(|it| listing_fault(it, &listing)).collect();
        script("listing #", method::LIST_TOOLS, Object::new(), deeds, &listing);
        let (method, greeting) = peer.handshake();
        let deeds = about(Topic::Handshake).map(|it| fault(it, &greeting)).collect();
        script("handshake #", method, Object::new(), deeds, &greeting);
        self.peers.insert(server.into(), peer);
    }
}

fn topic(record: &[u8; RECORD]) -> Topic {
    match record[0] % 32 {
        0..11 => Topic::SoundCall,
        11..27 => Topic::Call,
        27..29 => Topic::Handshake,
        29 => Topic::Listing,
        30 => Topic::Start,
        _ => Topic::Close,
    }
}

fn answered(words: &str, result: impl Into<Object>) -> Deed {
    (Some(words.into()), vec![Act::Reply(result.into())])
}

fn call_fault(record: &[u8; RECORD], sound: &Object) -> Deed {
    match record[2] % 16 {
        9 | 10 => answered("is answered with a tool error", ToolResult::error("the tool failed")),
        11 | 12 => answered("has no content", Object::new().with("content", Vec::<Json>::new())),
        // Wherever it is cut, the cut is likely to be inside a character.
        13 => answered("has a long text outside ASCII", ToolResult::from("é漢🦀".repeat(5000))),
        _ => fault(record, sound),
    }
}

fn listing_fault(record: &[u8; RECORD], sound: &Object) -> Deed {
    match record[2] % 16 {
        9..14 => answered("has no tools", Object::new().with("tools", Vec::<Json>::new())),
        _ => fault(record, sound),
    }
}

/// Something that can go wrong with any request.
fn fault(&[.., kind, detail]: &[u8; RECORD], sound: &Object) -> Deed {
    let (reply, crash) = (Act::Reply(sound.clone()), Act::Crash(1, "fatal: giving up\n".into()));
    let (late, delay) = (format!("is answered after {:?}", span(detail)), Act::Wait(span(detail)));
    let nonsense = Object::new().with("content", 7).with("tools", 7);
    let (words, acts) = match kind % 16 {
        1 | 14 => ("is never answered", Vec::new()),
        2 | 15 => ("crashes the server", vec![crash]),
        3 => ("is answered, and then the server crashes", vec![reply, crash]),
        4 => ("is answered with an error", vec![Act::Fail(RpcError::internal("it failed"))]),
        5 => ("is answered with nonsense", vec![Act::Reply(nonsense)]),
        6 => ("is answered after noise", vec![Act::Write(b"listening\n".into()), reply]),
        7 => ("makes the server hang up", vec![Act::HangUp]),
        8 => ("is the last that the server reads", vec![Act::StopReading, reply]),
        _ => (&*late, vec![delay, reply]),
    };
    (Some(words.into()), acts)
}
