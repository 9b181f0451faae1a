//! `SOURCE_DATE_EPOCH`: the date that every member of a wheel gets, so that two builds give the same bytes.

use anyhow::Result;
use zip::DateTime;

use crate::base::error::refuse;

const SECONDS_PER_DAY: i64 = 86_400;
/// The first and the last second that a zip can hold, in 1980 and in 2107.
const EARLIEST: i64 = 315_532_800;
const LATEST: i64 = 4_354_819_198;

/// `None` if the variable is not set, or is empty.
pub fn of_source() -> Result<Option<DateTime>> {
    let value = std::env::var_os("SOURCE_DATE_EPOCH").unwrap_or_default();
    let text = value.to_string_lossy();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let Ok(seconds) = text.trim().parse() else {
        refuse!("SOURCE_DATE_EPOCH is `{text}`, which is no whole number"; "set it to the seconds since 1970, or unset it");
    };
    from_unix_seconds(seconds).map(Some)
}

fn from_unix_seconds(seconds: i64) -> Result<DateTime> {
    let since_1980 = seconds.clamp(EARLIEST, LATEST) - EARLIEST;
    let (mut days, time) = (since_1980 / SECONDS_PER_DAY, since_1980 % SECONDS_PER_DAY);
    let (mut year, mut month) = (1980, 1);
    while days >= days_in(year, month) {
        days -= days_in(year, month);
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    let [day, hour, minute, second] = [days + 1, time / 3600, time / 60 % 60, time % 60].map(|number| number as u8);
    Ok(DateTime::from_date_and_time(year, month, day, hour, minute, second)?)
}

fn days_in(year: u16, month: u8) -> i64 {
    match month {
        2 if year.is_multiple_of(4) && year != 2100 => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[test]
fn a_date_is_in_utc_and_within_what_a_zip_can_hold() {
    for (seconds, expected) in [
        (0, "1980-01-01 00:00:00"),
        (1_709_251_198, "2024-02-29 23:59:58"),
        (1_735_689_600, "2025-01-01 00:00:00"),
        (i64::MAX, "2107-12-31 23:59:58"),
    ] {
        assert_eq!(from_unix_seconds(seconds).unwrap().to_string(), expected);
    }
}
