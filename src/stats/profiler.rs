//! `GC::Profiler`'s records.
//!
//! A record is numbered when its collection starts, but minors start and end inside a major. So it stays hidden until
//! its marking and that of all earlier records has ended, and a reader that polls by number misses none.

use super::cycle::{Cause, Cycle, MajorBy, Phases};
use super::ring;
use std::collections::VecDeque;

const DEFAULT_MAX_RECORDS: usize = 4096;

/// The part of a `Cycle` that the profiler shows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ProfileRecord {
    pub sequence: u64,
    pub start_sequence: u64,
    pub marked: bool,
    pub cause: Cause,
    pub major_by: MajorBy,
    pub immediate_sweep: bool,
    pub have_finalizer: bool,
    pub uptime_ns: u64,
    pub process_cpu_ns: u64,
    pub cpu_ns: Phases,
    pub wall_ns: Phases,
    pub stop_ns: u64,
    pub stopped_ns: u64,
    pub malloc_increase: u64,
    pub malloc_limit: u64,
    pub pages: u64,
    pub slots: u64,
    pub live_objects: u64,
    pub live_bytes: u64,
    /// Of the pages held.
    pub capacity_bytes: u64,
    pub moved_objects: u64,
}

impl ProfileRecord {
    fn new(sequence: u64, cycle: &Cycle, marked: bool) -> Self {
        let heap = if cycle.sweep_end.capacity > 0 { &cycle.sweep_end } else { &cycle.mark_end };
        Self {
            sequence,
            start_sequence: cycle.start_sequence,
            marked,
            cause: cycle.cause,
            major_by: cycle.major_by,
            immediate_sweep: cycle.immediate_sweep,
            have_finalizer: cycle.have_finalizer,
            uptime_ns: cycle.uptime_ns,
            process_cpu_ns: cycle.process_cpu_ns,
            cpu_ns: cycle.cpu_ns,
            wall_ns: cycle.wall_ns,
            stop_ns: cycle.stop_ns,
            stopped_ns: cycle.stopped_ns,
            malloc_increase: cycle.malloc_increase,
            malloc_limit: cycle.malloc_limit,
            pages: cycle.pages,
            slots: cycle.slots,
            live_objects: cycle.live_objects,
            live_bytes: cycle.live_bytes,
            capacity_bytes: heap.capacity,
            moved_objects: cycle.moved_objects,
        }
    }
}

#[derive(Default)]
pub struct Profiler {
    pub enabled: bool,
    /// Whether readers show the keys that the default collector needs a rebuild for.
    pub detail: bool,
    /// `None` until the program sets it.
    max_records: Option<usize>,
    next_sequence: u64,
    /// The CPU time of the records that have made room for newer ones since the last `clear`.
    dropped_ns: u64,
    /// Each is in order of start, and all of `visible` comes before `hidden`.
    visible: VecDeque<ProfileRecord>,
    hidden: VecDeque<ProfileRecord>,
}

impl Profiler {
    fn keep(&mut self, record: ProfileRecord, is_visible: bool) {
        let most = self.max_records.unwrap_or(DEFAULT_MAX_RECORDS);
        let records = if is_visible { &mut self.visible } else { &mut self.hidden };
        let (oldest, count) = (records.front().copied(), records.len());
        ring::push(records, most, record);
        if records.len() == count {
            self.dropped_ns += oldest.map_or(0, |oldest| oldest.cpu_ns.total());
        }
    }

    /// The time of the records that have been dropped for a bound that the program did not set.
    pub fn unasked_dropped_ns(&self) -> u64 {
        if self.max_records.is_none() { self.dropped_ns } else { 0 }
    }

    pub(super) fn open(&mut self, cycle: &Cycle) {
        if self.enabled {
            self.keep(ProfileRecord::new(self.next_sequence, cycle, false), false);
            self.next_sequence += 1;
        }
    }

    /// Carries on while disabled, so that a record that was begun is completed.
    pub(super) fn update(&mut self, cycle: &Cycle, marked: bool) {
        for records in [&mut self.hidden, &mut self.visible] {
            if let Ok(at) = records.binary_search_by_key(&cycle.start_sequence, |record| record.start_sequence) {
                records[at] = ProfileRecord::new(records[at].sequence, cycle, marked);
                break;
            }
        }
        while let Some(&record) = self.hidden.front().filter(|record| record.marked) {
            self.hidden.pop_front();
            self.keep(record, true);
        }
    }

    /// Leaves the records that nobody has been able to read yet.
    pub fn clear(&mut self) {
        (self.visible, self.dropped_ns) = (VecDeque::new(), 0);
    }

    /// Also clears.
    pub fn set_max_records(&mut self, max_records: usize) {
        self.max_records = Some(max_records);
        self.hidden.drain(..self.hidden.len().saturating_sub(max_records));
        self.clear();
    }

    /// The visible records from number `first` on, oldest first.
    pub fn records_from(&self, first: u64) -> impl ExactSizeIterator<Item = &ProfileRecord> {
        self.visible.range(self.visible.partition_point(|record| record.sequence < first)..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn enabled() -> Profiler {
        Profiler { enabled: true, ..Profiler::default() }
    }

    fn cycle(start_sequence: u64) -> Cycle {
        Cycle { start_sequence, ..Cycle::default() }
    }

    fn minor(profiler: &mut Profiler, start_sequence: u64) {
        profiler.open(&cycle(start_sequence));
        profiler.update(&cycle(start_sequence), true);
    }

    fn numbers(profiler: &Profiler, first: u64) -> Vec<u64> {
        profiler.records_from(first).map(|record| record.sequence).collect()
    }

    #[test]
    fn only_profiled_collections_are_numbered_and_the_newest_are_kept() {
        let mut profiler = Profiler::default();
        minor(&mut profiler, 0);
        profiler.enabled = true;
        minor(&mut profiler, 1);
        assert_eq!(numbers(&profiler, 0), [0]);
        profiler.set_max_records(2);
        assert!(numbers(&profiler, 0).is_empty());
        (2..5).for_each(|start| minor(&mut profiler, start));
        assert_eq!((numbers(&profiler, 0), numbers(&profiler, 3)), (vec![2, 3], vec![3]));
    }

    #[test]
    fn a_marking_major_hides_later_minors_and_its_sweep_is_added_afterwards() {
        let mut profiler = enabled();
        profiler.open(&cycle(7));
        minor(&mut profiler, 8);
        assert!(numbers(&profiler, 0).is_empty());
        profiler.clear();
        profiler.enabled = false;
        profiler.update(&cycle(7), true);
        profiler.update(&Cycle { stopped_ns: 9, ..cycle(7) }, true);
        let records: Vec<_> = profiler.records_from(0).map(|record| (record.sequence, record.stopped_ns)).collect();
        assert_eq!(records, [(0, 9), (1, 0)]);
    }

    proptest! {
        #[test]
        fn a_reader_that_polls_and_clears_sees_each_record_once(steps in prop::collection::vec(0..4, 0..100)) {
            let (mut profiler, mut major, mut started, mut seen) = (enabled(), None, 0, Vec::new());
            for step in steps.into_iter().chain([2, 3]) {
                match step {
                    0 if major.is_none() => profiler.open(major.insert(cycle(started))),
                    0 | 1 => minor(&mut profiler, started),
                    2 => major.take().iter().for_each(|major| profiler.update(major, true)),
                    _ => {
                        seen.extend(numbers(&profiler, seen.last().map_or(0, |last| last + 1)));
                        profiler.clear();
                    }
                }
                started += u64::from(step < 2);
            }
            prop_assert_eq!(seen, Vec::from_iter(0..started));
        }
    }
}
