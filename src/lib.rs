//! tally: a non-moving, generational, time-sliced garbage collector for CRuby.
//!
//! Each module imports only from those above it. `docs/architecture.md` explains the design.

pub mod os;

pub mod config;

pub mod stats;
