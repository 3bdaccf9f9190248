//! What the collector has done, and the views of it that users read.

pub mod cycle;
pub mod views;
