//! The person who logs in, and their browser.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use mcp_driver::{BoxFuture, internal::Mutex};
use mcp_http::LoginPrompt;
use url::Url;

use super::{issuer::Issuer, network::Network, plan::Grant};
use crate::{check::stack::HttpFact, tally::reach};

/// How long the person takes over the first login, and over each later one. The second is longer
/// than a call's deadline, which must stand still meanwhile.
const FIRST_LOGIN: Duration = Duration::from_millis(1500);
const LATER_LOGIN: Duration = Duration::from_secs(70);

pub(super) struct Person {
    network: Arc<Network>,
    issuer: Arc<Issuer>,
    /// Where the issuer sends the browser after the latest login.
    redirect: Mutex<Option<Url>>,
}

impl Person {
    pub(super) fn new(network: &Arc<Network>, issuer: &Arc<Issuer>) -> Self {
        Self { network: network.clone(), issuer: issuer.clone(), redirect: Mutex::default() }
    }
}

impl LoginPrompt for Person {
    fn show(&self, url: &str, _: Option<&str>) {
        reach("a person logs in");
        let (network, issuer, redirect) =
            (self.network.clone(), self.issuer.clone(), redirect(url));
        let is_later = std::mem::replace(&mut *self.redirect.lock(), redirect.clone()).is_some();
        let is_browser = network.plan.grant == Some(Grant::Browser);
        let span = if is_later && is_browser { LATER_LOGIN } else { FIRST_LOGIN };
        network.world.record(HttpFact::Prompted(span));
        let (delay, pause) = (network.delay(), network.outside.sleep(span));
        self.network.outside.start(Box::pin(async move {
            let _delay = delay;
            pause.await;
            issuer.consent();
            if let Some(url) = redirect.filter(|_| is_browser) {
                drop(browse(&network, &url).await);
            }
        }));
    }

    fn paste(&self, again: bool) -> BoxFuture<'_, Option<String>> {
        Box::pin(async move {
            let url = self.redirect.lock().clone()?;
            (self.network.plan.grant == Some(Grant::Paste)).then_some(())?;
            self.network.outside.sleep(FIRST_LOGIN).await;
            // The first thing that is pasted is from some other login.
            Some(if again { url.into() } else { url.as_str().replace("state=", "state=other") })
        })
    }
}

fn redirect(page: &str) -> Option<Url> {
    let query: BTreeMap<_, _> = Url::parse(page).ok()?.query_pairs().into_owned().collect();
    let answer = [("code", "code"), ("state", query.get("state")?)];
    Url::parse_with_params(query.get("redirect_uri")?, answer).ok()
}

/// As browsers do, it opens a spare connection and asks for an icon beside the page.
async fn browse(network: &Arc<Network>, url: &Url) -> io::Result<()> {
    let connect = || network.machine(&network.outside).connect_to(url.port().unwrap_or(80));
    let _spare = connect().await?;
    for target in ["/favicon.ico", &url[url::Position::BeforePath..]] {
        let mut socket = connect().await?;
        socket.write_all(format!("GET {target} HTTP/1.1\r\n\r\n").as_bytes()).await?;
        socket.read_to_end(&mut Vec::new()).await?;
    }
    Ok(())
}
