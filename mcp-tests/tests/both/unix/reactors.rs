//! What a child's link makes of a reactor that someone else has written.

use std::{
    fs, io,
    os::fd::OwnedFd,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_driver::{
    ChildConnector, Command, Connector, ErrorKind, Interest, Limits, Reactor, Runtime, Smol, Watch,
};

use crate::fake::{Fake, is_gone, until};

/// Counts its watches, which never have news.
#[derive(Clone, Debug, Default)]
struct Deaf(Arc<()>);

impl Reactor for Deaf {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Smol::default())
    }

    fn watch(&self, _: Arc<OwnedFd>, _: Interest) -> io::Result<Box<dyn Watch>> {
        Ok(Box::new(self.clone()))
    }
}

impl Watch for Deaf {
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

#[test]
fn a_childs_link_that_is_dropped_lets_go_of_its_reactor_at_once_and_still_ends_the_child() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (fake, reactor) = (Fake::new(&[]), Deaf::default());
    fs::write(fake.file("hold"), "").unwrap();
    let mut connector = ChildConnector::new(fake.command(), reactor.clone());
    let unused = Arc::strong_count(&reactor.0);
    let link = smol::block_on(connector.connect(connector.runtime(), Limits::default())).unwrap();
    assert!(Arc::strong_count(&reactor.0) > unused);
    drop(link);
    assert_eq!(Arc::strong_count(&reactor.0), unused);

    fs::remove_file(fake.file("hold")).unwrap();
    smol::block_on(fake.sees("saved"));
    smol::block_on(until("it is reaped", || is_gone(fake.journal()[0].0)));
}

/// Takes a child's exit, and refuses its pipes once it has a descendant.
#[derive(Debug)]
struct Full(Arc<Fake>);

impl Reactor for Full {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Smol::default())
    }

    fn watch(&self, fd: Arc<OwnedFd>, interest: Interest) -> io::Result<Box<dyn Watch>> {
        if interest == Interest::Read {
            return Deaf::default().watch(fd, interest);
        }
        smol::block_on(self.0.sees("descendant"));
        Err(io::ErrorKind::QuotaExceeded.into())
    }
}

#[test]
fn a_child_whose_pipes_the_reactor_refuses_is_killed_with_its_group() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let fake = Arc::new(Fake::new(&["descendant"]));
    let command = Command::new("/bin/sh").args(["-c", "\"$@\" & wait", "sh"]).args(fake.words());
    let mut connector = ChildConnector::new(command, Full(fake.clone()));
    let link = smol::block_on(connector.connect(connector.runtime(), Limits::default()));
    assert_eq!(link.err().map(|error| error.kind()), Some(ErrorKind::Connect));
    smol::block_on(until("the group is gone", || fake.survivors().is_empty()));
}
