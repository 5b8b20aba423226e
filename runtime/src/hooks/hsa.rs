//! Reads counters before HSA frees them, whether its calls reach us by symbol or by its tool table.

mod calls;
pub mod rebind;
pub mod tool;

pub use self::calls::*;
