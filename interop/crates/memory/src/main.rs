//! `memory check MCPCTL SCALE [ROW]...`: puts greedy peers to real processes with default settings, and
//! fails if one of them dies, takes 1 GiB, or no longer serves a small call. Linux only.

mod ours;
mod rows;
mod subject;
mod unruly;
mod wire;

use std::{process::ExitCode, thread, time::Duration};

use crate::subject::{Kind, Subject};

const MAX_MIB: u64 = 1024;
/// Each server ends by itself after this long.
const LIFETIME: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    if let ["check", mcpctl, scale, chosen @ ..] = &args[..] {
        let scale = scale.parse().ok().filter(|it| (1..=10).contains(it));
        return check(mcpctl, scale.expect("SCALE is from 1 to 10"), chosen);
    }
    if args == ["client"] {
        ours::client();
        return ExitCode::SUCCESS;
    }
    thread::spawn(|| {
        thread::sleep(LIFETIME);
        std::process::exit(1);
    });
    match args[..] {
        ["http"] => ours::serve_http(),
        ["stdio"] => ours::serve_stdio(),
        ["unruly"] => unruly::serve(),
        _ => panic!("usage: memory check MCPCTL SCALE [ROW]..."),
    }
    ExitCode::SUCCESS
}

fn check(mcpctl: &str, scale: usize, chosen: &[&str]) -> ExitCode {
    let is_known = |name: &&str| rows::ALL.iter().any(|row| row.name == *name);
    assert!(chosen.iter().all(is_known), "one of {chosen:?} is no row");
    let mut is_sound = true;
    println!(
        "| peak resident MiB at {scale}x | server | bridge | client |\n| --- | --- | --- | --- |"
    );
    for row in rows::ALL.iter().filter(|row| chosen.is_empty() || chosen.contains(&row.name)) {
        let cells = [Kind::Server, Kind::Bridge, Kind::Client].map(|kind| {
            if !row.kinds.contains(&kind) {
                return String::new();
            }
            let play = || {
                let mut subject = Subject::start(kind, mcpctl, row.is_stdio);
                (row.play)(&mut subject, scale);
                subject.peak_mib()
            };
            let peak = std::panic::catch_unwind(play).ok();
            is_sound &= peak.is_some_and(|peak| peak < MAX_MIB);
            peak.map_or("failed".into(), |peak| peak.to_string())
        });
        println!("| {} | {} |", row.name, cells.join(" | "));
    }
    if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
