//! Readings of the collector's one set of counters. Each is taken whole, so its identities hold.

use super::cycle::{Cause, MajorBy};

/// Collections and their CPU time, for one Ractor or for the process.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Collections that ran while only one Ractor was alive.
    pub minor: u64,
    pub major: u64,
    /// Collections that stopped several Ractors.
    pub global_minor: u64,
    pub global_major: u64,
    pub marking_ns: u64,
    /// Includes compaction, and work outside any collection.
    pub sweeping_ns: u64,
}

/// One size class.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassStat {
    pub slot_size: u64,
    pub eden_pages: u64,
    pub eden_slots: u64,
    pub live_slots: u64,
    pub free_slots: u64,
    pub final_slots: u64,
    pub total_allocated_pages: u64,
    pub total_allocated_objects: u64,
    pub total_freed_objects: u64,
    /// Majors forced because this class could get no page.
    pub force_major_gc_count: u64,
    /// Majors under way that had to be finished at once because this class could get no page.
    pub force_incremental_marking_finish_count: u64,
}

/// The heap as a whole, under `GC.stat`'s and `GC::Tally.stat`'s names.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapStat {
    pub total_malloc_bytes: u64,
    pub total_free_bytes: u64,
    pub heap_allocated_pages: u64,
    pub heap_empty_pages: u64,
    pub heap_eden_pages: u64,
    pub heap_sorted_length: u64,
    pub heap_allocatable_bytes: u64,
    pub heap_allocatable_slots: u64,
    pub heap_allocatable_pages: u64,
    pub total_allocated_pages: u64,
    pub total_freed_pages: u64,
    pub malloc_increase_bytes: u64,
    pub malloc_increase_bytes_limit: u64,
    pub compact_count: u64,
    pub total_moved_objects: u64,
    pub remembered_wb_unprotected_objects: u64,
    pub remembered_wb_unprotected_objects_limit: u64,
    pub old_objects: u64,
    pub old_objects_limit: u64,
    pub oldmalloc_increase_bytes: u64,
    pub oldmalloc_increase_bytes_limit: u64,
    pub total_allocated_objects: u64,
    pub total_freed_objects: u64,
    pub heap_available_slots: u64,
    pub heap_live_slots: u64,
    pub heap_free_slots: u64,
    pub heap_final_slots: u64,
    pub heap_marked_slots: u64,

    pub capacity_bytes: u64,
    pub reserve_bytes: u64,
    pub used_bytes: u64,
    pub free_bytes: u64,
    pub allocated_bytes: u64,
    pub reclaimed_bytes: u64,
    pub old_bytes: u64,
    pub promoted_bytes: u64,
    pub released_bytes: u64,
    pub nursery_bytes: u64,
    pub memory_limit_bytes: u64,
    pub limited_time_ns: u64,
    pub outside_time_ns: u64,
    pub minor_objects_scanned: u64,
    pub minor_stacks_scanned: u64,
    pub minor_blocks_visited: u64,
    pub major_slices: u64,
    pub malloc_trims: u64,
    pub recycled_bytes: u64,
    pub recyclable_bytes: u64,
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    None,
    Marking,
    Sweeping,
}

/// What `GC.latest_gc_info` reports.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latest {
    /// False until the first collection, when `cause` means nothing.
    pub collected: bool,
    pub cause: Cause,
    pub major_by: MajorBy,
    pub need_major_by: MajorBy,
    pub have_finalizer: bool,
    pub immediate_sweep: bool,
    pub state: State,
    pub weak_references: u64,
    pub retained_weak_references: u64,
}
