//! One replica's end of a change bus: its messages, its retries and its gaps.

use std::time::Duration;

use mcp_proto::{
    Notification,
    types::{Change, TaskStatus},
};
use mcp_session::{
    Time,
    server::bus::{Action, News, Pump, ReplicaId},
};
use serde_json::json;

use crate::{millis, object, seconds, turns};

/// A message in the first format. Every later release must read it.
const FORMAT_1: &str = r#"{"format":1,"from":"02020202020202020202020202020202"}
{"kind":"tools","mounts":[]}
{"kind":"prompts","mounts":[]}
{"kind":"resources","mounts":[]}
{"kind":"resource","uri":"a:\nb","mounts":[["shop",0],["",1]]}
{"kind":"task","id":"t","status":"cancelled"}
{"kind":"broadcast","method":"m","params":{"a":1}}
{"kind":"note","name":"n","size":3}
1
2{"kind":"gap"}
"#;

fn format_1() -> Vec<News> {
    let mounts = vec![("shop".into(), 0), (String::new(), 1)];
    let lists = [Change::Tools, Change::Prompts, Change::Resources].map(change);
    let others = [
        News::Change(Change::Resource("a:\nb".into()), mounts),
        News::Task("t".into(), TaskStatus::Cancelled),
        News::Broadcast(Notification::new("m", object(json!({ "a": 1 })))),
        News::Note("n".into(), b"1\n2".into()),
        News::Gap,
    ];
    lists.into_iter().chain(others).collect()
}

fn change(change: Change) -> News {
    News::Change(change, Vec::new())
}

fn id(number: u8) -> ReplicaId {
    ReplicaId::new([number; 16])
}

struct Replica {
    pump: Pump,
    now: Time,
}

impl Replica {
    /// One that has been listening for a while.
    fn listening(number: u8) -> Self {
        let mut this = Self { pump: Pump::new(id(number), 7), now: Time::ZERO };
        let topics = ["all".into(), format!("replica.{}", id(number))];
        assert_eq!(this.next(), (Duration::ZERO, vec![Action::Listen(topics)]));
        this.pump.handle_listening(this.now);
        assert_eq!(this.told(), [News::Gap]);
        assert_eq!(this.pump.poll_timeout(), None);
        this.now = this.now + seconds(60);
        this
    }

    fn actions(&mut self) -> Vec<Action> {
        turns().map_while(|()| self.pump.poll_action(self.now)).collect()
    }

    /// Waits for its next deadline, and gives how long that took and what followed.
    fn next(&mut self) -> (Duration, Vec<Action>) {
        let pause = self.pump.poll_timeout().unwrap().since(self.now);
        self.now = self.now + pause;
        self.pump.handle_timeout(self.now);
        (pause, self.actions())
    }

    fn told(&mut self) -> Vec<News> {
        let news = |action| match action {
            Action::Tell(_, news) => news,
            other => panic!("{other:?}"),
        };
        self.actions().into_iter().map(news).collect()
    }

    fn hear(&mut self, message: &[u8]) -> Vec<News> {
        self.pump.handle_message(self.now, message).unwrap();
        self.told()
    }

    /// Publishes all that waits, on a bus that works.
    fn publish(&mut self) -> Vec<(String, Vec<u8>)> {
        let one = |()| {
            let [Action::Publish(topic, message)] = &self.actions()[..] else { return None };
            self.pump.handle_published(self.now, true);
            Some((topic.clone(), message.clone()))
        };
        turns().map_while(one).collect()
    }
}

/// What a listener learns from these messages.
fn heard(messages: &[(String, Vec<u8>)]) -> Vec<News> {
    let mut listener = Replica::listening(9);
    messages.iter().flat_map(|(_, message)| listener.hear(message)).collect()
}

#[test]
fn first_format_is_written_and_read() {
    let mut sender = Replica::listening(2);
    format_1().iter().for_each(|news| sender.pump.send(None, news));
    assert_eq!(sender.publish(), [("all".into(), FORMAT_1.into())]);
    assert_eq!(Replica::listening(1).hear(FORMAT_1.as_bytes()), format_1());
}

#[test]
fn replica_hears_no_echo_of_its_own_changes() {
    let heard = Replica::listening(2).hear(FORMAT_1.as_bytes());
    assert_eq!(heard, [News::Note("n".into(), b"1\n2".into())]);
}

#[test]
fn later_kinds_and_members_are_skipped() {
    let later = "{\"kind\":\"new\",\"size\":2}\n\n\n{\"more\":1,\"kind\":\"tools\"";
    let message = FORMAT_1.replace("{\"kind\":\"tools\"", later);
    assert_eq!(Replica::listening(1).hear(message.as_bytes()), format_1());
}

