//! What the plugin does to a module.
//!
//! [`lower`], [`promote`] and [`define`] work on a GPU module, in that order, and tell each other
//! all that they need through the module: its table and its calls of the helper. [`host`] works on
//! the CPU's module.

pub mod block_sizes;
mod boundaries;
pub mod branches;
mod call_targets;
pub mod cost;
pub mod coverage;
pub mod define;
mod graph;
mod groups;
pub mod host;
mod increments;
pub mod launch_bounds;
pub mod library;
pub mod lower;
pub mod memory;
mod places;
pub mod pressure;
mod profile_kind;
pub mod profile_use;
pub mod promote;
mod stack;
mod tallies;
pub mod upstream;
