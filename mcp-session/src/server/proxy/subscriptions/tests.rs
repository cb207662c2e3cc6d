use alloc::{format, string::ToString};
use core::ops::Range;

use proptest::prelude::*;

use super::*;

/// The machine, with a server that answers when the test says so.
struct World {
    machine: Subscriptions,
    asked: BTreeMap<u64, Vec<Uri>>,
    in_force: BTreeMap<u64, Vec<Uri>>,
    purposes: Vec<Purpose>,
}

fn uris(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("a:{number}")).collect()
}

impl World {
    fn new(server: Era, is_shared: bool) -> Self {
        let mut world = Self::not_ready(is_shared);
        world.step(|machine| machine.handle_era(server));
        world
    }

    fn not_ready(is_shared: bool) -> Self {
        let (asked, in_force, purposes) = Default::default();
        Self { machine: Subscriptions::new(is_shared), asked, in_force, purposes }
    }

    fn step(&mut self, input: impl FnOnce(&mut Subscriptions) -> Vec<Action>) {
        let mut closed = Vec::new();
        for action in input(&mut self.machine) {
            match action {
                Action::Open { id, uris, purpose } => {
                    assert!((1..=self.machine.limits.uris_in_one).contains(&uris.len()));
                    self.asked.insert(id, uris);
                    self.purposes.push(purpose);
                }
                Action::Close(id) => closed.push(id),
            }
        }
        assert!(self.asked.len() + self.in_force.len() <= self.machine.limits.subscriptions + 1);
        closed.into_iter().for_each(|id| self.end(id));
    }

    fn want(&mut self, peer: Peer, added: &[String], removed: &[String]) {
        self.step(|machine| machine.handle_wants(peer, added, removed));
    }

    fn grant(&mut self, id: u64) {
        self.in_force.extend(self.asked.remove_entry(&id));
        self.step(|machine| machine.handle_in_force(id));
    }

    fn end(&mut self, id: u64) {
        self.asked.remove(&id).or_else(|| self.in_force.remove(&id));
        self.step(|machine| machine.handle_ended(id));
    }

    fn grant_all(&mut self) {
        while let Some(id) = self.asked.keys().next().copied() {
            self.grant(id);
        }
    }

    fn heard(&self) -> BTreeSet<String> {
        self.in_force.values().flatten().map(ToString::to_string).collect()
    }
}

#[test]
fn a_modern_server_gets_few_subscriptions_for_many_uris_however_they_come() {
    let mut world = World::new(Era::Modern, true);
    (0..9).for_each(|peer| world.want(peer, &uris(peer * 1024..(peer + 1) * 1024), &[]));
    uris(9216..10_240).chunks(1).zip(9..).for_each(|(uri, peer)| world.want(peer, uri, &[]));
    world.grant_all();
    assert_eq!((world.heard().len(), world.in_force.len()), (10_240, 10));
}

#[test]
fn greedy_clients_leave_room_at_a_legacy_server_and_get_the_rest_when_there_is_more() {
    let mut world = World::new(Era::Legacy, true);
    (0..10).for_each(|peer| world.want(peer, &uris(peer * 1024..(peer + 1) * 1024), &[]));
    world.want(10, &["modest".into()], &[]);
    world.grant_all();
    assert!(world.heard().contains("modest") && world.heard().len() < 1024);
    assert_eq!([0, 1].map(|peer| world.machine.waiting(peer)), [384, 896]);

    world.want(0, &[], &uris(0..1024));
    assert!(world.machine.waiting(1) < 896 && world.purposes.ends_with(&[Purpose::Late]));
}

#[test]
fn an_only_client_gets_all_that_a_legacy_server_allows() {
    let mut world = World::new(Era::Legacy, false);
    world.want(0, &uris(0..1025), &[]);
    assert_eq!((world.asked.len(), world.machine.waiting(0)), (1024, 1));
}

