//! A blocking program that makes a call for each line of its stdin, and stops in order on a signal.
//!
//! ```sh
//! echo '{"tool": "echo", "arguments": {"message": "hi"}}' |
//!     cargo run --example batch -- --timeout 10 -- PROGRAM [ARGUMENT]...
//! ```

use std::{
    error::Error,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use mcp_blocking::{Client, Command, ErrorKind, Json, Object, Printable, Wait, child};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("{}", Printable::lines(&error.to_string()));
    ExitCode::FAILURE
}

fn run() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let ["--timeout", seconds, "--", program, ref arguments @ ..] = words[..] else {
        return Err("usage: batch --timeout SECONDS -- PROGRAM [ARGUMENT]...".into());
    };
    let timeout = Duration::try_from_secs_f64(seconds.parse()?)?;
    let client = Client::new(child(Command::new(program).args(arguments)), |settings| {
        settings.connect_timeout(timeout).call_timeout(timeout).max_call_time(timeout)
    })?;
    #[cfg(unix)]
    exit_on_signal(client.clone())?;

    let served = serve(&client);
    // The thread for signals has a clone, so the drop of this one would not close it.
    client.close().wait();
    served
}

fn serve(client: &Client) -> Result<(), Box<dyn Error>> {
    match client.ready().wait() {
        Err(error) if !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Closed) => {
            return Err(error.into());
        }
        _ => {}
    }
    for line in io::stdin().lines() {
        let request: Json = line?.parse()?;
        let tool = request["tool"].as_str().ok_or("a line has no `tool`")?;
        let reply = match client.call_tool(tool, request["arguments"].clone()).wait() {
            Ok(result) => Object::new().with("ok", true).with("result", result),
            Err(error) => {
                let kind = Object::new().with("kind", format!("{:?}", error.kind()));
                Object::new()
                    .with("ok", false)
                    .with("error", kind.with("message", error.to_string()))
            }
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

/// The main thread may be blocked on stdin, so another ends the server and then the program.
#[cfg(unix)]
fn exit_on_signal(client: Client) -> io::Result<()> {
    use signal_hook::{
        consts::{SIGINT, SIGTERM},
        iterator::Signals,
    };

    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals.forever().next();
        client.close().wait();
        std::process::exit(0);
    });
    Ok(())
}
