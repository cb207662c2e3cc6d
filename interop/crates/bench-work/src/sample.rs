//! What one turn of one program measured.

use std::{
    fmt,
    time::{Duration, Instant},
};

#[derive(Clone, Copy)]
pub struct Sample {
    /// Calls per second.
    pub rate: f64,
    /// The median time of a call, in microseconds.
    pub p50: f64,
    pub p99: f64,
}

impl Sample {
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().map_while(|word| word.parse().ok());
        Some(Self { rate: numbers.next()?, p50: numbers.next()?, p99: numbers.next()? })
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.rate, self.p50, self.p99)
    }
}

/// The clock of one turn.
#[derive(Clone, Copy)]
pub struct Stopwatch {
    started: Instant,
    duration: Duration,
}

impl Stopwatch {
    pub fn start(duration: Duration) -> Self {
        Self { started: Instant::now(), duration }
    }

    /// Whether another call may be sent at `now`.
    pub fn is_running(&self, now: Instant) -> bool {
        now - self.started < self.duration
    }

    /// Ends the turn, given the time of each call. There must be at least one.
    pub fn stop(self, mut times: Vec<Duration>) -> Sample {
        let rate = times.len() as f64 / self.started.elapsed().as_secs_f64();
        let [p50, p99] = [50, 99].map(|percent| {
            let rank = (times.len() * percent).div_ceil(100) - 1;
            times.select_nth_unstable(rank).1.as_secs_f64() * 1e6
        });
        Sample { rate, p50, p99 }
    }
}

/// The lower quartile, the median and the upper quartile.
pub fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4])
}
