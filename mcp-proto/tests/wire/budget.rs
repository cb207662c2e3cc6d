//! What decoding pays from a memory budget, and how the budget is shared out.

use allocation_counter::measure;
use mcp_proto::{Charge, Limits, LineDecoder, MemoryBudget, Packet, Share, SseDecoder};

const MIB: usize = 1 << 20;
/// Twice the most that one buffer may have of 1 MiB, since the counting allocator copies what grows.
const GROWING: u64 = (MIB / 16 * 9 + Charge::STEP) as u64 * 2;

/// A request whose one parameter is a list of this item, of about `size` bytes.
fn request(item: &str, size: usize) -> String {
    let items = vec![item; size / (item.len() + 1)].join(",");
    format!(r#"{{"jsonrpc":"2.0","id":7,"method":"m","params":{{"a":[{items}]}}}}"#)
}

pub(crate) const SHAPES: [&str; 10] = [
    "0",
    "0.5",
    "0.123456789012345678901",
    "[]",
    "[0]",
    "[[[[0]]]]",
    r#""a""#,
    r#""\n""#,
    r#"{"a":0}"#,
    r#"{"":{"":{}}}"#,
];

#[track_caller]
fn assert_refused(packet: &Packet, words: &str) {
    let Packet::Malformed(refused) = packet else { panic!("it was decoded") };
    assert!(refused.reason().contains(words), "{}", refused.reason());
    assert!(refused.reason().ends_with("raise `memory_budget`") && refused.is_over_limit());
    assert_eq!(refused.id(), Some(&7.into()));
}

/// Takes all that one peer can get.
fn greedy(share: &Share) -> Vec<Charge> {
    let take = || Some(share.charge()).filter(|charge| charge.grow(64 << 10).is_ok());
    std::iter::from_fn(take).collect()
}

#[test]
fn a_message_of_any_shape_pays_for_the_heap_that_it_takes() {
    for shape in SHAPES {
        let (text, budget) = (request(shape, MIB / 4), MemoryBudget::default());
        let (charge, mut packet) = (budget.share().charge(), None);
        let heap = measure(|| {
            packet = Some(Packet::decode_within(text.as_bytes(), &Limits::default(), &charge));
        });
        let heap = heap.bytes_current as usize;
        for paid in [charge.bytes(), packet.unwrap().weight()] {
            assert!(
                (heap..heap * 5 / 2).contains(&(paid + Charge::STEP)),
                "{shape}: {paid} for {heap}"
            );
        }
        drop(charge);
        assert_eq!(budget.used(), 0);
    }
}

#[test]
fn a_small_message_pays_nothing_and_says_what_it_weighs() {
    let mut decoder = LineDecoder::new(Limits::default());
    decoder.pay_from(&MemoryBudget::default().share());
    for (size, is_small) in [(40, true), (4000, false), (8, true)] {
        let packet = decoder.decode(&mut (request(r#""a""#, size) + "\n").as_bytes()).unwrap();
        let charge = decoder.take_charge();
        assert_eq!((charge.bytes() == 0, charge.small_weight().is_some()), (is_small, is_small));
        assert!(charge.small_weight().unwrap_or(charge.bytes() + Charge::STEP) >= packet.weight());
    }
}

#[test]
fn the_parser_stops_early_at_a_message_that_can_never_fit() {
    for shape in SHAPES {
        let (text, limits) = (request(shape, MIB), Limits::default().within_budget(2 * MIB));
        let mut packet = None;
        let heap = measure(|| packet = Some(Packet::decode(text.as_bytes(), &limits)));
        assert_refused(&packet.unwrap(), "takes more than 1179648 bytes in memory");
        assert!(heap.bytes_max <= 2 * MIB as u64, "{shape}: {heap:?}");
    }
}

#[test]
fn a_message_that_does_not_fit_now_costs_nothing_and_fits_later() {
    let (text, budget) = (request("0", MIB / 16), MemoryBudget::new(16 * MIB));
    let (share, limits) = (budget.share(), Limits::default());
    let (held, charge) = (greedy(&share), share.charge());
    assert_refused(&Packet::decode_within(text.as_bytes(), &limits, &charge), "try again later");
    assert_eq!(charge.bytes(), 0);
    drop(held);
    assert!(matches!(Packet::decode_within(text.as_bytes(), &limits, &charge), Packet::Message(_)));
}

#[test]
fn the_largest_text_fits_the_default_budget_whatever_the_limit_on_a_message() {
    for size in [64 * MIB, 1024 * MIB] {
        let budget = MemoryBudget::new(Limits::default().max_message_size(size).budget());
        let share = budget.share();
        // Its bytes, its value, and a reply as large.
        let charges = [(); 3].map(|()| share.charge());
        assert!(charges.iter().all(|charge| charge.grow(size + size / 2).is_ok()));
    }
}

#[test]
fn a_line_that_there_is_no_memory_for_is_skimmed_and_the_next_is_read() {
    let budget = MemoryBudget::new(MIB);
    let mut decoder = LineDecoder::new(Limits::default());
    decoder.pay_from(&budget.share());
    let text =
        format!("{}\n{}\n", request(&format!("\"{}\"", "x".repeat(999)), 4 * MIB), request("0", 9));
    let mut packets = Vec::new();
    let heap = measure(|| {
        for mut piece in text.as_bytes().chunks(8192) {
            packets.extend(std::iter::from_fn(|| decoder.decode(&mut piece)));
        }
    });
    assert_refused(&packets[0], "takes more than");
    assert!(matches!(packets[1..], [Packet::Message(_)]) && heap.bytes_max <= GROWING);
    assert!(budget.used() <= budget.size() / 128);
}

#[test]
fn an_event_that_there_is_no_memory_for_is_skimmed_and_the_next_is_read() {
    let budget = MemoryBudget::new(MIB);
    let mut decoder = SseDecoder::new(Limits::default());
    decoder.pay_from(&budget.share());
    let large = request(&format!("\"{}\"", "x".repeat(999)), 4 * MIB);
    let text = format!("data: {large}\n\ndata: {}\n\n", request("0", 9));
    let mut packets = Vec::new();
    let heap = measure(|| {
        for mut piece in text.as_bytes().chunks(8192) {
            let events = std::iter::from_fn(|| decoder.decode(&mut piece));
            packets.extend(events.filter_map(|event| event.into_packet()));
        }
    });
    assert_refused(&packets[0], "takes more than");
    assert!(matches!(packets[1..], [Packet::Message(_)]) && heap.bytes_max <= GROWING);
    assert_eq!(budget.used(), 0);
}

#[test]
fn a_peer_alone_gets_most_of_the_budget_and_a_hundred_leave_room_for_a_modest_one() {
    let budget = MemoryBudget::default();
    let mut held = vec![greedy(&budget.share())];
    assert_eq!(budget.used(), budget.size() / 16 * 11);
    held.extend((0..100).map(|_| greedy(&budget.share())));
    assert!(budget.used() < budget.size() && held.iter().all(|it| !it.is_empty()));
    assert_eq!(budget.share().charge().grow(100 << 10), Ok(()));

    // No number of peers can pass the whole.
    held.extend((0..1000).map(|_| greedy(&budget.share())));
    assert_eq!(budget.used(), budget.size());
    drop(held);
    assert_eq!(budget.used(), 0);
}

#[test]
fn what_is_kept_for_later_leaves_half_of_the_budget_for_calls() {
    let budget = MemoryBudget::new(64 * MIB);
    let keep = || Some(budget.share().keep()).filter(|charge| charge.grow(64 << 10).is_ok());
    let kept: Vec<_> = std::iter::from_fn(keep).collect();
    assert_eq!((kept.len(), budget.used()), (512, 32 * MIB));
    assert_eq!(budget.share().charge().grow(16 * MIB), Ok(()));
}

#[test]
fn a_float_of_ordinary_length_takes_no_more_than_an_integer_and_keeps_its_digits() {
    for digits in 1..30 {
        let text = format!("0.{}", "7".repeat(digits));
        let number = crate::json(&text);
        assert_eq!((number.to_string(), number.weight() == 0), (text, digits <= 20));
    }
    assert_eq!(size_of::<mcp_proto::Json>(), 32);
}

#[test]
fn a_line_that_fits_is_read_in_pieces_of_any_size() {
    let text = request(&format!("\"{}\"", "x".repeat(9999)), 2 * MIB) + "\n";
    for size in [1000, 8192, 65_536, 100_000, 1_300_000] {
        let mut decoder = LineDecoder::new(Limits::default());
        decoder.pay_from(&MemoryBudget::new(8 * MIB).share());
        let packet = text.as_bytes().chunks(size).find_map(|mut piece| decoder.decode(&mut piece));
        assert!(matches!(packet, Some(Packet::Message(_))), "{size}");
    }
}
