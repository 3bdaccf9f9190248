//! What the collector has done, and the views of it that users read.

pub mod cycle;
mod journal;
pub mod ledger;
mod log;
mod log_file;
pub mod pauses;
pub mod profiler;
mod ring;
pub mod views;

pub use journal::Journal;
pub use log::LogBatch;
