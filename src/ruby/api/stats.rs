//! `GC.stat`, `GC.stat_heap` and `GC.latest_gc_info`.

use crate::collector::Collector;
use crate::host::Host;
use crate::ruby::Space;
use crate::stats::views::{ClassStat, Counts, HeapStat, Latest};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

#[unsafe(no_mangle)]
pub extern "C" fn tally_counts(space: &Space, whole_process: bool, out: &mut MaybeUninit<Counts>) {
    out.write(space.locked(|collector, lock| match whole_process {
        true => collector.process_counts(lock),
        false => collector.counts(lock, Some(collector.host.current_mutator())),
    }));
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_heap_stat(space: &Space, out: &mut MaybeUninit<HeapStat>) {
    out.write(space.locked(Collector::heap_stat));
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_allocated_objects(space: &Space) -> u64 {
    space.locked(Collector::allocated_objects)
}

/// Returns how many size classes there are.
///
/// # Safety
/// `out` has room for `MAX_CLASSES`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tally_class_stats(space: &Space, out: *mut ClassStat) -> usize {
    space.locked(|collector, lock| {
        for class in &collector.heap.classes {
            // SAFETY: as the caller promises.
            unsafe { out.add(class.index).write(collector.class_stat(lock, class)) };
        }
        collector.heap.classes.len()
    })
}

/// Takes no lock, and is safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn tally_latest(space: &Space, out: &mut MaybeUninit<Latest>) {
    let weak = &space.host().weak;
    let (weak_references, retained_weak_references) = (weak.latest.load(Relaxed), weak.latest_retained.load(Relaxed));
    out.write(Latest { weak_references, retained_weak_references, ..space.collector.latest() });
}