#[test]
fn message_that_cannot_be_read_is_named_and_counts_as_a_gap() {
    for (from, to, cause) in [
        ("\"format\":1", "\"format\":2", "format 2"),
        ("\"size\":3", "\"size\":18446744073709551615", "damaged"),
        ("\"uri\"", "\"url\"", "damaged"),
        ("{\"kind\":\"gap\"}\n", "{", "damaged"),
        (FORMAT_1, "", "damaged"),
    ] {
        let mut it = Replica::listening(1);
        let error = it.pump.handle_message(it.now, FORMAT_1.replace(from, to).as_bytes());
        assert!(error.unwrap_err().contains(cause));
        assert_eq!(it.told(), [News::Gap]);
    }
}

#[test]
fn gaps_in_a_row_are_told_once_a_second() {
    let mut it = Replica::listening(1);
    (0..100).for_each(|_| drop(it.pump.handle_message(it.now, b"noise")));
    assert_eq!(it.told(), [News::Gap]);
    assert_eq!(it.next(), (seconds(1), vec![Action::Tell(id(1), News::Gap)]));
    assert_eq!(it.pump.poll_timeout(), None);
}

#[test]
fn lost_listener_is_replaced_after_growing_pauses_and_then_tells_of_a_gap() {
    let mut it = Replica::listening(1);
    let pauses = [(); 12].map(|()| {
        it.pump.handle_deaf(it.now);
        let (pause, actions) = it.next();
        assert!(matches!(actions[..], [Action::Listen(_)]));
        pause
    });
    assert!((millis(50)..=millis(100)).contains(&pauses[0]), "{pauses:?}");
    assert!((seconds(1)..=seconds(2)).contains(&pauses[11]), "{pauses:?}");
    assert_eq!(it.next(), (seconds(5), vec![Action::AbandonListen]));
    it.next();
    it.pump.handle_listening(it.now);
    assert_eq!(it.told(), [News::Gap]);
}

#[test]
fn change_waits_once_and_notes_keep_their_order_and_their_topics() {
    let (mut it, note) = (Replica::listening(2), News::Note("n".into(), Vec::new()));
    for _ in 0..2 {
        it.pump.send(None, &change(Change::Tools));
        it.pump.send(Some(id(1)), &note);
    }
    let messages = it.publish();
    assert_eq!(heard(&messages), [change(Change::Tools), note.clone(), note]);
    assert_eq!(messages[1].0, format!("replica.{}", id(1)));

    // One that is on its way may be read before the second happened.
    it.pump.send(None, &change(Change::Tools));
    assert_eq!(it.actions().len(), 1);
    it.pump.send(None, &change(Change::Tools));
    let mark = it.pump.mark();
    it.pump.handle_published(it.now, true);
    assert!(!it.pump.has_flushed(mark));
    assert_eq!(heard(&it.publish()), [change(Change::Tools)]);
    assert!(it.pump.has_flushed(mark));
}

#[test]
fn news_that_was_not_published_is_made_up_for_by_a_gap() {
    let mut it = Replica::listening(2);
    it.pump.send(None, &change(Change::Tools));
    it.actions();
    it.pump.send(None, &change(Change::Prompts));
    assert_eq!(it.next(), (seconds(5), vec![Action::AbandonPublish]));
    assert!(it.pump.has_flushed(it.pump.mark()));
    it.pump.handle_timeout(it.pump.poll_timeout().unwrap());
    assert_eq!(heard(&it.publish()), [News::Gap, change(Change::Prompts)]);

    it.pump.send(None, &change(Change::Tools));
    it.actions();
    it.pump.restart(1);
    assert_eq!(heard(&it.publish()), [News::Gap]);
}

#[test]
fn nothing_grows_stale_while_the_bus_is_away() {
    let mut it = Replica::listening(2);
    it.pump.send(None, &change(Change::Tools));
    it.actions();
    for _ in 0..3 {
        it.pump.send(None, &News::Note("n".into(), Vec::new()));
        it.pump.handle_published(it.now, false);
        assert_eq!(it.next().1.len(), 1);
    }
    it.pump.handle_published(it.now, true);
    assert_eq!((it.publish(), it.pump.poll_timeout()), (Vec::new(), None));
}

#[test]
fn one_large_note_for_a_replica_leaves_room_for_a_change() {
    let mut it = Replica::listening(2);
    it.pump.send(Some(id(3)), &News::Note("n".into(), vec![0; 16 << 20]));
    it.pump.send(None, &change(Change::Tools));
    assert_eq!(heard(&it.publish()[1..]), [change(Change::Tools)]);
}

#[test]
fn flood_is_cut_short_and_made_up_for_by_a_gap() {
    let mut it = Replica::listening(2);
    (0..20).for_each(|_| it.pump.send(None, &News::Note("n".into(), vec![0; 1 << 20])));
    let heard = heard(&it.publish());
    assert_eq!((&heard[0], heard.len()), (&News::Gap, 17));
}
