//! The dates in a task, as ISO 8601 text.

use alloc::{format, string::String};

use crate::Time;

/// The one date that this crate writes, which is not worth a calendar library.
pub(super) fn iso_8601(time: Time) -> String {
    let elapsed = time.since(Time::ZERO);
    let seconds = elapsed.as_secs();
    // Years are counted from 1 March, which puts each leap day at the end of its year.
    let days = seconds / 86_400 + 719_468;
    let (cycle, day_of_cycle) = (days / 146_097, days % 146_097);
    let year_of_cycle =
        (day_of_cycle - day_of_cycle / 1460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
    let day_of_year =
        day_of_cycle - (365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100);
    let months = (5 * day_of_year + 2) / 153;
    let (month, day) = ((months + 2) % 12 + 1, day_of_year - (153 * months + 2) / 5 + 1);
    let year = cycle * 400 + year_of_cycle + u64::from(month <= 2);
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z",
        elapsed.subsec_millis()
    )
}
