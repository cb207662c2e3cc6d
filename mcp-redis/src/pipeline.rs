//! Commands and replies on one socket.
//!
//! The `redis` crate encodes and parses them. Its own async connection is not used, because on smol
//! that needs `smol-timeout`, whose licence is not permissive.

use std::{collections::VecDeque, io};

use async_channel::{Receiver, Sender};
use futures_lite::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future};
use mcp_driver::{Clock, Printable, Time, internal::Mutex};
use redis::{PushKind, Value};

/// About how many bytes are read or written at a time.
const CHUNK: usize = 64 << 10;

/// What the reason begins with when a server has ended a connection in its own words.
pub(crate) const REFUSED: &str = "Redis said: ";

/// An encoded command, and where its reply goes.
pub(crate) type Request = (Vec<u8>, Sender<Value>);

/// Since when a reply has been due and nothing has come, whether or not its caller still waits.
pub(crate) type Silence = Mutex<Option<Time>>;

/// Writes requests and hands out their replies and the channels' messages, until either side ends.
pub(crate) async fn carry(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    requests: Receiver<Request>,
    (clock, silence): (&Clock, &Silence),
    mut on_message: impl FnMut(Vec<u8>),
) -> io::Result<()> {
    let (mut reader, mut writer) = futures_lite::io::split(socket);
    let unanswered = Mutex::new(VecDeque::<Sender<Value>>::new());
    let writing = async {
        while let Ok(first) = requests.recv().await {
            let (mut batch, mut next) = (Vec::new(), Some(first));
            while let Some((command, reply)) = next {
                // A command whose caller has given up is not sent late.
                if !reply.is_closed() {
                    batch.extend_from_slice(&command);
                    unanswered.lock().push_back(reply);
                    silence.lock().get_or_insert_with(|| clock.now());
                }
                next = if batch.len() < CHUNK { requests.try_recv().ok() } else { None };
            }
            writer.write_all(&batch).await?;
            writer.flush().await?;
        }
        io::Result::Ok(())
    };
    let reading = async {
        let (mut chunk, mut unread) = (vec![0; CHUNK], Vec::new());
        loop {
            let count = reader.read(&mut chunk).await?;
            if count == 0 {
                return io::Result::Ok(());
            }
            unread.extend_from_slice(&chunk[..count]);
            for value in take_values(&mut unread)? {
                match value {
                    Value::Push { kind: PushKind::Message, mut data } => {
                        let Some(Value::BulkString(message)) = data.pop() else {
                            return Err(not_redis());
                        };
                        on_message(message);
                    }
                    Value::Push { kind, .. } if kind != PushKind::Subscribe => {}
                    reply => {
                        let Some(caller) = unanswered.lock().pop_front() else {
                            return Err(unasked(reply));
                        };
                        let _ = caller.try_send(reply);
                    }
                }
            }
            let is_due = !unanswered.lock().is_empty();
            *silence.lock() = is_due.then(|| clock.now());
            // A flood must not hold up the writing, or the rest of the thread.
            if count == CHUNK {
                future::yield_now().await;
            }
        }
    };
    future::or(writing, reading).await
}

/// Takes the whole values off the front of `unread`.
fn take_values(unread: &mut Vec<u8>) -> io::Result<Vec<Value>> {
    let (mut values, mut start) = (Vec::new(), 0);
    while let Some(length) = value_length(&unread[start..])? {
        values.push(redis::parse_redis_value(&unread[start..][..length]).map_err(|_| not_redis())?);
        start += length;
    }
    if start > 0 {
        *unread = unread[start..].to_vec();
    }
    Ok(values)
}

/// The length of the first RESP3 value, if all of it is there. Strings are skipped and not read.
fn value_length(bytes: &[u8]) -> io::Result<Option<usize>> {
    let (mut end, mut wanted) = (0_usize, 1_u64);
    while wanted > 0 {
        let rest = bytes.get(end..).unwrap_or_default();
        let Some(line) = rest.iter().position(|byte| *byte == b'\n').map(|at| &rest[..=at]) else {
            return if rest.len() > CHUNK { Err(not_redis()) } else { Ok(None) };
        };
        let count = || {
            let digits = str::from_utf8(line[1..].trim_ascii_end()).ok();
            digits.and_then(|digits| digits.parse::<u32>().ok()).ok_or_else(not_redis)
        };
        (end, wanted) = (end + line.len(), wanted - 1);
        match line[0] {
            b'+' | b'-' | b':' | b'_' | b'#' | b',' | b'(' => {}
            b'$' | b'!' | b'=' => end = (end + 2).saturating_add(count()? as usize),
            b'*' | b'~' | b'>' => wanted += u64::from(count()?),
            b'%' => wanted += 2 * u64::from(count()?),
            _ => return Err(not_redis()),
        }
    }
    Ok((end <= bytes.len()).then_some(end))
}

/// A server that has too many clients says so before it is asked anything.
fn unasked(reply: Value) -> io::Error {
    let said = |error| io::Error::other(Printable::line(&format!("{REFUSED}{error}")).to_string());
    reply.extract_error().map_or_else(said, |_| not_redis())
}

fn not_redis() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the server does not speak RESP3")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_whole_however_their_bytes_arrive() {
        let sent: [&[u8]; 5] = [
            b"+OK\r\n",
            b"$4\r\n\r\n*9\r\n",
            b"%2\r\n+a\r\n*0\r\n$0\r\n\r\n*2\r\n:1\r\n_\r\n",
            b">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\n\n\r\n",
            b"-ERR no\r\n",
        ];
        let expected = sent.map(|value| redis::parse_redis_value(value).unwrap());
        for size in 1..100 {
            let (mut unread, mut values) = (Vec::new(), Vec::new());
            for chunk in sent.concat().chunks(size) {
                unread.extend_from_slice(chunk);
                values.extend(take_values(&mut unread).unwrap());
            }
            assert_eq!((&values[..], unread.len()), (&expected[..], 0));
        }
    }

    #[test]
    fn an_error_that_nobody_asked_for_is_quoted() {
        let sent = &mut b"-ERR max number of clients reached\r\n".to_vec();
        let error = unasked(take_values(sent).unwrap().remove(0)).to_string();
        assert!(error.starts_with(REFUSED) && error.contains("max number of clients"), "{error}");
    }

    #[test]
    fn a_line_without_end_is_refused() {
        assert!(take_values(&mut vec![b'+'; CHUNK + 1]).is_err());
    }

    #[test]
    fn another_protocol_is_refused() {
        for sent in ["HTTP/1.1 400 Bad Request\r\n", "\n", "$x\r\n", "*-2\r\n", ":x\r\n"] {
            assert!(take_values(&mut sent.as_bytes().to_vec()).is_err(), "{sent}");
        }
    }
}
