//! The figures, as Markdown.

use bench_work::{Sample, quartiles};

use crate::{
    cells::{Cell, Program, RMCP, Side},
    load::Footprint,
    rounds::Entrant,
};

/// A cell, and what each program did in it.
pub type Row = (Cell, Vec<Entrant<Sample>>);

/// Prints our ratios to rmcp and to the peer that comes closest to us, or is furthest ahead.
pub fn ratios(rows: &[Row], programs: &[Program]) {
    let of = |side| programs.iter().copied().filter(move |it| it.side == side);
    if of(Side::Ours).next().is_none() || of(Side::Peer).next().is_none() {
        return;
    }
    let over = |base| of(Side::Ours).map(move |it| format!("{} over {base}", it.name));
    heading("ratio", over("rmcp").chain(["best peer".into()]).chain(over("it")));
    for (cell, entrants) in rows {
        let ratio = |ours, peer| {
            let rounds = turns(entrants, ours)?.iter().zip(turns(entrants, peer)?);
            Some(quartiles(rounds.map(|(ours, peer)| ours.rate / peer.rate)))
        };
        let leads = of(Side::Peer).filter_map(|peer| {
            let medians = of(Side::Ours).filter_map(|ours| Some(ratio(ours, peer)?[1]));
            Some((peer, medians.reduce(|a, b| a * b)?))
        });
        let best = leads.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(peer, _)| peer);
        let over = |peer: Option<Program>| {
            of(Side::Ours).map(move |ours| match peer.and_then(|peer| ratio(ours, peer)) {
                Some([low, middle, high]) => format!("**{middle:.2}** ({low:.1}-{high:.1})"),
                None => "-".into(),
            })
        };
        let name = best.map_or("-", |peer| peer.name).to_owned();
        line(&cell.name(), over(Some(RMCP)).chain([name]).chain(over(best)));
    }
    println!();
}

/// Prints each program's calls per second and the times of its calls.
pub fn rates(rows: &[Row], programs: &[Program]) {
    heading("calls per second (p50/p99, µs)", programs.iter().map(|it| it.name.into()));
    for (cell, entrants) in rows {
        let figures = |program: &Program| {
            let Some(entrant) = entrants.iter().find(|it| it.program == *program) else {
                return "-".into();
            };
            let Ok(turns) = &entrant.turns else { return "failed".into() };
            let figure = |of: fn(&Sample) -> f64| short(median(turns.iter().map(of)));
            let mark = match entrant.runtime {
                "multi" => " m",
                "blocking" => " b",
                _ => "",
            };
            let era = if program.falls_back(cell) { " L" } else { "" };
            let (p50, p99) = (figure(|it| it.p50), figure(|it| it.p99));
            format!("{} ({p50}/{p99}){mark}{era}", figure(|it| it.rate))
        };
        line(&cell.name(), programs.iter().map(figures));
    }
    println!(
        "\nA peer is on tokio's single-threaded runtime, unless it is marked `m` for the multi-threaded \
         one\nor `b` for its blocking transport. `L` marks the legacy era in a cell of the modern one.\n"
    );
}

pub fn footprints(entrants: &[Entrant<Footprint>]) {
    heading("stdio server", entrants.iter().map(|it| it.program.name.into()));
    let row = |name, of: fn(&Footprint) -> f64| {
        let figure = |entrant: &Entrant<_>| match &entrant.turns {
            Ok(turns) => format!("{:.1}", median(turns.iter().map(of))),
            Err(_) => "failed".into(),
        };
        line(name, entrants.iter().map(figure));
    };
    row("peak memory, MiB", |it| it.peak_kib / 1024.0);
    row("heap and stacks, MiB", |it| it.anonymous_kib / 1024.0);
    row("start to first result, ms", |it| it.first_result.as_secs_f64() * 1e3);
    println!();
}

/// Prints why each of `entrants` that failed did, and says whether all of those are peers.
pub fn failures<T>(cell: &str, entrants: &[Entrant<T>]) -> bool {
    let mut are_peers = true;
    for Entrant { program, runtime, turns } in entrants {
        if let Err(reason) = turns {
            println!("- {} ({runtime}) failed at \"{cell}\": {reason}.", program.name);
            are_peers &= program.side == Side::Peer;
        }
    }
    are_peers
}

fn turns(entrants: &[Entrant<Sample>], program: Program) -> Option<&[Sample]> {
    entrants.iter().find(|it| it.program == program)?.turns.as_deref().ok()
}

fn heading(corner: &str, columns: impl Iterator<Item = String>) {
    let columns: Vec<_> = columns.collect();
    line(corner, columns.iter().cloned());
    line("---", columns.iter().map(|_| "---".into()));
}

fn line(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
}

/// At least two digits, and `k` for thousands.
fn short(number: f64) -> String {
    match number {
        ..9.95 => format!("{number:.1}"),
        ..999.5 => format!("{number:.0}"),
        ..99_950.0 => format!("{:.1}k", number / 1e3),
        _ => format!("{:.0}k", number / 1e3),
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    quartiles(values)[1]
}
