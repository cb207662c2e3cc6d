//! What is measured: the cells, and the programs that take turns in each.

use crate::work::Work;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Stdio,
    Client,
    Http,
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// What a filter calls it.
    pub key: &'static str,
    pub title: &'static str,
    pub role: Role,
    pub work: Work,
    pub in_flight: usize,
    pub is_legacy: bool,
    pub has_middleware: bool,
    /// Whether requests that are ready together go to stdin in one write.
    pub batches_writes: bool,
    /// Whether both ends share one core.
    pub is_pinned: bool,
}

const fn cell(
    role: Role,
    key: &'static str,
    title: &'static str,
    work: Work,
    in_flight: usize,
) -> Cell {
    Cell {
        key,
        title,
        role,
        work,
        in_flight,
        is_legacy: false,
        has_middleware: false,
        batches_writes: true,
        is_pinned: false,
    }
}

const SMALL: Work = Work::Echo(64);
const LARGE: Work = Work::Echo(1 << 20);

/// On stdio, either one call is in flight or all of them fit in a pipe, so that the load generator
/// never waits to write while a server waits for it to read.
pub const CELLS: [Cell; 18] = {
    use Role::{Client, Http, Stdio};
    [
        cell(Stdio, "stdio-64", "64 in flight", SMALL, 64),
        Cell { is_pinned: true, ..cell(Stdio, "stdio-one", "one at a time", SMALL, 1) },
        cell(Stdio, "stdio-large", "1 MiB", LARGE, 1),
        cell(Stdio, "stdio-ignored", "150 KB ignored", Work::Ignored, 1),
        cell(Stdio, "stdio-rows", "typed rows", Work::Rows, 4),
        cell(Stdio, "stdio-list", "200 tools listed", Work::List, 1),
        Cell { is_legacy: true, ..cell(Stdio, "stdio-legacy", "legacy era", SMALL, 64) },
        Cell { batches_writes: false, ..cell(Stdio, "stdio-writes", "a write each", SMALL, 64) },
        Cell { has_middleware: true, ..cell(Stdio, "stdio-middleware", "middleware", SMALL, 64) },
        cell(Client, "client-64", "64 in flight", SMALL, 64),
        Cell { is_pinned: true, ..cell(Client, "client-one", "one at a time", SMALL, 1) },
        cell(Client, "client-large", "1 MiB", LARGE, 1),
        cell(Http, "http-64", "64 in flight", SMALL, 64),
        Cell { is_pinned: true, ..cell(Http, "http-one", "one at a time", SMALL, 1) },
        cell(Http, "http-large", "1 MiB", LARGE, 1),
        cell(Http, "http-rows", "typed rows", Work::Rows, 4),
        cell(Http, "http-list", "200 tools listed", Work::List, 1),
        Cell { is_legacy: true, ..cell(Http, "http-legacy", "legacy era", SMALL, 64) },
    ]
};

impl Cell {
    pub fn name(&self) -> String {
        let role = match self.role {
            Role::Stdio => "stdio server",
            Role::Client => "stdio client",
            Role::Http => "HTTP server",
        };
        format!("{role}, {}", self.title)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ours,
    Peer,
    Floor,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Program {
    pub name: &'static str,
    /// Its package, and its file beside ours.
    pub package: &'static str,
    pub side: Side,
}

pub const RMCP: Program = Program { name: "rmcp", package: "bench-rmcp", side: Side::Peer };
const TOWER: Program = Program { name: "tower-mcp", package: "bench-tower-mcp", side: Side::Peer };
const PMCP: Program = Program { name: "pmcp", package: "bench-pmcp", side: Side::Peer };
pub const FLOOR: Program = Program { name: "floor", package: "bench", side: Side::Floor };

pub const PROGRAMS: [Program; 7] = [
    Program { name: "tokio", package: "bench-ours", side: Side::Ours },
    Program { name: "smol", package: "bench-ours", side: Side::Ours },
    RMCP,
    TOWER,
    Program { name: "turbomcp", package: "bench-turbomcp", side: Side::Peer },
    PMCP,
    FLOOR,
];

impl Program {
    /// The runtimes that it can do `cell` on, of which it is given the fastest.
    pub fn runtimes(self, cell: &Cell) -> Vec<&'static str> {
        let can_block = self == TOWER && cell.role == Role::Stdio && !cell.has_middleware;
        match self.side {
            Side::Floor if cell.role == Role::Client || cell.has_middleware => vec![],
            Side::Ours | Side::Floor => vec![self.name],
            Side::Peer if can_block => vec!["single", "multi", "blocking"],
            Side::Peer => vec!["single", "multi"],
        }
    }

    /// Whether it does `cell` in the legacy era, for lack of the modern one.
    pub fn falls_back(self, cell: &Cell) -> bool {
        let lists_on_stdio = cell.role == Role::Stdio && cell.work == Work::List;
        self == PMCP && (cell.role == Role::Client || lists_on_stdio)
    }

    /// The program and its arguments as a server, or its first arguments as a client.
    pub fn command(self, role: Role, runtime: &str, cell: &Cell) -> Vec<String> {
        let path = std::env::current_exe().unwrap().with_file_name(self.package);
        let setup = match cell.work {
            Work::List => "catalog",
            _ if cell.has_middleware => "middleware",
            _ => "plain",
        };
        let args: &[&str] = match role {
            Role::Stdio => &["stdio", runtime, setup],
            Role::Http => &["http", runtime, setup],
            Role::Client => &["client", runtime],
        };
        [path.to_str().unwrap()].iter().chain(args).map(|&word| word.into()).collect()
    }
}
