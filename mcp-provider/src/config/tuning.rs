//! The limits and waits that seldom need a change, by the names of the library's methods.

use std::time::Duration;

#[cfg(any(unix, windows))]
use mcp_driver::Command;
use mcp_driver::types::LogLevel;
use mcp_driver::{Backoff, ClientBuilder, HealthCheck, Limits, Version};

use super::error::Error;
use super::field::{Field, SECOND};
use super::tree::same_word;

/// Which servers have a use for a setting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Any,
    Stdio,
    Http,
}

macro_rules! tuning {
    ($($scope:ident { $($name:ident: $type:ty = $read:ident,)* })*) => {
        #[derive(Clone, Default, PartialEq, Eq)]
        pub(crate) struct Tuning {
            $($(pub(crate) $name: Option<$type>,)*)*
        }

        impl Tuning {
            pub(super) const NAMES: &[&str] = &[$($(stringify!($name),)*)*];

            /// Takes `value` for the setting `name`, and says which servers have a use for it.
            pub(super) fn set(&mut self, name: &str, value: &Field<'_>) -> Result<Scope, Error> {
                $($(if same_word(name, stringify!($name)) {
                    self.$name = Some($read(value)?);
                    return Ok(Scope::$scope);
                })*)*
                Err(value.invalid("is not a setting that can be tuned"))
            }
        }

        impl std::fmt::Debug for Tuning {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut out = f.debug_map();
                $($(out.entries(self.$name.iter().map(|it| (stringify!($name), it)));)*)*
                out.finish()
            }
        }
    };
}

tuning! {
    Any {
        versions: Vec<Version> = versions,
        tasks: bool = flag,
        log_level: LogLevel = log_level,
        probe_timeout: Duration = time,
        max_call_time: Duration = time,
        input_timeout: Duration = time,
        max_in_flight: usize = count,
        max_pages: usize = count,
        max_rounds: u32 = count,
        max_message_size: usize = count,
        max_depth: usize = count,
        memory_budget: usize = count,
        backoff_first: Duration = time,
        backoff_longest: Duration = time,
        backoff_crash_loop: u32 = count,
        backoff_stable: Duration = time,
        health_check_interval: Duration = time,
        health_check_timeout: Duration = time,
        health_check_ping: bool = flag,
    }
    Stdio {
        stderr_tail: usize = count,
        stderr_backlog: usize = count,
        flush_grace: Duration = time,
        stdin_grace: Duration = time,
        terminate_grace: Duration = time,
        kill_grace: Duration = time,
        drain_grace: Duration = time,
        spare_descendants: bool = flag,
    }
    Http {
        keepalive: Duration = time,
        close_timeout: Duration = time,
        dial_timeout: Duration = time,
        max_step_ups: u32 = count,
        max_document_size: usize = count,
        request_timeout: Duration = time,
        login_timeout: Duration = time,
    }
}

/// Calls the setter if there is a value for it.
pub(crate) fn set<T, V>(target: T, value: Option<V>, setter: impl FnMut(T, V) -> T) -> T {
    value.into_iter().fold(target, setter)
}

impl Tuning {
    pub(super) fn client(&self, mut builder: ClientBuilder) -> ClientBuilder {
        builder = set(builder, self.versions.clone(), ClientBuilder::versions);
        builder = set(builder, self.tasks, ClientBuilder::tasks);
        builder = set(builder, self.log_level.clone(), ClientBuilder::log_level);
        builder = set(builder, self.probe_timeout, ClientBuilder::probe_timeout);
        builder = set(builder, self.max_call_time, ClientBuilder::max_call_time);
        builder = set(builder, self.input_timeout, ClientBuilder::input_timeout);
        builder = set(builder, self.max_in_flight, ClientBuilder::max_in_flight);
        builder = set(builder, self.max_pages, ClientBuilder::max_pages);
        builder = set(builder, self.max_rounds, ClientBuilder::max_rounds);
        builder = set(builder, self.memory_budget, ClientBuilder::memory_budget);
        builder = set(builder, self.limits(), ClientBuilder::limits);
        builder = set(builder, self.backoff(), ClientBuilder::backoff);
        set(builder, self.health_check(), ClientBuilder::health_check)
    }

    #[cfg(any(unix, windows))]
    pub(super) fn command(&self, mut command: Command) -> Command {
        command = set(command, self.stderr_tail, Command::stderr_tail);
        command = set(command, self.stderr_backlog, Command::stderr_backlog);
        command = set(command, self.flush_grace, Command::flush_grace);
        command = set(command, self.stdin_grace, Command::stdin_grace);
        command = set(command, self.terminate_grace, Command::terminate_grace);
        command = set(command, self.kill_grace, Command::kill_grace);
        command = set(command, self.drain_grace, Command::drain_grace);
        set(command, self.spare_descendants, Command::spare_descendants)
    }

    fn limits(&self) -> Option<Limits> {
        self.max_message_size.or(self.max_depth)?;
        let limits = set(Limits::default(), self.max_message_size, Limits::max_message_size);
        Some(set(limits, self.max_depth, Limits::max_depth))
    }

    fn backoff(&self) -> Option<Backoff> {
        let time = self.backoff_first.or(self.backoff_longest).or(self.backoff_stable);
        let mut backoff = Backoff::default();
        backoff.first = self.backoff_first.unwrap_or(backoff.first);
        backoff.longest = self.backoff_longest.unwrap_or(backoff.longest);
        backoff.crash_loop = self.backoff_crash_loop.unwrap_or(backoff.crash_loop);
        backoff.stable = self.backoff_stable.unwrap_or(backoff.stable);
        (time.is_some() || self.backoff_crash_loop.is_some()).then_some(backoff)
    }

    /// Either time turns the check on, and serves for the other too.
    fn health_check(&self) -> Option<HealthCheck> {
        let interval = self.health_check_interval.or(self.health_check_timeout)?;
        let mut check = HealthCheck::new(interval, self.health_check_timeout.unwrap_or(interval));
        check.ping = self.health_check_ping.unwrap_or(check.ping);
        Some(check)
    }
}

fn time(field: &Field<'_>) -> Result<Duration, Error> {
    field.duration(SECOND)
}

fn flag(field: &Field<'_>) -> Result<bool, Error> {
    field.flag()
}

fn count<T: TryFrom<u64>>(field: &Field<'_>) -> Result<T, Error> {
    let whole = field.number().filter(|it| *it >= 0.0 && it.fract() == 0.0);
    let count = whole.and_then(|it| T::try_from(it as u64).ok());
    count.ok_or_else(|| field.invalid("must be a whole number that is not negative or huge"))
}

fn log_level(field: &Field<'_>) -> Result<LogLevel, Error> {
    let level = LogLevel::from(&*field.text()?.trim().to_ascii_lowercase());
    let fault = || field.invalid("must be a log level, such as debug, info, warning or error");
    level.severity().map(|_| level).ok_or_else(fault)
}

fn versions(field: &Field<'_>) -> Result<Vec<Version>, Error> {
    let names = match field.text() {
        Ok(text) => text.split(',').collect(),
        Err(_) => field.strings()?,
    };
    let versions: Option<Vec<_>> = names.iter().map(|it| Version::parse(it.trim())).collect();
    let fault = || field.invalid("must name revisions of the protocol, such as 2025-11-25");
    versions.filter(|it| !it.is_empty()).ok_or_else(fault)
}
