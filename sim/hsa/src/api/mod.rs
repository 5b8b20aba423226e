//! The C interface. Each function is named after its HSA function, whose contract it assumes.

mod agent;
mod arguments;
mod copy;
mod executable;
mod lifetime;
mod link_map;
mod loader_extension;
mod managed;
mod memory;
mod queue;
mod reader;
mod signal;
mod system;
mod table;
mod tools;
