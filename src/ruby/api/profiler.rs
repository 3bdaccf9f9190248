//! `GC::Profiler`.

use super::copy_newest;
use crate::ruby::Space;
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

/// The sum of the visible records' `GC_TIME`, in seconds; 0 while disabled.
#[unsafe(no_mangle)]
pub extern "C" fn tally_profiler_total_time(space: &Space) -> f64 {
    space.with_recorder(|recorder| {
        let records = recorder.profiler.records_from(if recorder.profiler.enabled { 0 } else { u64::MAX });
        records.fold(0.0, |sum, record| sum + record.cpu_ns.total() as f64 / 1e9)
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
