//! The plugin that every compiler loads.
