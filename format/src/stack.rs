//! The symbol by which GPU code asks the runtime for more stack.
//!
//! Counting makes frames larger, and only the stack limit bounds a recursion. A module that counts
//! in one defines [`PREFIX`] and then the factor that it needs, in decimal. Stored binaries hold
//! the name, so it never changes.

pub const PREFIX: &str = "__gpupgo_stack_times_";

pub fn symbol(factor: u8) -> String {
    format!("{PREFIX}{factor}")
}

/// The factor of the symbol that `text` starts with.
pub fn factor(text: &[u8]) -> Option<u8> {
    let rest = text.strip_prefix(PREFIX.as_bytes())?;
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_is_read_up_to_the_end_of_its_symbol() {
        assert_eq!(factor(b"__gpupgo_stack_times_4"), Some(4));
        assert_eq!(factor(b"__gpupgo_stack_times_12[1];"), Some(12));
        assert_eq!(factor(b"__gpupgo_stack_times_\0"), None);
        assert_eq!(factor(b"__gpupgo_stack_times_4096"), None);
    }
}
