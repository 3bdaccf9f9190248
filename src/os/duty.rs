//! Who serves a request: the thread that is already at work, or a new one.
//!
//! The atomics come from the parent module, so that `tests/loom` can run this file on loom's.

use super::{AtomicU64, Ordering};

const IDLE: u64 = 0;
/// Set beside the pid when a request arrives while its thread is at work.
const AGAIN: u64 = 1 << 32;

/// `IDLE`, or the pid whose thread is at work. Another pid was inherited through a fork, and means idle.
#[derive(Default)]
pub struct Duty(AtomicU64);

impl Duty {
    /// Returns true if the caller must start a thread, or else [`Duty::abandon`] the request.
    pub fn request(&self, pid: u32) -> bool {
        let pid = u64::from(pid);
        self.change(|state| if state & !AGAIN == pid { pid | AGAIN } else { pid }) & !AGAIN != pid
    }

    pub fn abandon(&self) {
        self.0.store(IDLE, Ordering::Release);
    }

    /// Called by the thread after each round of work. Returns true if it must do another.
    pub fn finish_round(&self) -> bool {
        self.change(|state| if state & AGAIN == 0 { IDLE } else { state & !AGAIN }) & AGAIN != 0
    }

    pub fn is_busy(&self, pid: u32) -> bool {
        self.0.load(Ordering::Acquire) & !AGAIN == u64::from(pid)
    }

    /// Returns the state before.
    fn change(&self, next: impl Fn(u64) -> u64) -> u64 {
        let (Ok(before) | Err(before)) =
            self.0.fetch_update(Ordering::AcqRel, Ordering::Acquire, |state| Some(next(state)));
        before
    }
}
