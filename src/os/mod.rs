//! What the collector asks of Linux and libc.

pub mod cgroup;
pub mod output;
pub mod trim;

pub use output::warn;
