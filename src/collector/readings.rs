//! Derives every view of the heap from the size classes' counters.

use super::Collector;
use super::books::Owner;
use crate::heap::SizeClass;
use crate::host::Host;
use crate::stats::cycle::Boundary;
use crate::stats::views::{ClassStat, Counts, HeapStat};
use crate::units::BLOCK_BYTES;

const PAGE: u64 = BLOCK_BYTES as u64;

impl<H: Host> Collector<H> {
    /// For one mutator, or for the process.
    pub fn counts(&self, mutator: Option<u64>) -> Counts {
        match mutator {
            Some(id) => self.with_cache(id, |cache| cache.counts.get()).unwrap_or_default(),
            None => self.books.totals.get(),
        }
    }

    fn allocated(&self, class: &SizeClass) -> u64 {
        class.handed_out.get() - self.caches.borrow().iter().map(|cache| cache.unused(class.index)).sum::<u64>()
    }

    pub fn allocated_objects(&self) -> u64 {
        self.heap.classes.iter().map(|class| self.allocated(class)).sum()
    }

    pub fn class_stat(&self, class: &SizeClass) -> ClassStat {
        let (allocated, freed, held) = (self.allocated(class), class.freed.get(), class.held.get());
        let slots = class.blocks.get() * class.slots as u64;
        ClassStat {
            slot_size: class.slot_size as u64,
            eden_pages: class.blocks.get(),
            eden_slots: slots,
            live_slots: allocated - freed - held,
            free_slots: slots - (allocated - freed),
            final_slots: held,
            total_allocated_pages: class.total_blocks.get(),
            total_allocated_objects: allocated,
            total_freed_objects: freed,
            force_major_gc_count: class.forced_majors.get(),
            force_incremental_marking_finish_count: class.forced_finishes.get(),
        }
    }

    /// Blocks in use, and their slots.
    pub(super) fn eden(&self) -> (u64, u64) {
        self.heap.classes.iter().fold((0, 0), |(pages, slots), class| {
            (pages + class.blocks.get(), slots + class.blocks.get() * class.slots as u64)
        })
    }

    /// The ledger's columns, but for `live`. Garbage that is not `owner`'s is pending.
    pub(super) fn boundary(&self, owner: Option<Owner>) -> Boundary {
        let heap = &self.heap;
        let mut now = Boundary { capacity: heap.held_blocks() as u64 * PAGE, ..Boundary::default() };
        for class in &heap.classes {
            now.reserve += class.blocks.get() * (PAGE - class.bytes(class.slots as u64));
            now.allocated += class.bytes(self.allocated(class));
            now.reclaimed += class.bytes(class.freed.get());
            now.pending += class.bytes(class.held.get());
        }
        now.used = now.allocated - now.reclaimed;
        now.free = now.capacity - now.reserve - now.used;
        for (whose, bytes) in
            [(self.books.young_owner(), &heap.young_garbage_bytes), (Owner::Major, &heap.old_garbage_bytes)]
        {
            *(if owner == Some(whose) { &mut now.garbage } else { &mut now.pending }) += bytes.get();
        }
        now
    }

    pub fn heap_stat(&self) -> HeapStat {
        let (heap, books, nursery, pacer) = (&self.heap, &self.books, self.nursery.borrow(), self.pacer.borrow());
        let (old, footprint, live) = (heap.old_objects.get(), self.footprint(), pacer.live());
        let allowance = pacer.allowance(footprint);
        let old_object_bytes = old.bytes.checked_div(old.objects).unwrap_or(heap.classes[0].slot_size as u64);
        let allocatable = nursery.bytes().saturating_sub(heap.spent_bytes.get());
        let (pages, empty) = (heap.held_blocks() as u64, heap.empty_blocks() as u64);
        let mut stat = HeapStat {
            total_malloc_bytes: self.malloc.allocated(),
            total_free_bytes: self.malloc.freed(),
            heap_allocated_pages: pages,
            heap_empty_pages: empty,
            heap_sorted_length: heap.arena.extent() as u64,
            heap_allocatable_bytes: allocatable,
            heap_allocatable_slots: allocatable / heap.classes[0].slot_size as u64,
            heap_allocatable_pages: allocatable / PAGE,
            total_freed_pages: heap.total_released_blocks.get(),
            malloc_increase_bytes: self.malloc_increase(),
            malloc_increase_bytes_limit: nursery.malloc_limit(),
            compact_count: books.compactions.get(),
            total_moved_objects: books.moved_objects.get(),
            remembered_wb_unprotected_objects: self.tracer.shady_count.get(),
            remembered_wb_unprotected_objects_limit: pacer.shady_limit(),
            old_objects: old.objects,
            old_objects_limit: (live.slots + allowance.slots) / old_object_bytes,
            oldmalloc_increase_bytes: (self.malloc.net() - live.malloc as i64).max(0) as u64,
            oldmalloc_increase_bytes_limit: allowance.malloc,
            heap_marked_slots: books.marked_slots.get(),
            capacity_bytes: pages * PAGE,
            old_bytes: old.bytes,
            promoted_bytes: books.promoted_bytes.get(),
            released_bytes: heap.total_released_blocks.get() * PAGE,
            nursery_bytes: nursery.bytes(),
            memory_limit_bytes: self.limit.borrow().reading().map_or(0, |reading| reading.limit),
            limited_time_ns: self.limit.borrow().limited_ns,
            outside_time_ns: books.outside_ns.get(),
            minor_objects_scanned: books.minor_objects_scanned.get(),
            minor_blocks_visited: books.minor_blocks_visited.get(),
            major_slices: books.major_slices.get(),
            malloc_trims: self.trimmer.trims(),
            ..HeapStat::default()
        };
        // Other mutators go on allocating, so each class is read once for all of the keys.
        for class in heap.classes.iter().map(|class| self.class_stat(class)) {
            stat.heap_eden_pages += class.eden_pages;
            stat.total_allocated_pages += class.total_allocated_pages;
            stat.total_allocated_objects += class.total_allocated_objects;
            stat.total_freed_objects += class.total_freed_objects;
            stat.heap_available_slots += class.eden_slots;
            stat.heap_live_slots += class.live_slots;
            stat.heap_free_slots += class.free_slots;
            stat.heap_final_slots += class.final_slots;
            stat.reserve_bytes += class.eden_pages * PAGE - class.eden_slots * class.slot_size;
            stat.allocated_bytes += class.total_allocated_objects * class.slot_size;
            stat.reclaimed_bytes += class.total_freed_objects * class.slot_size;
        }
        stat.used_bytes = stat.allocated_bytes - stat.reclaimed_bytes;
        stat.free_bytes = stat.capacity_bytes - stat.reserve_bytes - stat.used_bytes;
        stat
    }
}
