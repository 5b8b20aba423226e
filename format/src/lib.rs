//! Layouts, readers and writers of what gpupgo stores.

#![forbid(unsafe_code)]

pub mod host;
pub mod names;
pub mod table;
