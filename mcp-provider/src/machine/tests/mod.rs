//! The machine among made-up clients, in virtual time, under any order of events.

mod deadlines;
mod world;

use std::time::Duration;

use mcp_driver::Era;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use self::world::{NAMES, Op, TOOLS, World};
use super::{Request, Servers};
use crate::config::{Config, ServerConfig, Stdio, ToolFilter};
use crate::tool_name;

fn server() -> impl Strategy<Value = ServerConfig> {
    let program = prop_oneof![8 => Just("one"), 3 => Just("two"), 1 => Just("")];
    let seldom = || prop::bool::weighted(0.15);
    let idle = prop::option::weighted(0.3, prop::sample::select(&[0, 500, 20_000][..]));
    (program, seldom(), seldom(), seldom(), seldom(), seldom(), idle).prop_map(
        |(program, disabled, lazy, required, denies, is_pinned, idle)| {
            let mut server = ServerConfig::new(Stdio::new(program));
            (server.enabled, server.lazy, server.required) = (!disabled, lazy, required);
            server.era = is_pinned.then_some(Era::Legacy);
            server.idle_timeout = idle.map(Duration::from_millis);
            server.tools = ToolFilter::default().deny(denies.then_some(TOOLS[0]));
            server
        },
    )
}

fn config() -> impl Strategy<Value = Config> {
    btree_map(prop::sample::select(&NAMES[..]), server(), 0..=3).prop_map(|servers| {
        servers.into_iter().fold(Config::default(), |all, (name, server)| all.with(name, server))
    })
}

fn op() -> impl Strategy<Value = Op> {
    let name = || prop::sample::select(&NAMES[..]);
    let request = prop_oneof![
        2 => Just(Request::Listing),
        1 => name().prop_map(|name| Request::Server(name.into())),
        4 => (name(), prop::sample::select(&TOOLS[..]))
            .prop_map(|(server, tool)| Request::Tool(tool_name(server, tool))),
        2 => (name(), prop::sample::select(&TOOLS[..]))
            .prop_map(|(server, tool)| Request::Definition(tool_name(server, tool))),
    ];
    let timeout = || prop::sample::select(&[0, 5, 1500, 40_000][..]);
    let timed = prop_oneof![
        Just(Request::Native),
        Just(Request::Ready(Servers::All)),
        Just(Request::Ready(Servers::Required)),
    ];
    prop_oneof![
        60 => (name(), 1..6usize).prop_map(|(name, steps)| Op::Step(name, steps)),
        30 => (request, prop::option::weighted(0.3, timeout()))
            .prop_map(|(request, timeout)| Op::Request(request, timeout)),
        8 => (timed, timeout()).prop_map(|(request, timeout)| Op::Request(request, Some(timeout))),
        15 => any::<usize>().prop_map(Op::Release),
        15 => config().prop_map(Op::Reload),
        4 => (name(), server()).prop_map(|(name, server)| Op::Insert(name, server.into())),
        3 => name().prop_map(Op::Remove),
        8 => any::<usize>().prop_map(Op::Approve),
        15 => prop::sample::select(&[10, 1000, 7000, 31_000][..]).prop_map(Op::Wait),
        10 => (name(), 0..8u8).prop_map(|(name, tools)| Op::ChangeTools(name, tools)),
        6 => (name(), any::<bool>()).prop_map(|(name, refused)| Op::Crash(name, refused)),
        3 => name().prop_map(Op::FailListing),
        3 => name().prop_map(Op::Reconnect),
        1 => name().prop_map(Op::Vanish),
        1 => Just(Op::Request(Request::Shutdown, None)),
        1 => Just(Op::Shutdown),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(ProptestConfig::default().cases * 8))]

    #[test]
    fn registry_matches_the_servers_and_nothing_is_left_running(
        first in config(),
        ops in vec(op(), 0..80),
        closes_hang: bool,
        has_store: bool,
    ) {
        let mut world = World::new(has_store);
        world.apply(Op::Reload(first));
        ops.into_iter().for_each(|op| world.apply(op));
        world.heal_and_compare();
        world.end(closes_hang);
    }
}
