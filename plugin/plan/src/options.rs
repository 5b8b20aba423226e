//! The words that steer the passes: pass parameters, and `GPUPGO_OPTIONS`.

use std::ops::RangeInclusive;

/// The environment variable that holds options, separated by commas.
pub const VARIABLE: &str = "GPUPGO_OPTIONS";

const SLOTS: RangeInclusive<u32> = 1..=4096;
const THREADS: RangeInclusive<u32> = 1..=1024;
const REGISTERS: RangeInclusive<u32> = 0..=128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Copies of each cell. By default a budget decides.
    pub slots: Option<u32>,
    pub promote: bool,
    /// Whether waves, lanes and divergence are counted at each branch.
    pub divergence: bool,
    /// Whether the transactions of each access to memory are counted.
    pub memory: bool,
    /// The most 32-bit lane registers that a function may count in. By default the target decides.
    pub registers: Option<u32>,
    /// The largest workgroup that a kernel with no launch bounds must stay fit for. By default it
    /// is the largest that the kernel's plain build can have.
    pub max_threads: Option<u32>,
    /// Whether LLVM's IR counters also go into the device libraries.
    pub library: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "unknown option '{word}' in {origin}; the options are slots=N, registers=N, \
         max-threads=N, divergence, memory, count-library, promote and no-promote"
    )]
    Unknown { word: String, origin: &'static str },
    #[error("option '{word}' in {origin} needs a number from {} to {}", range.start(), range.end())]
    Number {
        word: String,
        origin: &'static str,
        range: RangeInclusive<u32>,
    },
}

impl Default for Options {
    fn default() -> Self {
        Self {
            slots: None,
            promote: true,
            divergence: false,
            memory: false,
            registers: None,
            max_threads: None,
            library: false,
        }
    }
}

impl Options {
    /// Reads the variable's value, then the pass parameters, so that a parameter wins.
    pub fn parse(variable: &str, parameters: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        for word in variable.split(',') {
            options.apply(word.trim(), VARIABLE)?;
        }
        for word in parameters.split(';') {
            options.apply(word.trim(), "the pass parameters")?;
        }
        Ok(options)
    }

    fn apply(&mut self, word: &str, origin: &'static str) -> Result<(), Error> {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let number = |range: RangeInclusive<u32>| match value.trim().parse() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => Err(Error::Number {
                word: word.into(),
                origin,
                range,
            }),
        };
        match (word, name.trim()) {
            ("", _) => {}
            ("divergence", _) => self.divergence = true,
            ("memory", _) => self.memory = true,
            ("count-library", _) => self.library = true,
            ("promote", _) => self.promote = true,
            ("no-promote", _) => self.promote = false,
            (_, "slots") => self.slots = Some(number(SLOTS)?),
            (_, "registers") => self.registers = Some(number(REGISTERS)?),
            (_, "max-threads") => self.max_threads = Some(number(THREADS)?),
            _ => {
                let word = word.into();
                return Err(Error::Unknown { word, origin });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_overrides_the_variable() {
        let options = Options::parse("slots=8, no-promote,registers=3,", "slots=64;promote");
        let expected = Options {
            slots: Some(64),
            promote: true,
            divergence: false,
            memory: false,
            registers: Some(3),
            max_threads: None,
            library: false,
        };
        assert_eq!(options, Ok(expected));
    }

    #[test]
    fn an_unknown_word_lists_the_known_ones() {
        let message = Options::parse("no-promote=1", "").unwrap_err().to_string();
        for part in ["'no-promote=1'", VARIABLE, "slots=N", "registers=N"] {
            assert!(message.contains(part), "{message}");
        }
    }

    #[test]
    fn a_bad_number_gives_the_range() {
        for word in ["slots", "slots=", "slots=0", "slots=-1", "slots=4097"] {
            let message = Options::parse("", word).unwrap_err().to_string();
            assert!(message.contains("from 1 to 4096"), "{message}");
        }
    }
}
