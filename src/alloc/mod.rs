//! Allocation: slots from per-mutator caches, the account of malloc, and recycled buffers.

mod cache;
mod malloc;
mod recycler;

pub use cache::{Cache, Run};
pub use malloc::MallocAccount;
pub use recycler::{MOST_BUFFERS, Recycler};
