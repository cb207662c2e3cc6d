//! `our_scaling SERVER...` shows how our costs grow, with a client and a server in one thread, and
//! how long closing `SERVER` takes. `our_scaling CALLS SIZE PIECE ROUNDS` prints one cell, in seconds.

use std::{
    io::{BufRead, BufReader, Write},
    process::{self, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use bench_work::{message, quartiles};
use mcp_stdio_tokio::{
    Call, Client, Command, Object, Server, child, streams, types::Implementation,
};
use tokio::{io::duplex, sync::Barrier};

#[derive(serde::Deserialize)]
struct Echo {
    message: String,
}

/// The median time of a round of `calls` at once, which the server holds until it has them all.
async fn round(calls: usize, size: usize, piece: usize, rounds: usize) -> Duration {
    let server = Server::builder(Implementation::new("echo"))
        .max_in_flight(calls)
        .max_concurrency(calls)
        .build();
    let barrier = Arc::new(Barrier::new(calls));
    server.raw_tool("echo", move |_: Call, echo: Echo| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            Ok(echo.message)
        }
    });
    let ((near_in, far_out), (far_in, near_out)) = (duplex(piece), duplex(piece));
    tokio::spawn(async move { server.serve(streams(far_in, far_out)).await });
    let client =
        Client::builder().max_in_flight(calls).connect(streams(near_in, near_out)).await.unwrap();

    let (text, mut times) = (message(0, size), Vec::new());
    for _ in 0..rounds {
        let started = Instant::now();
        let call = |_| tokio::spawn(client.call_tool("echo", Object::new().with("message", &text)));
        for call in (0..calls).map(call).collect::<Vec<_>>() {
            assert!(
                call.await.unwrap().unwrap().content[0].as_text() == Some(&text),
                "a wrong reply"
            );
        }
        times.push(started.elapsed());
    }
    median(times)
}

/// How long the server takes to exit when its stdin is closed, with none of our client around it.
fn bare_exit(words: &[String]) -> Duration {
    let mut server = process::Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(server.stdin.as_ref().unwrap(), r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}"#)
        .unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let started = Instant::now();
    assert!(server.wait().unwrap().success());
    started.elapsed()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

/// The best of five runs, since other work on the machine only ever adds time.
fn cell(arguments: [usize; 4], keeps_memory: bool) -> f64 {
    (0..5).map(|_| alone(arguments, keeps_memory)).fold(f64::INFINITY, f64::min)
}

/// [`round`] in a process of its own, whose heap no other cell has shaped.
fn alone(arguments: [usize; 4], keeps_memory: bool) -> f64 {
    let keep = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000";
    let output = process::Command::new(std::env::current_exe().unwrap())
        .args(arguments.map(|it| it.to_string()))
        .envs(keeps_memory.then_some(("GLIBC_TUNABLES", keep)))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    str::from_utf8(&output.stdout).unwrap().trim().parse().unwrap()
}

/// Each number of calls takes a turn in each round, and is compared with the first of that round.
fn print_growth_in_calls() {
    const CALLS: [usize; 4] = [10, 100, 1000, 10_000];
    let cost = |calls| alone([calls, 64, 1 << 16, 70_000 / calls], false) * 1e6 / calls as f64;
    let rounds: Vec<_> = (0..15).map(|_| CALLS.map(cost)).collect();
    println!("\n| calls in flight | µs a call, both ends | over that at 10 |\n| --- | --- | --- |");
    for (index, calls) in CALLS.into_iter().enumerate() {
        let [_, cost, _] = quartiles(rounds.iter().map(|it| it[index]));
        let [low, ratio, high] = quartiles(rounds.iter().map(|it| it[index] / it[0]));
        println!("| {calls} | {cost:.1} | **{ratio:.2}** ({low:.1}-{high:.1}) |");
    }
}

fn print_growth_in_size() {
    println!(
        "\n| message | ms a MiB, there and back | in 256 B pieces | both, if malloc keeps its memory |"
    );
    println!("| --- | --- | --- | --- |");
    for size in [1, 10, 50] {
        let cost =
            |piece, keeps| cell([1, size << 20, piece, 3 + 30 / size], keeps) * 1e3 / size as f64;
        let costs = |keeps| (cost(1 << 16, keeps), cost(256, keeps));
        let (plain, kept) = (costs(false), costs(true));
        println!("| {size} MiB | {:.1} | {:.1} | {:.1}, {:.1} |", plain.0, plain.1, kept.0, kept.1);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let numbers: Vec<usize> = std::env::args().filter_map(|it| it.parse().ok()).collect();
    if let [calls, size, piece, rounds] = numbers[..] {
        return println!("{}", round(calls, size, piece, rounds).await.as_secs_f64());
    }
    print_growth_in_calls();
    print_growth_in_size();

    let words: Vec<_> = std::env::args().skip(1).collect();
    let (mut closes, mut exits) = (Vec::new(), Vec::new());
    for _ in 0..51 {
        let client =
            Client::connect(child(Command::new(&words[0]).args(&words[1..]))).await.unwrap();
        let started = Instant::now();
        client.close().await;
        closes.push(started.elapsed());
        exits.push(bare_exit(&words));
    }
    println!(
        "\nClosing takes {:.2?}, of which the server's own exit is {:.2?}.",
        median(closes),
        median(exits)
    );
}
