//! The ready connectors, with HTTP servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use mcp_http::oauth::{Denial, Interaction, MemoryStore, Presented, Principal, ProtectedResource};
use mcp_http::server::{HttpServer, Listener};
use mcp_http::{HttpConnector, LoginPrompt};
use mcp_provider::ServerState::*;
use mcp_provider::config::{
    Config, Http, IdentityProvider, OAuth, Reader, ServerConfig, Transport,
};
use mcp_provider::{
    BoxFuture, CancelToken, Era, ErrorKind, Provider, ProviderBuilder, Server, Tokio,
};
use mcp_testkit::Watchdog;
use serde_json::json;

use crate::world::{MINUTE, add_tool, builder, states};

fn server(era: Era) -> Server {
    let server = builder(era).build();
    add_tool(&server, "web", "t");
    server
}

fn listen() -> (Listener, String) {
    let listener = Listener::tokio(0).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    (listener, url)
}

/// A server that takes the token `good-token` for as long as the flag is set.
fn protected(era: Era, issuer: &str) -> (String, Arc<AtomicBool>) {
    let ((listener, url), valid) = (listen(), Arc::new(AtomicBool::new(true)));
    let flag = valid.clone();
    let verify =
        move |it: &Presented| match it.token() == "good-token" && flag.load(Ordering::SeqCst) {
            true => Ok(Principal::new("issuer", "me")),
            false => Err(Denial::invalid_token("no")),
        };
    let resource = ProtectedResource::new(&url, issuer).unwrap();
    let http =
        HttpServer::builder(&server(era), Tokio::current()).protect(resource, verify).build();
    tokio::spawn(async move { http.serve(listener).await });
    (url, valid)
}

/// An authorization server that answers until it has issued one token.
fn issuer() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let metadata = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    });
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(|line| line.unwrap().to_lowercase());
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let is_token = head[0].starts_with("post /token");
            let token = json!({ "access_token": "good-token", "token_type": "Bearer" });
            let body = if is_token { &token } else { &metadata };
            let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
            write!(stream.get_mut(), "{head}\r\n\r\n{body}").unwrap();
            if is_token {
                return;
            }
        }
    });
    url
}

/// Agrees to whatever is shown.
#[derive(Clone, Default)]
struct Person(Arc<Mutex<String>>);

impl LoginPrompt for Person {
    fn show(&self, url: &str, _: Option<&str>) {
        *self.0.lock().unwrap() = url.replace("%3A", ":").replace("%2F", "/");
    }

    fn paste(&self, _: bool) -> BoxFuture<'_, Option<String>> {
        let shown = self.0.lock().unwrap().clone();
        let get = |key| shown.split(['?', '&']).find_map(|it| it.strip_prefix(key)).unwrap();
        let redirect = format!("{}?code=c&state={}", get("redirect_uri="), get("state="));
        Box::pin(async { Some(redirect) })
    }
}

async fn key_is_sent_and_its_refusal_shows(builder: ProviderBuilder) {
    let mut config = Config::default();
    let mut flags = Vec::new();
    for (name, era, key) in [
        ("legacy", Era::Legacy, "good-token"),
        ("modern", Era::Modern, "good-token"),
        ("wrong", Era::Modern, "bad-token"),
    ] {
        let (url, valid) = protected(era, "https://issuer.invalid");
        let http = Http::new(url).with_header("Authorization", format!("Bearer {key}"));
        config.insert(name, ServerConfig::new(http));
        flags.push(valid);
    }
    let provider = builder.start(&config);
    let missing = provider.wait_all(MINUTE).await.unwrap_err().to_string();
    assert!(!missing.contains("bad-token"));
    assert_eq!(states(&provider), [Ready, Ready, NeedsAuthorization], "{missing}");

    for (valid, state) in [(false, NeedsAuthorization), (true, Ready)] {
        flags.iter().for_each(|flag| flag.store(valid, Ordering::SeqCst));
        for name in ["legacy__t", "modern__t"] {
            assert_eq!(provider.registry().call(name, ()).await.is_ok(), valid);
        }
        assert_eq!(states(&provider)[..2], [state; 2]);
    }
    assert_eq!(provider.shutdown().await.unfinished, [""; 0]);
}

#[tokio::test]
async fn key_is_sent_and_its_refusal_shows_on_tokio() {
    let _watchdog = Watchdog::start();
    key_is_sent_and_its_refusal_shows(Provider::tokio()).await;
}

#[cfg(feature = "smol")]
#[tokio::test]
async fn key_is_sent_and_its_refusal_shows_on_smol() {
    let _watchdog = Watchdog::start();
    key_is_sent_and_its_refusal_shows(Provider::smol()).await;
}

