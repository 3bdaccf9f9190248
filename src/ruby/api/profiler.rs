//! `GC::Profiler`.

use super::copy_newest;
use crate::ruby::{Space, abi};
use crate::stats::Recorder;
use crate::stats::profiler::ProfileRecord;

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_enabled(space: &Space) -> bool {
    space.with_recorder(|recorder| recorder.profiler.enabled)
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_set_enabled(space: &Space, enabled: bool) {
    space.with_recorder(|recorder| recorder.profiler.enabled = enabled);
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_detail(space: &Space) -> bool {
    space.with_recorder(|recorder| recorder.profiler.detail)
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_set_detail(space: &Space, detail: bool) {
    space.with_recorder(|recorder| recorder.profiler.detail = detail);
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_set_max_records(space: &Space, max_records: usize) {
    space.with_recorder(|recorder| recorder.profiler.set_max_records(max_records));
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_clear(space: &Space) {
    space.with_recorder(|recorder| recorder.profiler.clear());
}

/// The sum of the visible records' `GC_TIME`, in seconds; 0 while disabled. Where the host's own profiler keeps every
/// record, those that tally has dropped count too.
#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_total_time(space: &Space) -> f64 {
    space.with_recorder(|Recorder { profiler, .. }| {
        let dropped_ns = if abi::PROFILER_KEEPS_ALL { profiler.unasked_dropped_ns() } else { 0 };
        let times = profiler.records_from(0).map(|record| record.cpu_ns.total()).chain([dropped_ns]);
        if profiler.enabled { times.fold(0.0, |sum, ns| sum + ns as f64 / 1e9) } else { 0.0 }
    })
}

/// Reads the newest `limit` records from number `first` on. Returns their count, and copies them if `room` allows.
///
/// # Safety
/// `out` must be writable for `room` records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tally_profiler_read(
    space: &Space,
    first: u64,
    limit: usize,
    out: *mut ProfileRecord,
    room: usize,
) -> usize {
    // SAFETY: the caller vouches for `out` and `room`.
    space.with_recorder(|recorder| unsafe {
        copy_newest(recorder.profiler.records_from(first).copied(), limit, out, room)
    })
}
