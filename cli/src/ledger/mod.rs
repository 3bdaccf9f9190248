//! Reads ledgers, as people keep them, in bounded memory.

pub mod line;
pub mod processes;
pub mod reader;
pub mod record;
mod source;
