//! `fake DIRECTORY FAULT...` is a stdio server that misbehaves, and notes what it sees in
//! `DIRECTORY/journal`. It uses none of the code under test but the JSON.

use std::{
    fs::OpenOptions,
    io::{self, BufRead, Write},
    path::PathBuf,
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use mcp_proto::{Json, Object};
use serde_json::json;

fn directory() -> PathBuf {
    std::env::args().nth(1).unwrap().into()
}

fn has(fault: &str) -> bool {
    std::env::args().any(|arg| arg == fault)
}

fn note(event: &str) {
    let journal = OpenOptions::new().create(true).append(true).open(directory().join("journal"));
    let _ =
        journal.and_then(|mut it| it.write_all(format!("{} {event}\n", process::id()).as_bytes()));
}

fn wait_while_exists(file: &str) {
    while directory().join(file).exists() {
        thread::sleep(Duration::from_millis(2));
    }
}

fn linger() -> ! {
    loop {
        thread::park();
    }
}

fn main() {
    mcp_tests::end_within_a_minute();
    #[cfg(windows)]
    {
        let test = std::fs::read_to_string(directory().join("test")).unwrap_or_default();
        test.parse().into_iter().for_each(mcp_tests::windows::reserve_own_id);
        mcp_tests::windows::keep_streams_private();
    }
    mcp_tests::on_term(|| {
        note("term");
        if !has("ignore-term") {
            leave();
        }
    });
    if has("orphan") {
        let args = std::env::args().skip(1).filter(|arg| arg != "orphan");
        drop(Command::new(std::env::current_exe().unwrap()).args(args).spawn());
        return;
    }
    #[cfg(unix)]
    if has("own-session") {
        rustix::process::setsid().unwrap();
    }
    #[cfg(unix)]
    if let Some(group) =
        std::env::args().find_map(|arg| arg.strip_prefix("join-group=")?.parse().ok())
    {
        rustix::process::setpgid(None, rustix::process::Pid::from_raw(group)).unwrap();
    }
    if has("descendant") {
        #[cfg(windows)]
        mcp_tests::windows::leave_console();
        note("descendant");
        if has("brief") { return } else { linger() }
    }
    note("start");
    if directory().join("broken").exists() {
        eprintln!("fatal: no configuration");
        process::exit(3);
    }
    wait_while_exists("hold");
    for line in io::stdin().lock().lines() {
        serve(&line.unwrap().parse().unwrap());
    }
    note("eof");
    if has("ignore-eof") { linger() } else { leave() }
}

fn leave() -> ! {
    if has("chatty") {
        println!("shutting down");
    }
    let _ = writeln!(io::stderr(), "last words");
    note("saved");
    process::exit(0)
}

fn serve(request: &Json) {
    let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
    note(
        format!("{method} {}", params["name"].as_str().or(params["reason"].as_str()).unwrap_or(""))
            .trim_end(),
    );
    let result = match method {
        _ if request["id"].is_null() => return,
        "server/discover" if has("legacy") => json!({}),
        "server/discover" => json!({ "supportedVersions": ["2026-07-28"] }),
        "initialize" => json!({ "protocolVersion": "2025-11-25" }),
        "subscriptions/listen" => {
            let meta = json!({ "io.modelcontextprotocol/subscriptionId": request["id"] });
            let params = json!({ "_meta": meta, "notifications": params["notifications"] });
            return println!(
                "{}",
                json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params })
            );
        }
        "tools/call" => match tool(params["name"].as_str().unwrap(), &params["arguments"]) {
            Some(text) => json!({ "content": [{ "type": "text", "text": text }] }),
            None => return,
        },
        _ => json!({}),
    };
    if has("chatty") {
        print!("shutting down\nnot yet ");
    }
    println!(
        "{}",
        Object::new()
            .with("jsonrpc", "2.0")
            .with("id", request["id"].clone())
            .with("result", result)
    );
    if params["name"] == "reply-and-exit" {
        process::exit(0);
    } else if params["name"] == "reply-and-wedge" {
        linger();
    } else if params["name"] == "held" {
        note("replied");
    }
}

fn tool(name: &str, arguments: &Json) -> Option<String> {
    match name {
        "hang" => return None,
        "held" => wait_while_exists("hold-reply"),
        "crash" => {
            eprintln!("crashing");
            process::exit(7)
        }
        "close-stdout" => {
            #[cfg(unix)]
            rustix::stdio::dup2_stdout(io::stderr()).unwrap();
            #[cfg(windows)]
            mcp_tests::windows::close_stdout();
            return None;
        }
        "flood" => {
            let (mut out, lines) =
                (io::stdout(), "some noise that ends in the middle of a read\n".repeat(5000));
            while out.write_all(lines.as_bytes()).is_ok() {}
        }
        "env" => return Some(std::env::vars().collect::<Object>().to_string()),
        "args" => return Some(std::env::args().skip(2).collect::<Json>().to_string()),
        "cwd" => return Some(std::env::current_dir().unwrap().display().to_string()),
        "terminal" => {
            let mut held = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
            let is_held = held.any(|fd| fd.path().read_link().is_ok_and(|to| to.ends_with("tty")));
            return Some((is_held || std::fs::File::open("/dev/tty").is_ok()).to_string());
        }
        "shell" => {
            let _ = Command::new("/bin/sh")
                .args(["-i", "-c", ":"])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .status();
        }
        "stderr" => {
            io::stderr().write_all(&vec![b'x'; arguments["bytes"].as_u64()? as usize]).unwrap()
        }
        "descendant" => {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command
                .arg(directory())
                .arg("descendant")
                .args(arguments["faults"].as_array()?.iter().filter_map(Json::as_str));
            if arguments["quiet"] == Json::Bool(true) {
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            }
            #[cfg(windows)]
            if arguments["breakaway"] == Json::Bool(true) {
                use windows_sys::Win32::System::Threading::CREATE_BREAKAWAY_FROM_JOB;
                std::os::windows::process::CommandExt::creation_flags(
                    &mut command,
                    CREATE_BREAKAWAY_FROM_JOB,
                );
            }
            return Some(
                command
                    .spawn()
                    .map_or_else(|error| error.to_string(), |child| child.id().to_string()),
            );
        }
        _ => {}
    }
    Some(process::id().to_string())
}
