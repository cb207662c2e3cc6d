//! The ways to a token, from flags and from a config's fields, at an issuer on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver},
    time::Duration,
};

use mcp_driver::{Call, Object, Server, Smol};
use mcp_http::{
    oauth::{Denial, Presented, Principal, ProtectedResource},
    server::{HttpServer, Listener},
};

/// A protected server, its issuer, and a folder with the files that the grants need.
struct Site {
    url: String,
    issuer: String,
    /// The head and the body of each POST that the issuer has answered.
    posts: Receiver<String>,
    folder: tempfile::TempDir,
}

fn issuer() -> (String, Receiver<String>) {
    let (listener, (sender, posts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    // One document serves as the metadata, a grant and a token.
    let answer = Object::new()
        .with("issuer", &url)
        .with("token_endpoint", format!("{url}/token"))
        .with("revocation_endpoint", format!("{url}/revoke"))
        .with("authorization_endpoint", format!("{url}/authorize"))
        .with("issued_token_type", "urn:ietf:params:oauth:token-type:id-jag")
        .with("access_token", "good-token");
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            let mut body = String::new();
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
            if head[0].starts_with("POST") {
                sender.send(format!("{}\n{body}", head.join("\n"))).unwrap();
            }
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{answer}")
                .unwrap();
        }
    });
    (url, posts)
}

impl Site {
    fn new() -> Self {
        let ((issuer, posts), listener) = (issuer(), Listener::smol(0).unwrap());
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = Server::new("web", "1");
        server.raw_tool("hi", |_: Call, (): ()| async { Ok("hello") });
        let verify = |it: &Presented| match it.token() {
            "good-token" => Ok(Principal::new("issuer", "me")),
            _ => Err(Denial::invalid_token("no")),
        };
        let resource = ProtectedResource::new(&url, &issuer).unwrap();
        let http = HttpServer::builder(&server, Smol::default()).protect(resource, verify).build();
        let minute = smol::Timer::after(Duration::from_secs(60));
        smol::spawn(async move { drop(http.serve_until(listener, minute).await) }).detach();

        let folder = tempfile::tempdir().unwrap();
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        for (file, text) in [("jwt", "platform-jwt\n"), ("id", "id-token\n"), ("key.pem", &key)] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        Self { url, issuer, posts, folder }
    }

    fn fill_in(&self, text: &str) -> String {
        text.replace("$URL", &self.url).replace("$ISSUER", &self.issuer)
    }

    fn configure(&self, oauth: &str) {
        let file =
            format!(r#"{{"mcpServers": {{"web": {{"url": "$URL", "oauth": {{{oauth}}}}}}}}}"#);
        fs::write(self.folder.path().join("a.json"), self.fill_in(&file)).unwrap();
    }

    /// Whether it succeeded, and all that it printed.
    fn run(&self, line: &str) -> (bool, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        command.args(self.fill_in(line).split(' ')).current_dir(&self.folder).stdin(Stdio::null());
        command.env("MCPCTL_TOKENS", "default-tokens").env_remove("MCPCTL_CLIENT_SECRET");
        let output = command.env("MCPCTL_IDP_CLIENT_SECRET", "idp-secret").output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn posted(&self) -> String {
        self.posts.try_iter().collect()
    }
}

#[test]
fn each_grant_works_from_flags_and_from_fields() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let site = Site::new();
    let cases = [
        (
            "--client-credentials --private-key key.pem",
            r#""clientCredentials": true, "privateKey": "key.pem""#,
            &["grant_type=client_credentials", "client_assertion=ey"][..],
        ),
        (
            "--workload-token-file jwt",
            r#""workloadTokenFile": "jwt""#,
            &["jwt-bearer&assertion=platform-jwt&"],
        ),
        (
            "--idp-token-url $ISSUER/sso --id-token-file id --idp-client-id app",
            r#""identityProvider": {"tokenUrl": "$ISSUER/sso", "idTokenFile": "id",
                "clientId": "app", "clientSecret": "idp-secret"}"#,
            &["POST /sso", "subject_token=id-token&", "client_secret=idp-secret&client_id=app"],
        ),
    ];
    for (number, (flags, fields, expected)) in cases.into_iter().enumerate() {
        site.configure(&format!(r#""clientId": "job", "issuer": "$ISSUER", {fields}"#));
        for line in [
            format!(
                "call hi --url $URL --client-id job --issuer $ISSUER {flags} --profile f{number}"
            ),
            format!("call web__hi --config a.json --tokens tokens{number}"),
        ] {
            assert_eq!(site.run(&line), (true, "hello\n".into()), "{line}");
            let posted = site.posted();
            assert!(expected.iter().all(|words| posted.contains(words)), "{line}: {posted}");
        }
    }
}

#[test]
fn a_configs_server_is_logged_in_to_and_out_of_with_its_settings() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let site = Site::new();
    let status = || site.run("status --config a.json --tokens mine").1;
    site.configure(r#""clientId": "job", "profile": "work""#);
    assert!(status().contains("use `mcpctl login --config FILE --server NAME`"));

    site.configure(r#""clientId": "job", "profile": "work", "clientSecret": "s", "clientCredentials": true, "scopes": "read""#);
    let (is_ok, printed) =
        site.run("login --config a.json --server web --tokens mine --scope more");
    assert!(is_ok && site.posted().contains("scope=read+more"), "{printed}");
    site.configure(r#""clientId": "job", "profile": "work", "clientSecret": "s""#);
    assert!(status().contains("ready"));
    assert!(site.run("call hi --url $URL --profile work --tokens mine").0);
    assert!(!site.run("call hi --url $URL --tokens mine").0);
    assert!(!site.run("call web__hi --config a.json").0);

    assert!(site.run("logout --config a.json --server web --tokens mine").0);
    assert!(site.posted().contains("POST /revoke") && status().contains("needs authorization"));
}

#[test]
fn another_client_on_the_command_line_gets_no_secret_of_the_entrys() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let site = Site::new();
    site.configure(r#""clientId": "job", "clientSecret": "entrys-secret""#);
    let (is_ok, printed) =
        site.run("login --config a.json --server web --client-id other --client-credentials");
    assert!(!is_ok && printed.contains("need a secret") && site.posted().is_empty(), "{printed}");
}

#[test]
fn the_advice_of_a_failed_login_names_a_flag_or_a_field() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let site = Site::new();
    site.configure("");
    for (line, advice) in [
        ("login --url $URL", "use --assume-pkce"),
        ("login --config a.json --server web", "use `oauth.assumePkce`"),
        ("login --url $URL --assume-pkce", "give its id in --client-id"),
        ("login --config a.json --server web --assume-pkce", "give its id in `oauth.clientId`"),
        (
            "list --url $URL --client-id job --client-credentials",
            "$MCPCTL_CLIENT_SECRET or --private-key",
        ),
    ] {
        let (is_ok, printed) = site.run(line);
        assert!(!is_ok && printed.contains(advice), "{line}: {printed}");
    }
}

#[test]
fn a_workload_needs_no_client_id() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let site = Site::new();
    site.configure(r#""issuer": "$ISSUER", "workloadTokenFile": "jwt""#);
    for line in [
        "call hi --url $URL --issuer $ISSUER --workload-token-file jwt",
        "call web__hi --config a.json --tokens other",
    ] {
        assert_eq!(site.run(line), (true, "hello\n".into()), "{line}");
        let posted = site.posted();
        assert!(
            posted.contains("assertion=platform-jwt") && !posted.contains("client_id"),
            "{posted}"
        );
    }
}
