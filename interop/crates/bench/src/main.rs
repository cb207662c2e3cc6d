//! `bench [ROUNDS]` runs ours, rmcp and the floor in turn, and prints medians and ratios. The
//! programs that it runs lie beside it.

mod floor;
mod load;
mod wire;

use std::time::Duration;

use load::Load;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Each with its calls in flight, its message size, and whether both ends share one core.
const COLUMNS: [(&str, usize, usize, bool); 3] = [
    ("64 in flight, 64 B", 64, 64, false),
    ("one at a time, one core", 1, 64, true),
    ("1 MiB", 1, 1 << 20, false),
];

fn words(command: &str) -> Vec<String> {
    let mut words: Vec<String> = command.split(' ').map(Into::into).collect();
    words[0] = std::env::current_exe().unwrap().with_file_name(&words[0]).display().to_string();
    words
}

/// Runs the commands in turn, `rounds` times over, and gives the samples of each.
fn samples(rounds: usize, commands: &[&str], measure: impl Fn(&[String]) -> f64) -> Vec<Vec<f64>> {
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..rounds {
        commands
            .iter()
            .zip(&mut samples)
            .for_each(|(command, samples)| samples.push(measure(&words(command))));
    }
    samples
}

/// The lower quartile, the median and the upper quartile.
fn quartiles(samples: &[f64]) -> [f64; 3] {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4])
}

fn median(samples: &[f64]) -> f64 {
    quartiles(samples)[1]
}

/// Children inherit it.
fn on_one_core<T>(pinned: bool, run: impl FnOnce() -> T) -> T {
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set((0..CpuSet::MAX_CPU).find(|cpu| all.is_set(*cpu)).unwrap());
    sched_setaffinity(None, if pinned { &one } else { &all }).unwrap();
    let value = run();
    sched_setaffinity(None, &all).unwrap();
    value
}

/// Prints a row for each of `others` and one for rmcp, on the faster of its two runtimes.
fn rows(
    role: &str,
    rounds: usize,
    rmcp: [&str; 2],
    others: &[(&str, &str)],
    measure: impl Fn(&[String], Load) -> f64,
) {
    let commands: Vec<_> =
        rmcp.into_iter().chain(others.iter().map(|(_, command)| *command)).collect();
    let columns = COLUMNS.map(|(_, in_flight, size, pinned)| {
        let load = Load { in_flight, size, duration: Duration::from_millis(150) };
        let rates =
            on_one_core(pinned, || samples(rounds, &commands, |words| measure(words, load)));
        let faster = usize::from(median(&rates[1]) > median(&rates[0]));
        (rates[faster].clone(), rates[2..].to_vec())
    });
    println!(
        "| {role}, rmcp | {} |",
        columns.each_ref().map(|(base, _)| format!("{:.0}", median(base))).join(" | ")
    );
    for (index, (name, _)) in others.iter().enumerate() {
        let cells = columns.each_ref().map(|(base, rates)| {
            // Within each round, since a shared machine's speed changes from second to second.
            let ratios: Vec<_> =
                rates[index].iter().zip(base).map(|(rate, base)| rate / base).collect();
            let [low, middle, high] = quartiles(&ratios);
            format!("{:.0}, **{middle:.1}x** ({low:.1}-{high:.1})", median(&rates[index]))
        });
        println!("| {role}, {name} | {} |", cells.join(" | "));
    }
}

fn main() {
    let rounds = match std::env::args().nth(1).as_deref() {
        Some("floor-stdio") => return floor::stdio(),
        Some("floor-http") => return floor::http(),
        rounds => rounds.map_or(31, |rounds| rounds.parse().expect("a number of rounds")),
    };
    println!(
        "| calls per second | {} |\n| --- | --- | --- | --- |",
        COLUMNS.map(|column| column.0).join(" | ")
    );
    let rmcp_stdio = ["rmcp_server single stdio", "rmcp_server multi stdio"];
    let servers = [("tokio", "echo_tokio"), ("smol", "echo_smol"), ("floor", "bench floor-stdio")];
    rows("stdio server", rounds, rmcp_stdio, &servers, |words, load| load::stdio(words, load).rate);
    let clients = [("tokio", "our_client tokio"), ("smol", "our_client smol")];
    let floor = words("bench floor-stdio");
    rows(
        "stdio client",
        rounds,
        ["rmcp_client single", "rmcp_client multi"],
        &clients,
        |words, load| load::client(words, &floor, load),
    );
    let servers = [("tokio", "echo_http"), ("floor", "bench floor-http")];
    rows(
        "HTTP server",
        rounds,
        ["rmcp_server single http", "rmcp_server multi http"],
        &servers,
        load::http,
    );

    let commands = [rmcp_stdio[0], "echo_tokio", "echo_smol"];
    let load = Load { in_flight: 64, size: 64, duration: Duration::from_millis(20) };
    let row = |name, measure: fn(load::StdioRun) -> f64| {
        let cells = samples(rounds, &commands, |words| measure(load::stdio(words, load)));
        let cells: Vec<_> = cells.iter().map(|it| median(it)).collect();
        println!("| {name} | {:.1} | {:.1} | {:.1} |", cells[0], cells[1], cells[2]);
    };
    println!("\n| stdio server | rmcp | tokio | smol |\n| --- | --- | --- | --- |");
    row("peak memory, MiB", |run| run.peak_kib / 1024.0);
    row("start to first result, ms", |run| run.first_result.as_secs_f64() * 1e3);
}
