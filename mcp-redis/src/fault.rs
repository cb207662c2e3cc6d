//! Why an operation failed, in words that a client may be shown.

use std::{fmt, time::Duration};

use mcp_driver::RpcError;
use redis::RedisError;

/// A failed operation. Its text has no password and no stored value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    /// There is no connection, for this reason, so nothing was sent.
    Unreachable(String),
    /// The command may or may not have been carried out.
    Unanswered(String),
    /// Redis answered with this error.
    Refused(String),
    /// The handle has no prefix, so nothing was sent.
    NoPrefix,
}

impl Fault {
    pub(crate) fn no_connection_in(timeout: Duration) -> Self {
        Self::Unreachable(format!("no connection in {timeout:?}"))
    }

    /// An error from Redis, without the arguments that it repeats for a command it does not know.
    pub(crate) fn refused(error: &RedisError, password: Option<&str>) -> Self {
        let (code, detail) = (error.code().unwrap_or("ERR"), error.detail().unwrap_or_default());
        let detail = detail.split(", with args").next().unwrap_or_default();
        Self::Refused(format!("{code} {}", redact(detail, password.unwrap_or_default())))
    }

    /// Takes `secret` out of the text. Redis names a key that it refuses, and an id is part of that.
    pub(crate) fn without(self, secret: &str) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(redact(&why, secret)),
            other => other,
        }
    }
}

/// Whether a write has reached a replica. Redis 6 wraps that error when a script meets it.
pub(crate) fn is_read_only(error: &RedisError) -> bool {
    match (error.code(), error.detail()) {
        (Some("ERR"), Some(detail)) => detail.contains(" -READONLY "),
        (code, _) => code == Some("READONLY"),
    }
}

fn redact(text: &str, secret: &str) -> String {
    if secret.is_empty() { text.into() } else { text.replace(secret, "[redacted]") }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(why) => write!(f, "cannot connect to Redis: {why}"),
            Self::Unanswered(why) => {
                write!(f, "Redis did not answer, and may have carried the command out: {why}")
            }
            Self::Refused(why) => write!(f, "Redis refused the command: {why}"),
            Self::NoPrefix => f.write_str(
                "the Redis handle needs the `prefix` that keeps this service apart from others",
            ),
        }
    }
}

impl From<Fault> for RpcError {
    fn from(fault: Fault) -> Self {
        Self::internal(fault.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(reply: &str) -> RedisError {
        let value = redis::parse_redis_value(format!("-{reply}\r\n").as_bytes()).unwrap();
        value.extract_error().unwrap_err()
    }

    #[test]
    fn a_replica_is_known_by_its_refusal_in_a_script_too() {
        assert!(is_read_only(&error("READONLY no writes")));
        assert!(is_read_only(&error("ERR Error running script: @user_script: 2: -READONLY no")));
        assert!(!is_read_only(&error("NOPERM no access to ' -READONLY '")));
    }

    #[test]
    fn a_refusal_keeps_its_cause_and_loses_its_secrets() {
        for (reply, shown) in [
            ("OOM command not allowed", "OOM command not allowed"),
            (
                "ERR unknown command 'SET', with args beginning with: 'k'",
                "ERR unknown command 'SET'",
            ),
            ("ERR hunter2 is wrong", "ERR [redacted] is wrong"),
            ("NOPERM no access to 'mcp:task:abc'", "NOPERM no access to 'mcp:task:[redacted]'"),
        ] {
            let fault = Fault::refused(&error(reply), Some("hunter2"));
            assert_eq!(fault.without("abc"), Fault::Refused(shown.into()));
        }
    }
}
