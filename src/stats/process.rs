//! The counts of all of a process's heaps together.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::views::Counts;

/// Each only rises, and sums are taken by the reader, so a reading needs no lock to be consistent.
#[derive(Default)]
pub(super) struct ProcessCounts([AtomicU64; 6]);

impl ProcessCounts {
    #[inline]
    pub fn add(&self, Counts { minor, major, global_minor, global_major, marking_ns, sweeping_ns }: Counts) {
        let amounts = [minor, major, global_minor, global_major, marking_ns, sweeping_ns];
        for (count, more) in self.0.iter().zip(amounts).filter(|&(_, more)| more > 0) {
            count.fetch_add(more, Relaxed);
        }
    }

    pub fn read(&self) -> Counts {
        let [minor, major, global_minor, global_major, marking_ns, sweeping_ns] =
            self.0.each_ref().map(|count| count.load(Relaxed));
        Counts { minor, major, global_minor, global_major, marking_ns, sweeping_ns }
    }
}
