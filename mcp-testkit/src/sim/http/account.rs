//! The host's login: how it is set up, and the disk that keeps its tokens.

use std::{convert::Infallible, fmt, sync::Arc, time::Duration};

use mcp_driver::internal::Mutex;
use mcp_http::{
    Login,
    oauth::{
        self, Config, Credentials, Error, ErrorKind, Interaction, MemoryStore, RegisteredClient,
        StoreLock, TokenStore,
    },
};
use mcp_session::Time;

use super::{issuer::Issuer, network::Network, person::Person, plan::Grant, replica::LOCAL_URL};
use crate::{check::stack::HttpFact, sim::world::World, tally::reach};

pub(super) struct Account {
    pub(super) issuer: Arc<Issuer>,
    pub(super) login: Login,
    pub(super) interaction: Option<Interaction>,
    pub(super) disk: Arc<Disk>,
}

impl Account {
    pub(super) fn new(network: &Arc<Network>, grant: Grant) -> Self {
        let config = Config::new(LOCAL_URL).expect("the URL is valid");
        let interaction = match grant {
            Grant::Browser | Grant::Paste => Some(Interaction::Browser),
            Grant::Device => Some(Interaction::Device),
            Grant::ClientCredentials | Grant::Workload => None,
        };
        let config = match interaction {
            Some(interaction) => config.interactive(interaction),
            None if grant == Grant::Workload => {
                config.workload_identity(RegisteredClient::new("client"), secret)
            }
            None => config.client_credentials(RegisteredClient::new("client").secret("secret")),
        };
        let (issuer, world) = (Issuer::start(network), network.world.clone());
        let (tokens, state) = Default::default();
        let disk = Arc::new(Disk { world, account: config.account(), tokens, state });
        let mut login = Login::new(config, disk.clone()).prompt(Person::new(network, &issuer));
        if grant == Grant::Paste {
            login = login.redirect_uri("http://127.0.0.1:7000/back").expect("the URL is valid");
        }
        Self { issuer, login, interaction, disk }
    }

    /// Whether the next run of the host could refresh its token, if the issuer would let it.
    pub(super) fn is_saved(&self) -> bool {
        let saved = self.disk.load(&self.disk.account).unwrap_or_default();
        self.issuer.refresh_token().is_none_or(|valid| {
            let saved = saved.iter().filter_map(|it| mcp_proto::Json::encode(it).ok());
            saved.into_iter().any(|it| it.to_string().contains(&format!("\"{valid}\"")))
        })
    }
}

/// A secret that is not at hand at once, so that other tasks can run meanwhile.
pub(super) async fn secret() -> Result<String, Infallible> {
    futures_lite::future::yield_now().await;
    Ok("the-latest-secret".into())
}

/// A store on a disk that can be full. As with the token file, space that was set aside stays.
pub(super) struct Disk {
    world: Arc<World>,
    account: oauth::Account,
    tokens: MemoryStore,
    state: Mutex<DiskState>,
}

#[derive(Default)]
struct DiskState {
    full_until: Option<Time>,
    has_reserved: bool,
}

impl Disk {
    pub(super) fn fill(&self, span: Duration) {
        self.state.lock().full_until = Some(self.world.now() + span);
    }

    fn find_room(&self, is_reserved: bool) -> Result<(), Error> {
        if is_reserved || self.state.lock().full_until.is_none_or(|end| end <= self.world.now()) {
            return Ok(());
        }
        reach("a full disk refuses tokens");
        self.world.record(HttpFact::DiskRefuses);
        Err(Error::new(ErrorKind::Store, "the disk is full"))
    }
}

impl TokenStore for Disk {
    fn try_lock(&self, account: &oauth::Account) -> Result<Option<StoreLock>, Error> {
        self.tokens.try_lock(account)
    }

    fn load(&self, account: &oauth::Account) -> Result<Vec<Credentials>, Error> {
        self.tokens.load(account)
    }

    fn save(&self, account: &oauth::Account, credentials: &[Credentials]) -> Result<(), Error> {
        let is_reserved = std::mem::take(&mut self.state.lock().has_reserved);
        self.find_room(is_reserved)?;
        self.tokens.save(account, credentials)
    }

    fn reserve(&self, _: &oauth::Account, _: &[Credentials]) -> Result<(), Error> {
        self.find_room(false)?;
        self.state.lock().has_reserved = true;
        Ok(())
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Disk")
    }
}
