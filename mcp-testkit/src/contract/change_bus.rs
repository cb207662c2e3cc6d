//! The rules for a change bus.

use std::future::poll_fn;

use futures_lite::future::zip;
use mcp_driver::{BusListener, ChangeBus};

use super::{
    Breach, Rule,
    seam::{Seam, excerpt},
};

pub(super) const RULES: &[Rule] =
    &[Rule::BusDelivery, Rule::BusOrder, Rule::BusContent, Rule::BusTopics, Rule::BusLoss];

/// More messages than the usual channel holds.
const BURST: u32 = 5000;

type Listener = Box<dyn BusListener>;

struct Trial<'a> {
    seam: &'a Seam,
    one: &'a dyn ChangeBus,
    other: &'a dyn ChangeBus,
}

pub(super) async fn check(
    seam: &Seam,
    one: &dyn ChangeBus,
    other: &dyn ChangeBus,
) -> Result<(), Breach> {
    let (trial, a, b) = (Trial { seam, one, other }, seam.name("a"), seam.name("b"));
    match seam.rule {
        Rule::BusDelivery => trial.delivery(&a, &b).await,
        Rule::BusOrder => trial.order(&a, &b).await,
        Rule::BusContent => trial.content(&a).await,
        Rule::BusTopics => trial.topics(&a).await,
        _ => trial.loss(&a).await,
    }
}

impl Trial<'_> {
    async fn delivery(&self, a: &str, b: &str) -> Result<(), Breach> {
        let mut own = self.listen(self.one, &[a, b]).await?;
        let mut far = self.listen(self.other, &[a, b]).await?;
        let mut beside = self.listen(self.other, &[a, b]).await?;
        for topic in [a, b] {
            // The listeners wait before there is anything, so they have to be woken.
            let message = topic.as_bytes();
            let others = zip(self.reaches(&mut far, message), self.reaches(&mut beside, message));
            let all = zip(self.reaches(&mut own, message), others);
            let ((own, (far, beside)), sent) = zip(all, self.publish(topic, message)).await;
            sent.and(own).and(far).and(beside)?;
        }
        drop(beside);
        self.publish(a, b"one fewer").await?;
        self.reaches(&mut far, b"one fewer").await
    }

    async fn order(&self, a: &str, b: &str) -> Result<(), Breach> {
        let mut listener = self.listen(self.other, &[a, b]).await?;
        for first in (0..120).step_by(10) {
            for (number, topic) in (first..first + 10).zip([a, a, b].into_iter().cycle()) {
                self.publish(topic, &[number]).await?;
            }
            for number in first..first + 10 {
                self.expect(&mut listener, &[number]).await?;
            }
        }
        Ok(())
    }

    async fn content(&self, topic: &str) -> Result<(), Breach> {
        let mut listener = self.listen(self.other, &[topic]).await?;
        let every_byte: Vec<_> = (0..=u8::MAX).collect();
        for message in [&every_byte[..], b" padded \r\n", &every_byte.repeat(4096)] {
            self.publish(topic, message).await?;
            self.expect(&mut listener, message).await?;
        }
        Ok(())
    }

    async fn topics(&self, topic: &str) -> Result<(), Breach> {
        self.publish(topic, b"too early").await?;
        let mut listener = self.listen(self.other, &[topic]).await?;
        for other in
            [format!("{topic}.more"), topic[..topic.len() - 1].into(), topic.to_uppercase()]
        {
            self.publish(&other, b"elsewhere").await?;
        }
        self.publish(topic, b"wanted").await?;
        self.expect(&mut listener, b"wanted").await
    }

    async fn loss(&self, topic: &str) -> Result<(), Breach> {
        let mut listener = self.listen(self.other, &[topic]).await?;
        for number in 0..BURST {
            self.publish(topic, &number.to_be_bytes()).await?;
        }
        for number in 0..BURST {
            let Some(message) = self.next(&mut listener).await? else { break };
            let is_next = message == number.to_be_bytes();
            self.seam.ensure(is_next, format!("message {number} of a burst was skipped"))?;
        }
        let mut again = self.listen(self.other, &[topic]).await?;
        self.publish(topic, b"afterwards").await?;
        self.expect(&mut again, b"afterwards").await
    }

    async fn listen(&self, bus: &dyn ChangeBus, topics: &[&str]) -> Result<Listener, Breach> {
        self.seam.step("a listen", bus.listen(topics)).await
    }

    async fn publish(&self, topic: &str, message: &[u8]) -> Result<(), Breach> {
        self.seam.step("a publish", self.one.publish(topic, message)).await
    }

    async fn next(&self, listener: &mut Listener) -> Result<Option<Vec<u8>>, Breach> {
        self.seam.wait("the wait for a message", poll_fn(|cx| listener.poll_next(cx))).await
    }

    /// Skips what comes before the message, for which there are other rules.
    async fn reaches(&self, listener: &mut Listener, message: &[u8]) -> Result<(), Breach> {
        for _ in 0..16 {
            match self.next(listener).await? {
                Some(got) if got == message => return Ok(()),
                Some(_) => {}
                None => break,
            }
        }
        Err(self.seam.breach("a listener did not get a message"))
    }

    async fn expect(&self, listener: &mut Listener, wanted: &[u8]) -> Result<(), Breach> {
        let ended = || self.seam.breach("a listener that kept up has ended");
        let got = self.next(listener).await?.ok_or_else(ended)?;
        let seen = format!("{} came in place of {}", excerpt(&got), excerpt(wanted));
        self.seam.ensure(got == wanted, seen)
    }
}
