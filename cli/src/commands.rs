//! The subcommands: their options, and the order in which each calls on the layers below.

pub mod build_plugin;
pub mod cc;
pub mod doctor;
pub mod examples;
pub mod flags;
mod gates;
mod losses;
pub mod merge;
pub mod report;
pub mod run;
pub mod test;
