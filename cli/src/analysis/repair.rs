//! Puts right what clang's coverage mappings get wrong. Each fault has a file.

mod directives;
mod elif;
mod entries;
mod gaps;
mod hidden;
mod includes;
mod macro_arguments;
mod macro_arms;
mod macros;
mod openmp;
mod selects;
mod statements;
mod surplus;

pub use elif::end_skips_at_elif;
pub use entries::forget_shared_entry;
pub use gaps::add_missing_gaps;
pub use includes::lists_by_file;
pub use macro_arguments::forget_macro_arguments;
pub use macro_arms::{drop_discarded_arms, forget_doubtful_arms};
pub use macros::{forget_uncounted_branches, widen_macros};
pub use openmp::{forget_under_directives, openmp_caller};
pub use selects::count_only_selected_arms;
pub use surplus::take_off_surplus;
