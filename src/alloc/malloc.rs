//! The account of memory that objects own outside the heap. Any thread may add to it, with no lock.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct MallocAccount {
    allocated: AtomicU64,
    freed: AtomicU64,
    /// The value of `allocated` from which the collector wants to be called.
    gate: AtomicU64,
    /// Whether it wants to be called before a realloc too.
    pub stressed: AtomicBool,
}

impl MallocAccount {
    #[inline(always)]
    pub fn add(&self, bytes: usize) {
        self.allocated.fetch_add(bytes as u64, Relaxed);
    }

    #[inline(always)]
    pub fn remove(&self, bytes: usize) {
        self.freed.fetch_add(bytes as u64, Relaxed);
    }

    /// Whether the collector should have its turn before the next malloc.
    #[inline(always)]
    pub fn at_gate(&self) -> bool {
        self.allocated.load(Relaxed) >= self.gate.load(Relaxed)
    }

    pub fn set_gate(&self, after_bytes: u64) {
        self.gate.store(self.allocated() + after_bytes, Relaxed);
    }

    pub fn allocated(&self) -> u64 {
        self.allocated.load(Relaxed)
    }

    pub fn freed(&self) -> u64 {
        self.freed.load(Relaxed)
    }

    /// Extensions mix `xmalloc` with `free` and `malloc` with `xfree`, so this drifts, and may be negative. Only
    /// its changes mean much.
    pub fn net(&self) -> i64 {
        self.allocated().wrapping_sub(self.freed()) as i64
    }
}
