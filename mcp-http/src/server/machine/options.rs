//! The settings of an endpoint.

use std::time::Duration;

use mcp_proto::MemoryBudget;

/// The settings of an endpoint's machines. `Duration::MAX` turns a deadline off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The names that `Host` may have besides loopback's, without a port. `*` is any name.
    pub hosts: Vec<String>,
    /// The origins whose pages may call from a browser. `*` is any origin.
    pub origins: Vec<String>,
    /// The most bytes in a request's body. Default: 16 MiB.
    pub max_body_size: usize,
    /// How long a request's body may take to arrive. Default: 30 s.
    pub read_timeout: Duration,
    /// What pays for requests, bodies, sessions and responses. Give the sessions' `Options` a clone of
    /// it, so that the whole server has one budget. Default: a new one of 512 MiB.
    pub memory_budget: MemoryBudget,
    /// The most requests that are open at once, streams included. One principal, session or connection
    /// may have 5/8 of them. Default: 16,384.
    pub max_streams: usize,
    /// The most legacy sessions. Default: 10,000.
    pub max_sessions: usize,
    /// How long a legacy session is kept with no call and no stream. Default: 30 min.
    pub idle_timeout: Duration,
    /// The time between comments on a stream, which keep proxies from closing it. Default: 15 s.
    pub keepalive: Duration,
    /// The bytes that a legacy session keeps for a client to resume from, in each of three queues:
    /// changes, other notifications, and responses and questions. Default: 1 MiB.
    pub replay_size: usize,
    /// How long it keeps them. Default: 5 min.
    pub replay_timeout: Duration,
    /// How long a legacy client should wait before it resumes a stream. Default: 0.5 s.
    pub retry: Duration,
    /// After this a 2025-11-25 stream is closed, for the client to resume it. Default: never.
    pub stream_lifetime: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hosts: Vec::new(),
            origins: Vec::new(),
            max_body_size: 16 << 20,
            read_timeout: Duration::from_secs(30),
            memory_budget: MemoryBudget::default(),
            max_streams: 16_384,
            max_sessions: 10_000,
            idle_timeout: Duration::from_secs(30 * 60),
            keepalive: Duration::from_secs(15),
            replay_size: 1 << 20,
            replay_timeout: Duration::from_secs(5 * 60),
            retry: Duration::from_millis(500),
            stream_lifetime: Duration::MAX,
        }
    }
}
