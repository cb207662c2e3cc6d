//! Listings that are kept from one run of a host to the next, so that it need start no server to
//! know its tools.

mod key;
mod record;
mod store;

use std::sync::Arc;

use mcp_driver::Runtime;

use self::key::Keys;
pub use self::store::{FileListingStore, ListingStore};
use crate::config::ServerConfig;
use crate::launch::Hooks;
use crate::machine::SavedListing;

/// A provider's store, with what its keys and records need from outside.
pub(crate) struct SavedListings {
    store: Arc<dyn ListingStore>,
    runtime: Arc<dyn Runtime>,
    accounts: key::Accounts,
}

impl SavedListings {
    pub(crate) fn new(
        store: Arc<dyn ListingStore>,
        runtime: Arc<dyn Runtime>,
        hooks: &Hooks,
    ) -> Self {
        Self { store, runtime, accounts: key::Accounts::new(hooks) }
    }

    /// Gives the newest listing that this server may use under its present account.
    pub(crate) fn load(&self, name: &str, config: &ServerConfig) -> Option<SavedListing> {
        let now = self.runtime.unix_time();
        let records = self.accounts.keys(name, config)?.into_all().filter_map(|key| {
            let loaded = self.store.load(&key);
            let bytes =
                loaded.inspect_err(|error| tracing::debug!(name, %error, "no saved listing"));
            record::decode(&bytes.ok()??, &key, now)
        });
        records.max_by_key(|(saved_at, _)| *saved_at).map(|(_, listing)| listing)
    }

    /// Gives what saves the listings of one client, unless this server's are not saved.
    pub(crate) fn saver(self: &Arc<Self>, name: &str, config: &Arc<ServerConfig>) -> Option<Saver> {
        let keys = self.accounts.keys(name, config)?;
        Some(Saver { all: self.clone(), config: config.clone(), keys })
    }
}

/// It keeps its keys, so that a later login as someone else does not get this client's listings.
pub(crate) struct Saver {
    all: Arc<SavedListings>,
    config: Arc<ServerConfig>,
    keys: Keys,
}

impl Saver {
    /// A failure costs only the next start some time, so it is logged and no more.
    pub(crate) fn save(&self, listing: SavedListing) {
        let key = self.keys.for_scope(listing.is_public);
        let scrub = self.config.scrubber();
        match record::encode(listing, key, self.all.runtime.unix_time(), &scrub) {
            None => tracing::debug!("the listing holds a secret of the config, and is not saved"),
            Some(bytes) => {
                if let Err(error) = self.all.store.save(key, &bytes, record::MAX_AGE) {
                    tracing::warn!(%error, "the listing could not be saved");
                }
            }
        }
    }
}
