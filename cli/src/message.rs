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

/// The first few of `names`.
pub fn sample(names: &[impl Display]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|n| n.to_string()).collect();
    let more = if names.len() > SHOWN { ", ..." } else { "" };
    shown.join(", ") + more
}
