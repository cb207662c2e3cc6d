//! Running mcpctl against that server in each way that there is.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use mcp_driver::{Json, Object, Smol};
use mcp_http::server::{HttpServer, Listener};
use mcp_testkit::Watchdog;
use tempfile::TempDir;

use super::server::server;

const SERVE: [&str; 5] =
    ["--exact", "author::server::on_stdio", "--ignored", "--nocapture", "--quiet"];

/// One way to reach the server, and an empty folder to work in.
pub(super) struct Rig {
    options: Vec<String>,
    pub(super) folder: TempDir,
    /// What stands before the name of a tool. In a command's words, `%` stands for it.
    pub(super) prefix: &'static str,
    _serving: Option<smol::Task<()>>,
    _watchdog: Watchdog,
}

/// Each era on each runtime, over stdio and HTTP, and each era through a config file.
pub(super) fn everywhere() -> impl Iterator<Item = Rig> {
    ["legacy", "modern"].into_iter().flat_map(|era| {
        let ways = ["tokio", "smol"].into_iter().flat_map(|it| [(it, "stdio"), (it, "http")]);
        ways.chain([("tokio", "config")]).map(move |(runtime, way)| Rig::new(era, runtime, way))
    })
}

impl Rig {
    pub(super) fn new(era: &str, runtime: &str, way: &str) -> Self {
        eprintln!("{era} on {runtime} by {way}");
        let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
        let (program, mut serving) = (program.to_str().unwrap(), None);
        let mut options = ["--era", era, "--runtime", runtime].map(String::from).to_vec();
        match way {
            "stdio" => {
                options.extend(["--env", "SERVE=1", "--", program].map(String::from));
                options.extend(SERVE.map(String::from));
            }
            "http" => {
                let listener = Listener::smol(0).unwrap();
                options.push(format!("--url=http://{}/mcp", listener.local_addr().unwrap()));
                let endpoint = HttpServer::new(&server(), Smol::default());
                serving = Some(smol::spawn(async move { endpoint.serve(listener).await.unwrap() }));
            }
            _ => {
                let entry = Object::new()
                    .with("command", program)
                    .with("args", SERVE.into_iter().collect::<Json>())
                    .with("env", Object::new().with("SERVE", "1"));
                let config = Object::new().with("mcpServers", Object::new().with("s", entry));
                fs::write(folder.path().join("mcp.json"), config.to_string()).unwrap();
                options.extend(["--config=mcp.json", "--server=s"].map(String::from));
            }
        }
        let prefix = if way == "config" { "s__" } else { "" };
        Self { options, folder, prefix, _serving: serving, _watchdog: Watchdog::start() }
    }

    /// A command of these words, with three pipes.
    pub(super) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        command.args(words.replace('%', self.prefix).split(' ')).args(&self.options);
        command.current_dir(&self.folder).env("MCPCTL_TOKENS", "tokens.json");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs it, checks its exit status, and gives its stdout and its stderr.
    pub(super) fn run(&self, words: &str, input: &str, status: i32) -> (String, String) {
        let mut child = self.command(words).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {stdout}{stderr}");
        (stdout, stderr)
    }

    /// The stdout of a command that succeeds, without its last line break.
    pub(super) fn stdout(&self, words: &str) -> String {
        self.run(words, "", 0).0.trim_end().to_owned()
    }
}
