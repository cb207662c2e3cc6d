//! Legacy sessions. Each is a string with the record's bytes, which carry their own format version.

use std::time::Duration;

use mcp_driver::{BoxFuture, RpcError, SessionStore};
use redis::cmd;

use crate::handle::{Redis, millis};

/// Takes whether a record is expected, that record, and the new one with its time to live. Without
/// the last two it removes the record. `GET` gives `false` where there is none.
const REPLACE: &str = "\
if redis.call('GET', KEYS[1]) ~= (ARGV[1] == '1' and ARGV[2]) then return 0 end
if ARGV[3] then redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4]) else redis.call('DEL', KEYS[1]) end
return 1";

impl SessionStore for Redis {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>> {
        Box::pin(async move {
            let stored =
                self.query::<Option<Vec<u8>>>(cmd("GET").arg(self.key("session", id))).await;
            Ok(stored.map_err(|fault| fault.without(id))?)
        })
    }

    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>> {
        Box::pin(async move {
            let mut eval = cmd("EVAL");
            eval.arg(REPLACE).arg(1).arg(self.key("session", id));
            eval.arg(u32::from(expected.is_some())).arg(expected.unwrap_or_default());
            if let Some(new) = new {
                eval.arg(new).arg(millis(ttl));
            }
            Ok(self.query::<bool>(&eval).await.map_err(|fault| fault.without(id))?)
        })
    }
}
