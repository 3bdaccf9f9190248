//! Keeps glibc from shrinking its heap after a sweep, only to fault the same pages in again.
//!
//! `free` gives back what borders the top of the heap, and that is where the buffers of one nursery lie when they die
//! together. A block allocated above them turns their space into a hole, which the next buffers reuse and a trim still
//! releases. Raising `M_TRIM_THRESHOLD` would do the same, but in every thread's arena, where no trim reaches the top.

use super::output::SavedErrno;

/// Too large for most holes, and below the least size that glibc maps on its own. Nothing is stored in it.
const BYTES: usize = 120 << 10;
/// A few holes may be that large all the same.
const TRIES: usize = 4;

fn heap_end() -> usize {
    // SAFETY: with no increment, this only reads.
    unsafe { libc::sbrk(0) as usize }
}

#[derive(Default)]
pub struct TopGuard {
    block: Vec<u8>,
    /// How many trims had been done when it was placed.
    trims: u64,
    /// Where the heap ended at the last look.
    end: usize,
}

impl TopGuard {
    /// Call it while the buffers are still allocated. It moves only upwards, except once after each trim.
    pub fn place(&mut self, trims: u64) {
        let _errno = SavedErrno::save();
        let reserve = |_| Some(Vec::new()).and_then(|mut block| block.try_reserve_exact(BYTES).ok().map(|()| block));
        let highest = [(); TRIES].map(reserve).into_iter().flatten().max_by_key(|block| block.as_ptr());
        if let Some(block) = highest.filter(|block| block.as_ptr() > self.block.as_ptr() || trims != self.trims) {
            (self.block, self.trims) = (block, trims);
        }
        self.end = heap_end();
    }

    /// Places it again if the heap has grown. Just then no hole is likely to take it, as one may by the nursery's end.
    pub fn follow(&mut self) {
        let end = heap_end();
        if std::mem::replace(&mut self.end, end) < end && self.block.capacity() > 0 {
            self.place(self.trims);
        }
    }
}
