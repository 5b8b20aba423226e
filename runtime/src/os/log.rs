//! Lines on standard error. The `log` crate's one logger belongs to the program.

use std::fmt::Arguments;
use std::sync::Mutex;

pub use super::settings::Level;
use super::{Error, settings, sys};

pub fn enabled(level: Level) -> bool {
    level <= settings::get().log
}

pub fn print(message: Arguments<'_>) {
    let line = format!("gpupgo: {message}").replace('\n', "\\n") + "\n";
    sys::write_stderr(line.as_bytes());
}

/// Prints a failure from a signal handler, once the settings have been read.
pub fn print_without_allocating(message: Arguments<'_>) {
    if enabled(Level::Error) {
        let line = format_args!("gpupgo: {message}\n");
        sys::write_stderr(sys::format_into(&mut [0; 512], line));
    }
}

/// Each failure so far, the latest last.
static REPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn has_reported() -> bool {
    !REPORTED.try_lock().is_ok_and(|it| it.is_empty())
}

pub fn last_failure() -> String {
    let last = REPORTED.try_lock().ok().and_then(|it| it.last().cloned());
    last.unwrap_or_else(|| "the runtime failed".to_owned())
}

/// Prints a failure once, however often it recurs.
pub fn report(message: Arguments<'_>) -> Error {
    let text = message.to_string();
    // A fork can leave the lock held for ever, and a repeated line is better than a hang.
    if let Ok(mut reported) = REPORTED.try_lock() {
        let earlier = reported.extract_if(.., |earlier| *earlier == text).count();
        reported.push(text);
        if earlier > 0 {
            return Error;
        }
    }
    if enabled(Level::Error) {
        print(message);
    }
    Error
}

/// Reports a failure, and gives the [`Error`] that stands for it.
macro_rules! error {
    ($($message:tt)*) => { $crate::os::log::report(format_args!($($message)*)) };
}

macro_rules! info {
    ($($message:tt)*) => {
        if $crate::os::log::enabled($crate::os::log::Level::Info) {
            $crate::os::log::print(format_args!($($message)*));
        }
    };
}

pub(crate) use {error, info};
