//! `bench [ROUNDS] [CELL | PROGRAM]...` runs ours, the peers and the floor in turn, and prints medians
//! and ratios. The programs that it runs lie beside it. `bench packages ...` only prints the
//! packages that such a run needs.

mod cells;
mod floor;
mod load;
mod report;
mod rounds;
mod wire;
mod work;

use std::process::ExitCode;

use cells::{CELLS, Cell, PROGRAMS, Program, Side};
use rounds::Entrant;

/// A value, or why a program gave none.
type Outcome<T> = Result<T, String>;

/// What a filter calls the table of memory and start-up.
const FOOTPRINT: &str = "footprint";

struct Plan {
    rounds: usize,
    cells: Vec<Cell>,
    has_footprint: bool,
    programs: Vec<Program>,
}

impl Plan {
    /// A word is a number of rounds, a program, or the start of some cells' keys. Where no program
    /// or no cell is named, all are run.
    fn parse(words: &[&str]) -> Outcome<Self> {
        let keys = || CELLS.iter().map(|cell| cell.key).chain([FOOTPRINT]);
        let (mut rounds, mut names, mut starts) = (15, Vec::new(), Vec::new());
        for &word in words {
            match word.parse() {
                Ok(number @ 1..) => rounds = number,
                _ if PROGRAMS.iter().any(|it| it.name == word) => names.push(word),
                _ if keys().any(|key| key.starts_with(word)) => starts.push(word),
                _ => {
                    let (keys, names) = (keys().collect::<Vec<_>>(), PROGRAMS.map(|it| it.name));
                    return Err(format!(
                        "{word:?} is not a number of rounds, a cell or a program.\ncells: {}\nprograms: {}",
                        keys.join(" "),
                        names.join(" ")
                    ));
                }
            }
        }
        let is_chosen =
            |key: &str| starts.is_empty() || starts.iter().any(|it| key.starts_with(it));
        let is_named = |program: &Program| names.is_empty() || names.contains(&program.name);
        Ok(Self {
            rounds,
            cells: CELLS.into_iter().filter(|cell| is_chosen(cell.key)).collect(),
            has_footprint: is_chosen(FOOTPRINT),
            programs: PROGRAMS.into_iter().filter(is_named).collect(),
        })
    }

    fn print_packages(&self) -> bool {
        let libraries = self.programs.iter().filter(|it| it.side != Side::Floor);
        let mut packages: Vec<_> = libraries.map(|it| it.package).collect();
        packages.dedup();
        println!("{}", packages.join(" "));
        true
    }

    /// Whether ours and the floor did all that they were asked. A peer's failure is only reported.
    fn run(&self) -> bool {
        let measure = |cell: &Cell| {
            eprintln!("timing {}", cell.key);
            (*cell, rounds::measure(cell, &self.programs, self.rounds))
        };
        let rows: Vec<_> = self.cells.iter().map(measure).collect();
        if !rows.is_empty() {
            report::ratios(&rows, &self.programs);
            report::rates(&rows, &self.programs);
        }
        let mut is_whole = true;
        if self.has_footprint {
            let (cell, libraries) =
                (&CELLS[0], self.programs.iter().filter(|it| it.side != Side::Floor));
            let mut entrants: Vec<_> =
                libraries.map(|&it| Entrant::new(it, it.runtimes(cell)[0])).collect();
            rounds::take_turns(&mut entrants, self.rounds, |program, runtime| {
                load::footprint(program, runtime, cell)
            });
            report::footprints(&entrants);
            is_whole &= report::failures(FOOTPRINT, &entrants);
        }
        for (cell, entrants) in &rows {
            is_whole &= report::failures(&cell.name(), entrants);
        }
        is_whole
    }
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let succeeded = match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // The floor is run as the other servers are.
        ["stdio", "floor", "plain" | "catalog"] => {
            floor::stdio();
            Ok(true)
        }
        ["http", "floor", "plain" | "catalog"] => floor::http(),
        ["packages", words @ ..] => Plan::parse(words).map(|plan| plan.print_packages()),
        words => Plan::parse(words).map(|plan| plan.run()),
    };
    let succeeded = succeeded.inspect_err(|error| eprintln!("{error}"));
    if succeeded == Ok(true) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
