//! The wording of messages that are not errors.

use std::fmt::Display;

/// Tells the user something that does not stop the command.
pub fn note(message: impl Display) {
    eprintln!("gpupgo: note: {message}");
}

/// "1 profile", "2 profiles".
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
