//! The work of a client.

use std::{
    pin::Pin,
    time::{Duration, Instant},
};

use crate::{Stopwatch, message};

/// What a client is to do.
pub struct Job {
    in_flight: usize,
    size: usize,
    duration: Duration,
    /// The server's program and its arguments.
    pub server: Vec<String>,
}

impl Job {
    pub(crate) fn from_args(args: &[String]) -> Self {
        let [in_flight, size, milliseconds] = [0, 1, 2].map(|index| args[index].parse().unwrap());
        let duration = Duration::from_millis(milliseconds as u64);
        Self { in_flight, size, duration, server: args[3..].to_vec() }
    }

    /// Runs `in_flight` workers with `spawn`, each calling `echo` in turn and checking its reply,
    /// and prints the [`Sample`](crate::Sample).
    pub async fn run<Call, Task>(
        &self,
        spawn: impl Fn(Pin<Box<dyn Future<Output = Vec<Duration>> + Send>>) -> Task,
        echo: impl Fn(String) -> Call + Clone + Send + 'static,
    ) where
        Call: Future<Output = String> + Send,
        Task: Future<Output = Vec<Duration>>,
    {
        let texts: Vec<_> = (0..self.in_flight).map(|number| message(number, self.size)).collect();
        // The first call is not timed, since it pays for whatever is set up lazily.
        assert!(echo(texts[0].clone()).await == texts[0], "a wrong reply");

        let stopwatch = Stopwatch::start(self.duration);
        let worker = |text: String| {
            let echo = echo.clone();
            spawn(Box::pin(async move {
                let (mut times, mut now) = (Vec::new(), Instant::now());
                while times.is_empty() || stopwatch.is_running(now) {
                    assert!(echo(text.clone()).await == text, "a wrong reply");
                    let sent = std::mem::replace(&mut now, Instant::now());
                    times.push(now - sent);
                }
                times
            }))
        };
        let mut times = Vec::new();
        for task in texts.into_iter().map(worker).collect::<Vec<_>>() {
            times.extend(task.await);
        }
        println!("{}", stopwatch.stop(times));
    }
}
