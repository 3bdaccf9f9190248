//! Settings, as people type them.

mod settings;
mod tuning;
mod values;

pub use settings::{Setting, Settings, variable_names};
pub use tuning::Tuning;
pub use values::{LogTarget, MemoryLimit, Torture};
