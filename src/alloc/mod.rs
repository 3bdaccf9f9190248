//! Allocation: slots from per-mutator caches, and the account of malloc.

mod cache;
mod malloc;

pub use cache::{Cache, Run};
pub use malloc::MallocAccount;
