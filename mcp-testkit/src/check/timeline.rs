//! The record of what happened.

use std::fmt;

use mcp_session::Time;

use super::{
    fact::{ChildFact, ClientFact, ServerFact},
    stack::StackFact,
};

/// What happened, one line a fact, each with its virtual time.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Timeline(pub(super) Vec<(Time, Fact)>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    Client(ClientFact),
    Child(ChildFact),
    Server(ServerFact),
    Stack(StackFact),
    #[cfg(feature = "http")]
    Fleet(super::fleet::FleetFact),
    #[cfg(feature = "provider")]
    Provider(super::provider::ProviderFact),
    Panicked(String),
    Note(String),
}

impl Fact {
    /// Whether it is too common to be worth a line, unless it is the one that breaks a rule.
    pub(super) fn is_routine(&self) -> bool {
        #[cfg(feature = "provider")]
        if let Self::Provider(fact) = self {
            return fact.is_routine();
        }
        use {ChildFact as P, ClientFact as C, ServerFact as S};
        matches!(
            self,
            Self::Client(C::Rests(_) | C::NothingToSend | C::Tick)
                | Self::Child(P::Rests(_) | P::Tick)
                | Self::Server(S::Rests(_) | S::NothingToSend | S::Tick)
        ) || matches!(self, Self::Stack(fact) if fact.is_routine())
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Client(ClientFact::Starts(_)) => f.write_str("client  Starts"),
            Self::Child(ChildFact::Starts(_)) => f.write_str("child   Starts"),
            Self::Server(ServerFact::Starts(_)) => f.write_str("server  Starts"),
            Self::Client(fact) => write!(f, "client  {fact:?}"),
            Self::Child(fact) => write!(f, "child   {fact:?}"),
            Self::Server(fact) => write!(f, "server  {fact:?}"),
            Self::Stack(fact) => fact.fmt(f),
            #[cfg(feature = "http")]
            Self::Fleet(fact) => write!(f, "fleet   {fact:?}"),
            #[cfg(feature = "provider")]
            Self::Provider(fact) => fact.fmt(f),
            Self::Panicked(message) => write!(f, "panic   {message}"),
            Self::Note(note) => write!(f, "--      {}", mcp_proto::Printable::lines(note)),
        }
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(time, fact)| {
            writeln!(f, "{:>10.3}s  {fact}", time.since(Time::ZERO).as_secs_f64())
        })
    }
}

debug_as_display!(Timeline);
