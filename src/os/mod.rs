//! What the collector asks of Linux and libc.

pub mod cgroup;
pub mod clock;
pub mod memory;
pub mod output;
pub mod stopper;
pub mod trim;

pub use output::warn;
