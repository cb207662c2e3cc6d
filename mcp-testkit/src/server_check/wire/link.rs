//! Any transport's link as a wire.

use std::{
    collections::VecDeque,
    task::{Context, Poll, ready},
};

use mcp_driver::{Connecting, Transport};
use mcp_proto::{Message, Packet};
use mcp_session::{Delivery, Error, ErrorKind, ExchangeId, Input, Transmit};

use super::Wire;
use crate::server_check::machine::{Action, Event};

pub(super) struct LinkWire {
    connecting: Option<Connecting>,
    link: Option<Box<dyn Transport>>,
    unsent: VecDeque<Transmit>,
    events: VecDeque<Event>,
}

impl LinkWire {
    pub(super) fn new(connecting: Connecting) -> Self {
        let (link, unsent, events) = Default::default();
        Self { connecting: Some(connecting), link, unsent, events }
    }

    fn take(&mut self, input: Input) {
        let ended = |why| Error::new(ErrorKind::Disconnected, why);
        // A link has ended each request that it knows to be unsent before it reports its own end.
        let has_sent_all = self.unsent.is_empty();
        let lost = |error: Error| match error.kind() {
            ErrorKind::Disconnected if has_sent_all => {
                Event::Lost(error.with_delivery(Delivery::MaybeExecuted))
            }
            _ => Event::Lost(error),
        };
        self.events.push_back(match input {
            Input::Packet { via, packet, .. } => return self.take_packet(via, packet),
            Input::Ended { id, error, .. } => Event::Failed(id.number().into(), error),
            Input::Lost(error) => lost(error),
            Input::Expired => Event::Lost(ended("the server ended the session")),
            Input::Eof => lost(ended("the server closed the connection")),
            Input::Closed(_) => {
                self.link = None;
                gone()
            }
            _ => return,
        });
    }

    fn take_packet(&mut self, via: Option<ExchangeId>, packet: Packet) {
        self.events.push_back(match packet {
            Packet::Batch(all) => return all.into_iter().for_each(|it| self.take_packet(None, it)),
            // An error with no id belongs to the request on whose response it came.
            Packet::Message(Message::Response(mut response)) if response.id.is_none() => {
                response.id = via.map(|it| it.number().into());
                Event::of_message(Message::Response(response))
            }
            Packet::Message(message) => Event::of_message(message),
            Packet::Malformed(it) if it.is_over_limit() => Event::Oversized,
            Packet::Malformed(it) => Event::Noise { text: it.excerpt().into(), is_cut: false },
        });
    }
}

fn gone() -> Event {
    Event::Gone { descendants: Vec::new(), stderr: String::new() }
}

impl Wire for LinkWire {
    fn act(&mut self, action: Action) {
        match (action, &mut self.link) {
            (Action::Send(transmit), _) => self.unsent.push_back(transmit),
            (Action::Close, Some(link)) => {
                self.unsent.drain(..).for_each(|transmit| link.send(transmit));
                link.close();
            }
            (Action::Close, None) => self.events.push_back(gone()),
            (Action::Write(_) | Action::Terminate | Action::Kill, _) => {}
        }
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Poll::Ready(event);
            }
            if let Some(connecting) = &mut self.connecting {
                let outcome = ready!(connecting.as_mut().poll(cx));
                self.connecting = None;
                match outcome {
                    Ok(link) => self.link = Some(link),
                    Err(error) => return Poll::Ready(Event::Lost(error)),
                }
            }
            let Some(link) = &mut self.link else { return Poll::Pending };
            while link.has_room()
                && let Some(transmit) = self.unsent.pop_front()
            {
                link.send(transmit);
            }
            let _ = link.poll_flush(cx);
            match link.poll_input(cx) {
                Poll::Ready(input) => self.take(input),
                // Reading can make room, as when a handshake is accepted.
                Poll::Pending if link.has_room() && !self.unsent.is_empty() => {}
                Poll::Pending => return Poll::Pending,
            }
        }
    }
}
