//! What stands between a session and its pipes.

use mcp_proto::{Frame, Object};
use mcp_session::{
    Backlog, Duplex, Error, ErrorKind, ExchangeId, Input, LineWriter, Time, Transmit,
};

fn open(id: u64, size: usize) -> Transmit {
    Transmit::open(ExchangeId::new(id), Frame::notification(&"m".repeat(size), Object::new()))
}

#[test]
fn frames_of_any_size_come_out_in_order_one_a_line() {
    let (mut writer, transmits, mut written) =
        (LineWriter::default(), [open(1, 5), open(2, 50_000), open(3, 5)], Vec::new());
    assert!(writer.has_room());
    transmits.iter().for_each(|transmit| writer.push(transmit));
    assert!(!writer.has_room());
    while !writer.chunk().is_empty() {
        let count = writer.chunk().len().min(7);
        written.extend(&writer.chunk()[..count]);
        writer.advance(count);
    }
    assert!(writer.has_room());
    assert_eq!(
        String::from_utf8(written).unwrap(),
        transmits.map(|it| format!("{}\n", it.frame().unwrap())).concat()
    );
}

#[test]
fn a_request_counts_as_unsent_only_if_part_of_its_json_was_never_read() {
    let line = open(1, 5).frame().unwrap().bytes().len() + 1;
    for (written, unread, unsent) in [
        (line - 2, 0, vec![1, 2]),
        (line - 1, 0, vec![2]),
        (2 * line, 0, vec![]),
        (2 * line, 2, vec![2]),
    ] {
        let mut writer = LineWriter::default();
        [1, 2].into_iter().for_each(|id| writer.push(&open(id, 5)));
        writer.advance(written);
        assert!(
            writer.abort(unread).eq(unsent.into_iter().map(ExchangeId::new)),
            "{written} {unread}"
        );
    }
}

#[test]
fn a_backlog_keeps_the_last_bytes_and_counts_the_rest() {
    let mut backlog = Backlog::new(4);
    backlog.push(b"ab");
    backlog.push("cdéxyz".as_bytes());
    assert_eq!(backlog.text(), "xyz");
    assert_eq!(backlog.take(), (5, b"\xa9xyz".to_vec()));
    assert!(backlog.is_empty());
}

#[test]
fn a_backlog_can_be_taken_in_pieces_of_which_the_first_tells_the_loss() {
    let mut backlog = Backlog::new(5);
    backlog.push(b"abcdefg");
    let pieces = [(); 3].map(|()| backlog.take_start(2));
    assert_eq!(pieces, [(2, b"cd".to_vec()), (0, b"ef".to_vec()), (0, b"g".to_vec())]);
    assert!(backlog.is_empty());
}

#[test]
fn a_backlog_that_keeps_nothing_still_has_its_loss_to_tell() {
    let (mut kept, mut lost) = (Backlog::new(4), Backlog::new(0));
    [&mut kept, &mut lost].into_iter().for_each(|backlog| backlog.push(b"abc"));
    assert!(!kept.is_empty() && !lost.is_empty());
    kept.push(b"de");
    kept.push(b"f");
    assert_eq!((kept.take(), lost.take()), ((2, b"cdef".to_vec()), (3, vec![])));
}

#[test]
fn only_a_character_that_the_limit_cut_is_left_out_of_a_backlogs_text() {
    for (bytes, text) in [(&b"\xa9a"[..], "\u{fffd}a"), (b"xx\xc3\xa9a", "éa"), (b"x1 2", "1 2")] {
        let mut backlog = Backlog::new(3);
        backlog.push(bytes);
        assert_eq!(backlog.text(), text);
    }
}

#[test]
fn small_frames_share_a_write_and_a_large_one_is_not_copied() {
    let (mut writer, large) = (LineWriter::default(), open(3, 100_000));
    let small = [open(1, 5), open(2, 2000)];
    small.iter().chain([&large]).for_each(|transmit| writer.push(transmit));
    assert_eq!(writer.chunk().iter().filter(|byte| **byte == b'\n').count(), 2);
    writer.advance(usize::MAX);
    assert_eq!(writer.chunk().as_ptr(), large.frame().unwrap().bytes().as_ptr());
    writer.advance(usize::MAX);
    assert_eq!(writer.chunk(), b"\n");
}

#[test]
fn a_writer_has_room_until_a_batch_of_bytes_is_waiting() {
    let mut writer = LineWriter::default();
    let overhead = open(1, 0).frame().unwrap().bytes().len() + 1;
    writer.push(&open(1, 16 * 1024 - overhead));
    assert!(!writer.has_room());
    writer.advance(1);
    assert!(writer.has_room());
}

#[test]
fn a_writer_remembers_only_its_latest_requests() {
    let mut writer = LineWriter::default();
    (1..=5000).for_each(|id| writer.push(&open(id, 5)));
    let unsent: Vec<_> = writer.abort(0).map(ExchangeId::number).collect();
    assert_eq!((unsent.len(), unsent.last(), writer.chunk()), (1024, Some(&5000), &[][..]));
}

#[test]
fn an_abandoned_exchange_writes_its_notice_or_nothing() {
    let (mut writer, id) = (LineWriter::default(), ExchangeId::new(1));
    writer.push(&Transmit::abandon(id, None));
    assert!(writer.chunk().is_empty());
    let notice = Frame::notification("stop", Object::new());
    writer.push(&Transmit::abandon(id, Some(notice.clone())));
    assert_eq!(writer.chunk(), format!("{notice}\n").as_bytes());
    assert_eq!(writer.abort(0).count(), 0);
}

#[test]
fn every_kind_of_transmit_is_a_line_and_only_a_request_can_be_unsent() {
    let (mut writer, id) = (LineWriter::default(), Some(ExchangeId::new(7)));
    let frame = Frame::notification("m", Object::new());
    writer.push(&Transmit::send(id, frame.clone()));
    writer.push(&Transmit::finish(id, frame.clone()));
    assert_eq!(writer.chunk(), format!("{frame}\n{frame}\n").as_bytes());
    assert_eq!(writer.abort(0).count(), 0);
}

#[test]
fn a_failed_read_ends_both_directions_and_a_failed_write_only_its_own() {
    let broken = || Error::new(ErrorKind::Disconnected, "broken");
    let (mut unreadable, mut unwritable) = (Duplex::default(), Duplex::default());
    unreadable.handle_read_error(broken(), []);
    unwritable.handle_write_error(broken(), []);
    for (mut link, may_read) in [(unreadable, false), (unwritable, true)] {
        assert_eq!((link.may_read(), link.may_write()), (may_read, false));
        assert!(matches!(link.poll_input(), Some(Input::Lost(_))));
    }
}

#[test]
fn the_end_of_input_is_told_once_and_leaves_a_link_writable_until_it_is_shut() {
    let mut link = Duplex::default();
    link.handle_eof();
    link.handle_eof();
    assert!(matches!((link.poll_input(), link.poll_input()), (Some(Input::Eof), None)));
    link.close(Time::ZERO);
    assert_eq!((link.may_read(), link.may_write(), link.is_closing()), (false, true, true));
    link.handle_shut();
    assert!(matches!(link.poll_input(), Some(Input::Closed(_))) && !link.may_write());
}
