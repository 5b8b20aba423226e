//! The library's symbols, and the requests that they become.

pub mod exports;
mod request;
