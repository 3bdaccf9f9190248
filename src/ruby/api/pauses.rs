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
    space.with_journal(|journal| journal.pauses.all().totals())
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_pause_report(space: &Space, out: &mut PauseReport) {
    space.with_journal(|journal| {
        out.all = journal.pauses.all().summary();
        out.minor = journal.pauses.of(PauseKind::Minor).summary();
        out.slice = journal.pauses.of(PauseKind::Slice).summary();
        out.sweep = journal.pauses.of(PauseKind::Sweep).summary();
        out.full = journal.pauses.of(PauseKind::Full).summary();
    });
}
