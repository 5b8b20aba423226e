//! The environment variables that tune the runtime, read once.

use std::env;
use std::sync::OnceLock;
use std::time::Duration;

use super::sys;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    Error,
    /// What was found and written.
    Info,
    /// Each function's counters, too.
    Dump,
}

pub struct Settings {
    pub log: Level,
    /// How long to wait for running kernels, for a copy from a GPU, or for a file's lock.
    pub timeout: Duration,
    /// The time between periodic writes.
    pub period: Option<Duration>,
}

pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let verbose = env::var_os("LLVM_PROFILE_VERBOSE").is_some();
        let default_level = if verbose { Level::Info } else { Level::Error };
        let seconds = |name| read(name, "a positive number of seconds", parse_seconds);
        Settings {
            log: read("GPUPGO_LOG", "off, error, info or dump", parse_level)
                .unwrap_or(default_level),
            timeout: seconds("GPUPGO_TIMEOUT").unwrap_or(DEFAULT_TIMEOUT),
            period: seconds("GPUPGO_PERIOD"),
        }
    })
}

fn read<T>(name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let text = env::var_os(name).filter(|text| !text.is_empty())?;
    let text = text.to_string_lossy();
    let value = parse(text.trim());
    if value.is_none() {
        let text = text.replace('\n', "\\n");
        sys::write_stderr(
            format!("gpupgo: ignoring {name}={text}: expected {expected}\n").as_bytes(),
        );
    }
    value
}

/// Takes the `log` crate's levels too, as the plugin reads the same variable.
fn parse_level(text: &str) -> Option<Level> {
    match text.to_ascii_lowercase().as_str() {
        "off" => Some(Level::Off),
        "error" | "warn" | "0" => Some(Level::Error),
        "info" | "debug" | "1" => Some(Level::Info),
        "dump" | "trace" => Some(Level::Dump),
        _ => None,
    }
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?)
        .ok()
        .filter(|time| !time.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_are_positive_and_finite() {
        assert_eq!(parse_seconds("0.25"), Some(Duration::from_millis(250)));
        for text in ["0", "-1", "inf", "nan", "1e400", "5s"] {
            assert_eq!(parse_seconds(text), None, "{text}");
        }
    }
}
