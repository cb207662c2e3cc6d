//! A limit on each user's calls.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_http::Stop;
use tokio::time::Instant;

pub(crate) struct Quota {
    limit: u32,
    /// When each user's minute began, and the calls since.
    used: Mutex<HashMap<String, (Instant, u32)>>,
}

impl Quota {
    pub(crate) fn per_minute(limit: u32) -> Arc<Self> {
        Arc::new(Self { limit, used: Mutex::default() })
    }

    pub(crate) fn charge(&self, user: &str) -> Result<(), Stop> {
        let (mut used, now) = (self.used.lock().unwrap(), Instant::now());
        used.retain(|_, (since, _)| now - *since < Duration::from_secs(60));
        let (_, calls) = used.entry(user.into()).or_insert((now, 0));
        if *calls == self.limit {
            return Err(Stop::error(format!("the limit is {} calls a minute", self.limit)));
        }
        *calls += 1;
        Ok(())
    }
}
