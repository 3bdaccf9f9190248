//! `GC::Tally.pauses`, and the pause keys of `GC::Tally.stat`.

use crate::ruby::Space;
use crate::stats::cycle::PauseKind;
use crate::stats::pauses::{PauseSummary, PauseTotals};

/// One reading, so the kinds add up to `all`.
#[repr(C)]
pub struct PauseReport {
    pub all: PauseSummary,
    pub minor: PauseSummary,
    pub slice: PauseSummary,
    pub sweep: PauseSummary,
    pub full: PauseSummary,
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_pause_totals(space: &Space) -> PauseTotals {
    space.with_recorder(|recorder| recorder.pauses.all().totals())
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_pause_report(space: &Space, out: &mut PauseReport) {
    space.with_recorder(|recorder| {
        recorder.pauses.all().summarise(&mut out.all);
        recorder.pauses.of(PauseKind::Minor).summarise(&mut out.minor);
        recorder.pauses.of(PauseKind::Slice).summarise(&mut out.slice);
        recorder.pauses.of(PauseKind::Sweep).summarise(&mut out.sweep);
        recorder.pauses.of(PauseKind::Full).summarise(&mut out.full);
    });
}
