//! The identities of `docs/ledger.md`.

use tally::stats::Ledger;
use tally::stats::cycle::Cycle;

pub fn check(ledger: &Ledger) {
    ledger.recent().for_each(check_record);
    let totals = |cycle: &Cycle| {
        let Cycle { end_uptime_ns, total_time_ns, outside_time_ns, malloc_allocated, malloc_freed, promoted, .. } =
            *cycle;
        [end_uptime_ns, total_time_ns, outside_time_ns, malloc_allocated, malloc_freed, promoted]
    };
    for (before, after) in ledger.recent().zip(ledger.recent().skip(1)) {
        assert!(totals(before).into_iter().zip(totals(after)).all(|(a, b)| a <= b), "{before:#?}\n{after:#?}");
    }
}

fn check_record(cycle: &Cycle) {
    let holds = |identity: bool, name: &str| assert!(identity, "{name}: {cycle:#?}");
    let all = [cycle.mark_start, cycle.mark_end, cycle.sweep_end, cycle.compact_start, cycle.compact_end];
    let boundaries = &all[..if cycle.compacted { 5 } else { 3 }];
    for heap in boundaries {
        holds(heap.capacity == heap.reserve + heap.used + heap.free, "capacity");
        holds(heap.used == heap.allocated - heap.reclaimed, "used");
        holds((cycle.low.used..=cycle.high.used).contains(&heap.used), "high and low of used");
        holds((cycle.low.capacity..=cycle.high.capacity).contains(&heap.capacity), "high and low of capacity");
    }
    holds(boundaries.is_sorted_by_key(|heap| heap.allocated), "allocated rises");
    holds(boundaries.is_sorted_by_key(|heap| heap.reclaimed), "reclaimed rises");
    let marked = cycle.mark_end;
    holds(marked.used == marked.live + marked.garbage + marked.pending, "used at mark end");
    holds(cycle.sweep_end.garbage == 0, "garbage at sweep end");
    holds(cycle.pauses > 0 && cycle.pause_max_ns <= cycle.stop_ns + cycle.stopped_ns, "pauses");
    holds(cycle.wall_ns.total() <= cycle.stopped_ns, "phases");
    holds(cycle.outside_time_ns <= cycle.total_time_ns, "time");
}
