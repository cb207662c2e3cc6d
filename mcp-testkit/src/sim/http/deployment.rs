//! The host's connector, and what each fault does over HTTP.

use std::sync::Arc;

use mcp_driver::Connector;
use mcp_http::{Endpoint, HttpConnector, Proxy};

use super::{
    account::{Account, secret},
    greed,
    network::{Network, PROXY_PORT},
    plan::Route,
    replica::{LOCAL_URL, REMOTE_URL, Replicas},
    stranger,
};
use crate::{
    check::stack::{DIAL_TIMEOUT, HttpFact},
    sim::{deployment::Deployment, scenario::Fault, world::World},
};

pub(in crate::sim) struct Http {
    network: Arc<Network>,
    replicas: Arc<Replicas>,
    account: Option<Account>,
}

impl Http {
    pub(in crate::sim) fn new(world: &Arc<World>) -> Self {
        world.record(HttpFact::Starts);
        let network = Network::new(world);
        let account = network.plan.grant.map(|grant| Account::new(&network, grant));
        let replicas = Replicas::new(&network, account.as_ref().map(|it| it.issuer.clone()));
        let this = Self { network, replicas, account };
        if let Some(interaction) = this.account.as_ref().and_then(|it| it.interaction)
            && this.network.plan.logs_in_first
        {
            this.beside_client(this.http_connector().login(interaction));
        }
        this
    }

    fn http_connector(&self) -> HttpConnector {
        let url = if self.account.is_some() { LOCAL_URL } else { REMOTE_URL };
        let endpoint = Endpoint::new(url).expect("the URL is valid");
        let mut connector = HttpConnector::with_system(endpoint, Arc::new(self.network.host()))
            .dial_timeout(DIAL_TIMEOUT);
        if self.network.plan.route == Route::Proxy {
            let proxy = Proxy::at(&format!("http://user:password@127.0.0.1:{PROXY_PORT}"));
            connector = connector.proxy(proxy.expect("the URL is valid"));
        }
        if self.network.plan.rotates_header {
            connector = connector.header_from("X-Key", secret).expect("the name is valid");
        }
        self.account.iter().fold(connector, |connector, it| connector.oauth(it.login.clone()))
    }

    /// Logs in or out through a connector of its own, as another command of the same user would.
    fn beside_client(&self, work: impl Future + Send + 'static) {
        let world = self.network.world.clone();
        world.record(HttpFact::ChangesLogin(true));
        self.network.world.host.start(Box::pin(async move {
            work.await;
            world.record(HttpFact::ChangesLogin(false));
        }));
    }
}

impl Deployment for Http {
    fn connector(&self) -> Box<dyn Connector> {
        Box::new(self.http_connector())
    }

    fn inject(&self, fault: Fault) {
        let (network, world) = (&self.network, &self.network.world);
        match (fault, &self.account) {
            (Fault::Exit(_), _) => {
                world.record(HttpFact::Cut);
                self.replicas.end(fault);
            }
            (Fault::Announce, _) => self.replicas.current().iter().for_each(|it| it.inject(fault)),
            (Fault::Shutdown, _) => self.replicas.end(fault),
            (Fault::FailSpawn, _) => self.replicas.fail_next_spawn(true),
            (Fault::Cut, _) => {
                world.record(HttpFact::Cut);
                network.lines().iter().for_each(|line| line.reset());
            }
            (Fault::Stall(span), _) => {
                world.record(HttpFact::Outage(span));
                let (lines, pause) = (network.lines(), network.outside.sleep(span));
                lines.iter().for_each(|line| line.stall(true));
                let lines: Vec<_> = lines.iter().map(Arc::downgrade).collect();
                network.outside.start(Box::pin(async move {
                    pause.await;
                    lines.iter().filter_map(|it| it.upgrade()).for_each(|line| line.stall(false));
                }));
            }
            (Fault::SlowConnect(span), _) => network.slow_next_connect(Some(span)),
            (Fault::FailAccept, _) => network.fail_next_accept(true),
            (Fault::Stranger(choice), _) => {
                self.replicas
                    .endpoint()
                    .into_iter()
                    .for_each(|it| stranger::visit(network, it, choice));
            }
            (Fault::Greed(choice), _) => {
                self.replicas
                    .current()
                    .into_iter()
                    .for_each(|it| greed::visit(network, &it, choice));
            }
            (Fault::RevokeToken, Some(account)) => {
                world.record(HttpFact::Revokes);
                account.issuer.revoke_access();
            }
            (Fault::FullDisk(span), Some(account)) => account.disk.fill(span),
            (Fault::LogOut, Some(_)) => self.beside_client(self.http_connector().logout()),
            _ => {}
        }
    }

    fn is_sound(&self) -> bool {
        self.network.is_prompt() && self.replicas.current().is_some()
    }

    fn calm(&self) {
        self.replicas.fail_next_spawn(false);
        self.network.slow_next_connect(None);
        self.network.fail_next_accept(false);
    }

    /// A server that has stopped is replaced in any case.
    fn heal(&self) {}

    fn has_keepalives(&self) -> bool {
        true
    }

    fn unblock(&self) {
        let (endpoint, listeners) =
            (self.replicas.endpoint(), 1 + usize::from(self.account.is_some()));
        self.network.world.record(HttpFact::Deserted {
            sockets: self.network.lines().len()
                + self.network.open_ports().saturating_sub(listeners),
            streams: endpoint.as_ref().map_or(0, |it| it.open_streams()),
            sessions: endpoint.as_ref().map_or(0, |it| it.open_sessions()),
            is_login_saved: self.account.as_ref().is_none_or(Account::is_saved),
        });
        self.account.iter().for_each(|account| account.issuer.stop());
        self.replicas.end_for_good();
    }
}
