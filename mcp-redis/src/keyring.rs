//! The state keys that replicas agree on.
//!
//! Redis holds a sorted set of keys, each scored with the time at which it was made. Every replica
//! signs with the oldest and accepts them all. A replica that starts adds a key only to an empty set,
//! and one that runs keeps putting its own back. So if Redis loses the set and a new replica is the
//! first to return, there are two keys only until the old one is back, and what either has signed
//! stays good.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use redis::{Cmd, cmd};

const FORMAT: &str = "1:";

/// Takes a key, its score, whether it is in use already, and the time in ms. A key that no
/// longer signs goes a day after it was made, and the set a week after the last replica. The expiry
/// is written each time, which also shows when the server has stopped being the primary.
const EXCHANGE: &str = "\
local set = KEYS[1]
if ARGV[3] == '1' and not redis.call('ZSCORE', set, ARGV[1]) or redis.call('EXISTS', set) == 0 then
  redis.call('ZADD', set, ARGV[2], ARGV[1])
end
redis.call('EXPIRE', set, 604800)
local all, kept = redis.call('ZRANGE', set, 0, -1, 'WITHSCORES'), {}
for i = 1, #all, 2 do
  if i == 1 or #kept < 8 and tonumber(all[i + 1]) > ARGV[4] - 86400000 then
    kept[#kept + 1] = {all[i], all[i + 1]}
  else
    redis.call('ZREM', set, all[i])
  end
end
return kept";

/// What Redis holds, oldest first: each key as it is stored, and its score.
pub(crate) type Stored = Vec<(String, String)>;

/// One replica's view of the keys.
pub(crate) struct Keyring {
    signing: [u8; 32],
    /// The score that Redis has had for `signing`. There is none while that is only a proposal.
    score: Option<String>,
    others: Vec<[u8; 32]>,
}

impl Keyring {
    /// A keyring that proposes `secret`, in case there is no key yet.
    pub(crate) fn proposing(secret: [u8; 32]) -> Self {
        Self { signing: secret, score: None, others: Vec::new() }
    }

    /// The command that offers our key to the set named `key`, and whose reply is [`Stored`].
    pub(crate) fn offer(&self, key: &str, unix_millis: u128) -> Cmd {
        let mut eval = cmd("EVAL");
        eval.arg(EXCHANGE).arg(1).arg(key).arg(encode(&self.signing));
        eval.arg(self.score.clone().unwrap_or_else(|| unix_millis.to_string()));
        eval.arg(u32::from(self.score.is_some())).arg(unix_millis.to_string());
        eval
    }

    /// Takes the keys that Redis holds. If the one to sign with cannot be read, nothing changes.
    pub(crate) fn learn(&mut self, stored: Stored) -> Result<(), &'static str> {
        let mut keys = stored.into_iter().map(|(key, score)| Some((decode(&key)?, score)));
        let unreadable = "the state key in Redis is damaged, or has the format of a later release";
        let (signing, score) = keys.next().flatten().ok_or(unreadable)?;
        let others = keys.flatten().map(|(secret, _)| secret).collect();
        *self = Self { signing, score: Some(score), others };
        Ok(())
    }

    /// The secret to sign with, and the others to accept.
    pub(crate) fn secrets(&self) -> ([u8; 32], Vec<[u8; 32]>) {
        (self.signing, self.others.clone())
    }
}

fn encode(secret: &[u8; 32]) -> String {
    format!("{FORMAT}{}", BASE64.encode(secret))
}

fn decode(stored: &str) -> Option<[u8; 32]> {
    BASE64.decode(stored.strip_prefix(FORMAT)?).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A key as the first format stored it. Every later release must read it.
    const FORMAT_1: &str = "1:BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwc";

    fn stored(keys: &[&str]) -> Stored {
        keys.iter().map(|key| (String::from(*key), "5".into())).collect()
    }

    #[test]
    fn the_oldest_key_signs_and_the_others_that_can_be_read_are_accepted() {
        let mut keyring = Keyring::proposing([1; 32]);
        keyring.learn(stored(&[FORMAT_1, "2:later", &encode(&[2; 32])])).unwrap();
        assert_eq!(keyring.secrets(), ([7; 32], vec![[2; 32]]));
        assert_eq!(encode(&[7; 32]), FORMAT_1);
    }

    #[test]
    fn an_oldest_key_that_cannot_be_read_changes_nothing() {
        let mut keyring = Keyring::proposing([1; 32]);
        for keys in [&[][..], &["2:later", FORMAT_1], &["1:BwcH"]] {
            assert!(keyring.learn(stored(keys)).is_err());
            assert_eq!(keyring.secrets(), ([1; 32], Vec::new()));
        }
    }
}
