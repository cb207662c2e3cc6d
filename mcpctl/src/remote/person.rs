//! The person at the terminal, who logs in.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
    sync::OnceLock,
};

use mcp_http::{BoxFuture, LoginPrompt};
use smol::channel::Receiver;

use crate::{input::read_lines, output::note};

pub(super) struct Person {
    opens_browser: bool,
    lines: OnceLock<Option<Receiver<io::Result<Vec<u8>>>>>,
}

impl Person {
    pub(super) fn new(opens_browser: bool) -> Self {
        Self { opens_browser: opens_browser && io::stderr().is_terminal(), lines: OnceLock::new() }
    }
}

impl LoginPrompt for Person {
    fn show(&self, url: &str, user_code: Option<&str>) {
        note(format_args!("log in at {url}"));
        match user_code {
            Some(code) => note(format_args!("the code is {code}")),
            None => note("if the browser is on another machine, paste the URL that it ends up at"),
        }
        // Without a browser, the URL above will do.
        if self.opens_browser {
            let _ = browser(url)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
        }
    }

    fn paste(&self, again: bool) -> BoxFuture<'_, Option<String>> {
        if again {
            note("that URL does not belong to this login; still waiting");
        }
        Box::pin(async {
            let lines = self.lines.get_or_init(|| read_lines().ok()).as_ref()?;
            loop {
                let line = lines.recv().await.ok()?.ok()?;
                if !line.trim_ascii().is_empty() {
                    return Some(String::from_utf8_lossy(line.trim_ascii()).into_owned());
                }
            }
        })
    }
}

/// None of these is a shell, and the URL starts with `http`, so it cannot be taken for an option.
fn browser(url: &str) -> Command {
    let (program, options): (_, &[&str]) = match std::env::consts::OS {
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        "macos" => ("open", &[]),
        _ => ("xdg-open", &[]),
    };
    let mut command = Command::new(program);
    command.args(options).arg(url);
    command
}