#[test]
fn what_is_wanted_before_the_server_is_ready_is_asked_for_then_and_may_have_changed() {
    let mut world = World::not_ready(false);
    world.want(0, &uris(0..2000), &[]);
    assert!(world.asked.is_empty() && !world.machine.is_short(0));
    world.step(|machine| machine.handle_era(Era::Modern));
    world.grant_all();
    assert_eq!(world.purposes, [Purpose::Late; 2]);
    assert_eq!((world.heard().len(), world.in_force.len()), (2000, 2));
}

#[test]
fn subscriptions_that_get_no_answer_do_not_take_every_place() {
    let mut world = World::new(Era::Modern, true);
    for (number, uri) in uris(0..10_240).chunks(1).enumerate() {
        world.want(number / 1024, uri, &[]);
    }
    world.want(10, &["modest".into()], &[]);
    assert_eq!(world.purposes.last(), Some(&Purpose::New(10)));
}

#[test]
fn a_refusal_is_final_only_for_the_client_that_asked() {
    let mut world = World::new(Era::Modern, true);
    world.want(0, &["bad".into(), "good".into(), "x".repeat(MAX_URI_LENGTH + 1)], &[]);
    world.want(1, &["good".into()], &[]);
    assert_eq!(world.asked[&1].len(), 2);
    world.end(1);
    world.grant_all();
    assert_eq!(world.heard(), ["good".into()].into());
}

#[test]
fn a_replacement_that_is_refused_leaves_the_old_in_force_and_is_not_repeated_at_once() {
    let mut world = World::new(Era::Modern, true);
    world.want(0, &uris(0..2), &[]);
    world.grant_all();
    world.want(0, &[], &uris(0..1));
    world.end(2);
    assert_eq!((world.asked.len(), world.heard().len()), (0, 2));
}

proptest! {
    #[test]
    fn what_is_heard_stays_heard_while_it_is_wanted_and_nothing_else_is_in_the_end(
        is_modern: bool,
        steps in prop::collection::vec((0..7, 0..3usize, 0..24usize, 1..4usize), 0..120),
    ) {
        let mut world = World::new(if is_modern { Era::Modern } else { Era::Legacy }, true);
        // Two connections of each of three peers.
        let mut connections: [BTreeSet<String>; 6] = Default::default();
        let all = |them: &[BTreeSet<String>]| them.iter().flatten().cloned().collect::<BTreeSet<_>>();
        for (kind, peer, at, count) in steps {
            let (heard, wanted) = (world.heard(), all(&connections));
            let (own, mut some) = (&mut connections[peer * 2 + at % 2], uris(at..at + count));
            let pick = |from: &BTreeMap<u64, _>| from.keys().nth(at % from.len().max(1)).copied();
            let is_steady = |uri: &String| {
                let followed = world.machine.followed.get(&**uri);
                followed.is_some_and(|it| world.in_force.contains_key(&it.subscription))
            };
            let steady: Vec<_> = (&heard & &wanted).into_iter().filter(is_steady).collect();
            match kind {
                0 | 1 => {
                    some.retain(|uri| own.insert(uri.clone()));
                    world.want(peer, &some, &[]);
                }
                2 => {
                    some.retain(|uri| own.remove(uri));
                    world.want(peer, &[], &some);
                }
                3 => pick(&world.in_force).into_iter().for_each(|id| world.end(id)),
                _ => pick(&world.asked).into_iter().for_each(|id| world.grant(id)),
            }
            let (heard, wanted) = (world.heard(), all(&connections));
            let stays = |uri| heard.contains(uri) || !wanted.contains(uri);
            prop_assert!(kind == 3 || steady.iter().all(stays));
        }
        world.grant_all();
        prop_assert_eq!(world.heard(), all(&connections));

        for (number, own) in connections.into_iter().enumerate() {
            world.want(number / 2, &[], &Vec::from_iter(own));
        }
        world.grant_all();
        let Subscriptions { peers, line, followed, all, .. } = &world.machine;
        prop_assert_eq!(peers.len() + line.len() + followed.len() + all.len(), 0);
    }
}