#[tokio::test]
async fn server_needs_authorization_until_a_login_and_a_reconnect() {
    let _watchdog = Watchdog::start();
    let mut oauth = OAuth::default();
    (oauth.client_id, oauth.scopes) = (Some("my-host".into()), vec!["tools".into()]);
    let http = Http::new(protected(Era::Modern, &issuer()).0).with_oauth(Some(oauth));
    let store = Arc::new(MemoryStore::new());
    let config = Config::default().with("web", ServerConfig::new(http.clone()));
    let provider = Provider::tokio().token_store(store.clone()).start(&config);
    let error = provider.registry().call("web__t", ()).await.unwrap_err();
    assert_eq!(
        (error.kind(), states(&provider)),
        (ErrorKind::Unauthorized, vec![NeedsAuthorization])
    );

    let person = Person::default();
    let login = http.login(store).unwrap().unwrap().prompt(person.clone());
    let connector = HttpConnector::tokio(http.endpoint().unwrap()).oauth(login);
    connector.login(Interaction::Browser).await.unwrap();
    let shown = person.0.lock().unwrap().clone();
    assert!(shown.contains("client_id=my-host") && shown.contains("scope=tools"), "{shown}");

    provider.reconnect("web").unwrap();
    assert_eq!(provider.registry().call("web__t", ()).await.unwrap().text(), "web t");
}

#[tokio::test]
async fn login_uses_the_resource_and_the_metadata_url_of_the_config() {
    let _watchdog = Watchdog::start();
    let listed = issuer();
    let url = protected(Era::Modern, &listed).0;
    let (origin, person) = (url.trim_end_matches("/mcp"), Person::default());
    let log_in = |issuer: &str| {
        let mut oauth = OAuth::default();
        (oauth.client_id, oauth.resource) = (Some("my-host".into()), Some(origin.into()));
        oauth.metadata_url = Some(format!("{issuer}/metadata"));
        let http = Http::new(&url).with_oauth(Some(oauth));
        let login = http.login(Arc::new(MemoryStore::new())).unwrap().unwrap();
        let connector = HttpConnector::tokio(http.endpoint().unwrap());
        connector.oauth(login.prompt(person.clone())).login(Interaction::Browser)
    };
    let error = log_in(&issuer()).await.unwrap_err().to_string();
    assert!(error.contains("/metadata names the issuer"), "{error}");
    log_in(&listed).await.unwrap();
    let shown = person.0.lock().unwrap().clone();
    assert!(shown.split('&').any(|pair| pair == format!("resource={origin}")), "{shown}");
}

#[tokio::test]
async fn login_uses_what_a_file_says_of_its_issuers_ways() {
    let _watchdog = Watchdog::start();
    let (url, person) = (protected(Era::Modern, &issuer()).0, Person::default());
    let oauth = json!({
        "clientId": "my-host",
        "omitResource": true,
        "assumePkce": true,
        "acceptIssuer": "https://id.invalid/{tenantid}",
        "authParams": { "audience": "api" },
    });
    let file = json!({ "mcpServers": { "web": { "url": url, "oauth": oauth } } });
    let config = Reader::new(|_| None)
        .with_trust(true)
        .parse("mcp.json", file.to_string().as_bytes())
        .unwrap();
    let server = config.get("web").unwrap().server().unwrap();
    let Transport::Http(http) = &server.transport else { panic!() };
    assert!(http.oauth().is_some_and(|it| it.assume_pkce && it.accept_issuer.is_some()));
    let login = http.login(Arc::new(MemoryStore::new())).unwrap().unwrap();
    let connector = HttpConnector::tokio(http.endpoint().unwrap());
    connector.oauth(login.prompt(person.clone())).login(Interaction::Browser).await.unwrap();
    let shown = person.0.lock().unwrap().clone();
    assert!(shown.ends_with("&audience=api") && !shown.contains("resource="), "{shown}");
}

#[test]
fn identity_provider_without_an_id_token_is_refused() {
    let login = |file: Option<&str>| {
        let mut company = IdentityProvider::new("https://sso.example/token", "app");
        company.id_token_file = file.map(Into::into);
        let mut oauth = OAuth::default();
        (oauth.client_id, oauth.identity_provider) = (Some("my-host".into()), Some(company));
        let http = Http::new("https://mcp.example/mcp").with_oauth(Some(oauth));
        http.login(Arc::new(MemoryStore::new())).map(|login| login.is_some())
    };
    assert!(login(Some("id-token")).unwrap());
    let error = login(None).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("`id_token_file`"), "{error}");
}

#[tokio::test]
async fn server_that_goes_away_shows_as_backing_off_and_keeps_its_tools() {
    let _watchdog = Watchdog::start();
    let ((listener, url), stop) = (listen(), CancelToken::new());
    let (http, stopped) = (HttpServer::new(&server(Era::Modern), Tokio::current()), stop.clone());
    let serving =
        tokio::spawn(async move { http.serve_until(listener, stopped.cancelled()).await.unwrap() });
    let provider =
        Provider::tokio().start(&Config::default().with("web", ServerConfig::new(Http::new(url))));
    provider.wait_all(MINUTE).await.unwrap();
    stop.cancel("it goes away");
    serving.await.unwrap();

    // The first may go out on a connection whose end has not been noticed.
    let call = || provider.registry().call("web__t", ());
    call().await.unwrap_err();
    assert_eq!(call().await.unwrap_err().kind(), ErrorKind::Connect);
    assert_eq!((states(&provider), provider.registry().list().await.len()), (vec![BackingOff], 1));
}
