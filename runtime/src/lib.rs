//! Gathers GPU counters and writes profiles.
