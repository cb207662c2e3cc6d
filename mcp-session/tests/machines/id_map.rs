//! The map that holds the calls, against a B-tree.

use std::collections::BTreeMap;

use allocation_counter::measure;
use mcp_session::{ExchangeId, IdMap};

#[test]
fn it_does_what_a_b_tree_does_in_any_order() {
    let (mut map, mut model, mut state) = (IdMap::default(), BTreeMap::new(), 1u64);
    for step in 0..20_000 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        // The keys drift upwards, and the map fills and drains by turns.
        let key =
            ExchangeId::new(step / 8 + (state >> 33) % [3, 40, 400][step as usize / 1000 % 3]);
        match (state >> 60, step / 500 % 2) {
            (0..12, 0) | (0..2, _) => {
                map.insert(key, step);
                model.insert(key, step);
            }
            (2..9, _) => {
                let oldest = model.keys().nth(1).copied().unwrap_or(key);
                assert_eq!(map.remove(&oldest), model.remove(&oldest));
            }
            _ => assert_eq!(map.remove(&key), model.remove(&key)),
        }
        assert_eq!((map.get(&key), map.len()), (model.get(&key), model.len()));
        assert_eq!(map.first(), model.keys().next().copied());
        if step % 100 == 0 {
            assert_eq!(map.select(|_| true), Vec::from_iter(model.keys().copied()));
        }
    }
}

#[test]
fn a_long_call_keeps_no_room_for_those_that_came_and_went() {
    let mut map = IdMap::default();
    let heap = measure(|| {
        (0..10_000).for_each(|id| map.insert(ExchangeId::new(id), id));
        (1..9_999).for_each(|id| assert_eq!(map.remove(&ExchangeId::new(id)), Some(id)));
        for id in 10_000..20_000 {
            map.insert(ExchangeId::new(id), id);
            assert_eq!(map.remove(&ExchangeId::new(id - 1)), Some(id - 1));
        }
    });
    assert!(map.len() == 2 && heap.bytes_current <= 4096, "{heap:?}");
}
