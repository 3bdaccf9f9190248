//! Settings, as people type them.

mod profile;
mod settings;
mod tuning;
mod values;

pub use profile::{ProfileSettings, ProfileTarget};
pub use settings::{Setting, Settings, variable_names};
pub use tuning::Tuning;
pub use values::{LogTarget, MemoryLimit, Torture};
