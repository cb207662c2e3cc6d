//! The secret that signs `requestState`.

use alloc::{sync::Arc, vec::Vec};
use core::{fmt, panic::RefUnwindSafe};

/// The secret to sign with, and others whose signatures are accepted too.
type Secrets = ([u8; 32], Vec<[u8; 32]>);

/// The secret that signs `requestState`. Replicas must share it.
#[derive(Clone)]
pub struct StateKey(Source);

#[derive(Clone)]
enum Source {
    Fixed([u8; 32]),
    Changing(Arc<dyn Fn() -> Secrets + Send + Sync + RefUnwindSafe>),
}

impl StateKey {
    /// A key of 32 random bytes.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(Source::Fixed(bytes))
    }

    /// A key that replicas agree on while they run. At each use, `secrets` gives the secret to sign
    /// with, and others whose signatures are accepted too. It must not block.
    #[doc(hidden)]
    pub fn changing(secrets: impl Fn() -> Secrets + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self(Source::Changing(Arc::new(secrets)))
    }

    pub(super) fn secrets(&self) -> Secrets {
        match &self.0 {
            Source::Fixed(secret) => (*secret, Vec::new()),
            Source::Changing(secrets) => secrets(),
        }
    }
}

impl fmt::Debug for StateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StateKey(..)")
    }
}
