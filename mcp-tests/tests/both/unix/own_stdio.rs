//! Our server on a terminal.

use std::io::{BufRead, BufReader, Write};

use super::terminal;
use crate::{
    fake::SHORT,
    own_stdio::{HANDSHAKE, call, showcase},
};

on_both! {
    async fn a_terminal_is_served(runtime) {
        let (mut master, terminal) = terminal::open();
        let mut server = showcase(runtime).stdin(terminal.try_clone().unwrap()).stdout(terminal).spawn().unwrap();
        write!(master, "{HANDSHAKE}{}\x04", call(1, "slow")).unwrap();
        assert!(BufReader::new(&master).lines().nth(1).unwrap().unwrap().contains("at last"));
        assert!(server.wait().unwrap().success());
    }

    async fn a_terminal_that_lags_gets_the_whole_of_the_last_reply(runtime) {
        let (master, terminal) = terminal::open();
        let (id, mut server) = ("x".repeat(60_000), showcase(runtime).stdout(terminal).spawn().unwrap());
        let (mut stdin, mut master) = (server.stdin.take().unwrap(), BufReader::new(master));
        stdin.write_all(HANDSHAKE.as_bytes()).unwrap();
        master.skip_until(b'\n').unwrap();
        writeln!(stdin, r#"{{"jsonrpc":"2.0","id":"{id}","method":"ping"}}"#).unwrap();
        drop(stdin);
        master.fill_buf().unwrap();
        // A server that did not wait for its write would be gone by the end of this.
        smol::Timer::after(SHORT).await;
        assert!(master.lines().next().unwrap().unwrap().contains(&id));
        assert!(server.wait().unwrap().success());
    }
}
