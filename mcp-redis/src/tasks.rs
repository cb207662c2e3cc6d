//! Tasks. Each is the string `FORMAT:REVISION:JSON`, so that Redis compares revisions without
//! reading the JSON.

use mcp_driver::{BoxFuture, Json, RpcError, TaskRecord, TaskStore, Time};
use redis::cmd;

use crate::handle::{Redis, millis};

const FORMAT: u64 = 1;
/// A peer's id may be as long as a message, and one that is longer than this is not looked up.
const MAX_ID: usize = 1024;

/// Takes the start that the stored value must have, and the new value.
const REPLACE: &str = "\
if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL')
return 1";

impl TaskStore for Redis {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        Box::pin(async move {
            let mut set = cmd("SET");
            set.arg(self.key("task", record.id())).arg(encode(&record));
            set.arg("PX").arg(millis(record.expires().since(now)));
            Ok(self.query::<()>(&set).await.map_err(|fault| fault.without(record.id()))?)
        })
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        Box::pin(async move {
            if id.len() > MAX_ID {
                return Ok(None);
            }
            let stored = self.query::<Option<Vec<u8>>>(cmd("GET").arg(self.key("task", id))).await;
            stored.map_err(|fault| fault.without(id))?.as_deref().map(decode).transpose()
        })
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        Box::pin(async move {
            let mut eval = cmd("EVAL");
            eval.arg(REPLACE).arg(1).arg(self.key("task", record.id()));
            eval.arg(head(expected)).arg(encode(&record));
            Ok(self.query::<bool>(&eval).await.map_err(|fault| fault.without(record.id()))?)
        })
    }

    fn size_limit(&self) -> usize {
        self.max_task_size
    }
}

fn head(revision: u64) -> String {
    format!("{FORMAT}:{revision}:")
}

fn encode(record: &TaskRecord) -> String {
    format!("{}{}", head(record.revision()), record.to_json())
}

fn decode(stored: &[u8]) -> Result<TaskRecord, RpcError> {
    let damaged = || RpcError::internal("the task in Redis is damaged");
    let text = str::from_utf8(stored).map_err(|_| damaged())?;
    let (format, rest) = text.split_once(':').ok_or_else(damaged)?;
    let format = format.parse::<u64>().map_err(|_| damaged())?;
    if format != FORMAT {
        return Err(RpcError::internal(format!(
            "the task in Redis has format {format}, and this release reads {FORMAT}"
        )));
    }
    let (revision, json) = rest.split_once(':').ok_or_else(damaged)?;
    let unreadable =
        |error| RpcError::internal(format!("the task in Redis is unreadable: {error}"));
    let record = TaskRecord::from_json(&json.parse::<Json>().map_err(unreadable)?)?;
    // Such a record could never be replaced, and its writer would try for ever.
    (revision == record.revision().to_string()).then_some(record).ok_or_else(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A task as the first format stored it. Every later release must read it.
    const FORMAT_1: &str = r#"1:2:{"format":1,"task":{"taskId":"t","status":"cancelled","createdAt":"2026-01-01T00:00:00.000Z","lastUpdatedAt":"2026-01-01T00:00:01.000Z","ttlMs":60000},"expiresMs":1767225660000,"revision":2,"method":"tools/call","params":{"name":"a:b"},"version":"2026-07-28","principal":null,"answers":{},"rounds":1,"asked":{}}"#;

    #[test]
    fn the_first_format_opens_and_is_what_is_written() {
        let record = decode(FORMAT_1.as_bytes()).unwrap();
        assert_eq!((record.id(), record.revision()), ("t", 2));
        assert_eq!(record.request().params()["name"], "a:b");
        assert!(encode(&record).starts_with("1:2:{"));
        assert_eq!(decode(encode(&record).as_bytes()).unwrap(), record);
    }

    #[test]
    fn a_later_format_or_a_damaged_value_is_refused_by_name() {
        for (stored, why) in [
            (FORMAT_1.replacen('1', "2", 1).into_bytes(), "has format 2"),
            (FORMAT_1.replacen('2', "3", 1).into_bytes(), "damaged"),
            (FORMAT_1.as_bytes()[..40].into(), "unreadable"),
            (b"1:2:\xff".into(), "damaged"),
            (Vec::new(), "damaged"),
        ] {
            let error = decode(&stored).unwrap_err();
            assert!(error.message.contains(why), "{error}");
        }
    }
}
