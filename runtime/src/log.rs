//! Lines on standard error. The `log` crate's one logger belongs to the program.

use std::fmt::Arguments;
use std::sync::Mutex;

use crate::{Error, settings, sys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    Error,
    /// What was found and written.
    Info,
    /// Each function's counters, too.
    Dump,
}

pub fn enabled(level: Level) -> bool {
    level <= settings::get().log
}

pub fn print(message: Arguments<'_>) {
    let line = format!("gpupgo: {message}").replace('\n', "\\n") + "\n";
    sys::write_stderr(line.as_bytes());
}

static REPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn has_reported() -> bool {
    !REPORTED
        .try_lock()
        .is_ok_and(|reported| reported.is_empty())
}

/// Prints a failure once, however often it recurs.
pub fn report(message: Arguments<'_>) -> Error {
    let text = message.to_string();
    // A fork can leave the lock held for ever, and a repeated line is better than a hang.
    if let Ok(mut reported) = REPORTED.try_lock() {
        if reported.contains(&text) {
            return Error;
        }
        reported.push(text);
    }
    if enabled(Level::Error) {
        print(message);
    }
    Error
}

/// Reports a failure, and gives the [`Error`] that stands for it.
macro_rules! error {
    ($($message:tt)*) => { $crate::log::report(format_args!($($message)*)) };
}

macro_rules! info {
    ($($message:tt)*) => {
        if $crate::log::enabled($crate::log::Level::Info) {
            $crate::log::print(format_args!($($message)*));
        }
    };
}

pub(crate) use {error, info};
