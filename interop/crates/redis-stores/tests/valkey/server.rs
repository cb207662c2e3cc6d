//! A Valkey of one test's own, on loopback.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::until;

pub const PASSWORD: &str = "open-sesame";

pub struct Valkey {
    pub port: u16,
    /// If it has one, it wants a client certificate there.
    pub tls_port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl Valkey {
    pub async fn new() -> Self {
        Self::on(0).await
    }

    pub async fn with_tls() -> Self {
        Self::on(free_port()).await
    }

    async fn on(tls_port: u16) -> Self {
        let folder = TempDir::new().unwrap();
        let mut valkey = Self { port: free_port(), tls_port, folder, process: None };
        if tls_port != 0 {
            let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
            valkey.certify("ca", "");
            valkey.certify("server", &format!("{leaf} -addext subjectAltName=IP:127.0.0.1"));
            valkey.certify("client", leaf);
        }
        valkey.start().await;
        valkey
    }

    fn certify(&self, name: &str, options: &str) {
        let request = format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {options}"
        );
        output(Command::new("openssl").args(request.split_whitespace()).current_dir(&self.folder));
    }

    /// Starts it, with no data.
    pub async fn start(&mut self) {
        let (port, tls_port) = (self.port, self.tls_port);
        let config = format!(
            "bind 127.0.0.1\nport {port}\nsave ''\nlogfile log\nrequirepass {PASSWORD}\n\
             client-output-buffer-limit pubsub 0 0 0\ntls-port {tls_port}\n\
             tls-cert-file server.pem\ntls-key-file server.key\ntls-ca-cert-file ca.pem"
        );
        fs::write(self.folder.path().join("config"), config).unwrap();
        fs::write(self.folder.path().join("log"), "").unwrap();
        // It ends with the test's thread, even if that is killed.
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "valkey-server", "./config"]);
        self.process =
            Some(command.current_dir(&self.folder).stdin(Stdio::null()).spawn().unwrap());
        until("Valkey listens", async || {
            let (exit, log) = (self.process.as_mut().unwrap().try_wait(), self.read("log"));
            assert!(exit.unwrap().is_none(), "Valkey has ended: {log}");
            log.contains("Ready to accept")
        })
        .await;
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn url(&self) -> String {
        url("redis", self.port)
    }

    /// A file of its folder, such as a certificate.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// The reply to a command, whose words are apart by spaces.
    pub fn command(&self, words: &str) -> String {
        let login = ["-p", &self.port.to_string(), "--no-auth-warning", "-a", PASSWORD];
        output(Command::new("valkey-cli").args(login).args(words.split(' ')))
    }

    /// How many connections it has, besides the one that asks.
    pub fn connections(&self) -> usize {
        self.command("CLIENT LIST").lines().count() - 1
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn url(scheme: &str, port: u16) -> String {
    format!("{scheme}://:{PASSWORD}@127.0.0.1:{port}")
}

/// A port that stays free while its Valkey is down. It is below those that the system hands out, and
/// its UDP twin is held as a claim on it.
fn free_port() -> u16 {
    let claim = |port| {
        let claim = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok()?;
        std::mem::forget(claim);
        Some(port)
    };
    (20000..32768).find_map(claim).expect("a port is free")
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}
