//! What the collector asks of Linux and libc.

pub mod cgroup;
pub mod clock;
pub mod descriptors;
pub mod memory;
pub mod output;
pub mod top_guard;
pub mod trim;

pub use output::warn;
