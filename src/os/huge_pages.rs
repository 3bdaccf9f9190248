//! Backs a piece of fresh memory with one transparent huge page.
//!
//! Ruby switches huge pages off for the whole process, since they waste memory in stacks and in malloc. They are let
//! in for one fault of advised memory, and then all is put back. So no child inherits the change, and the kernel never
//! refills a piece that has since been given back.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong};

use super::clock::monotonic_ns;
use super::memory::{page_bytes, prefault};
use super::output::SavedErrno;

pub const BYTES: usize = 2 << 20;
/// `PR_GET_THP_DISABLE`'s answer when they are off altogether; and Linux 6.18's flag that excepts advised memory.
const DISABLED: c_int = 1;
const EXCEPT_ADVISED: c_ulong = 1 << 1;
/// A fault that takes longer than the default pause target has had to compact the machine's memory.
const STALL_NS: u64 = 2_000_000;

#[derive(Default)]
pub struct HugePages {
    has_any: Cell<bool>,
    is_forbidden: Cell<bool>,
    /// After each stall or refusal, twice as many pieces go without.
    rest: Cell<u32>,
    to_skip: Cell<u32>,
}

fn control(option: c_int, disable: c_ulong, flags: c_ulong) -> c_int {
    // SAFETY: both options that it is given take only integers.
    unsafe { libc::prctl(option, disable, flags, 0 as c_ulong, 0 as c_ulong) }
}

fn advise(start: usize, len: usize, advice: c_int) -> bool {
    // SAFETY: no advice that it is given changes any contents, and each fails cleanly on a bad range.
    unsafe { libc::madvise(start as _, len, advice) == 0 }
}

fn is_resident(address: usize) -> bool {
    let mut state = 0;
    // SAFETY: one page needs one byte.
    unsafe { libc::mincore(address as _, 1, &mut state) == 0 && state & 1 != 0 }
}

impl HugePages {
    pub fn allow(&self, allowed: bool) {
        self.is_forbidden.set(!allowed);
    }

    /// Returns whether all of the aligned piece at `start` is now resident.
    pub fn fault_in(&self, start: usize) -> bool {
        if self.is_forbidden.get() || self.to_skip.replace(self.to_skip.get().saturating_sub(1)) > 0 {
            return false;
        }
        let (_errno, before_ns) = (SavedErrno::save(), monotonic_ns());
        let is_off = control(libc::PR_GET_THP_DISABLE, 0, 0) == DISABLED;
        let is_let_in = !is_off || control(libc::PR_SET_THP_DISABLE, 1, EXCEPT_ADVISED) == 0;
        if is_let_in && advise(start, BYTES, libc::MADV_HUGEPAGE) {
            prefault(start, page_bytes());
            advise(start, BYTES, libc::MADV_NOHUGEPAGE);
        }
        if is_off {
            control(libc::PR_SET_THP_DISABLE, 1, 0);
        }
        let is_huge = is_resident(start + BYTES - page_bytes());
        let went_well = is_huge && monotonic_ns() - before_ns < STALL_NS;
        self.rest.update(|rest| if went_well { rest / 2 } else { rest.saturating_mul(2).max(1) });
        self.to_skip.set(if went_well { 0 } else { self.rest.get() });
        self.has_any.update(|had| had || is_huge);
        is_huge
    }

    /// Comes before pages are given back. Part of a huge page would otherwise stay charged until memory is short.
    pub fn split(&self, start: usize, len: usize) {
        if self.has_any.get() {
            advise(start, len, libc::MADV_COLD);
        }
    }
}
