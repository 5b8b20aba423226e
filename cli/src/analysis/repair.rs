//! Puts right what clang's coverage mappings get wrong. Each fault has a file.

mod constexpr_if;
mod gaps;
mod includes;
mod macro_arms;
mod macros;
mod statements;

pub use constexpr_if::follow_constexpr_ifs;
pub use gaps::add_missing_gaps;
pub use includes::lists_by_file;
pub use macro_arms::{drop_discarded_arms, forget_doubtful_arms};
pub use macros::{forget_uncounted_branches, widen_macros};
