//! A summary in words and tables, for the terminal and the page alike.

use super::summary::{ProcessSummary, Summary};
use crate::ledger::record::spelling;
use crate::text::{bytes, counted, duration};

/// The most processes that a table lists. `--json` has them all.
const LISTED_LIMIT: usize = 200;

pub struct Table {
    pub title: String,
    /// The headings come first.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    fn new<const N: usize>(title: &str, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let rows = std::iter::once(headings.map(String::from)).chain(rows).map(Vec::from).collect();
        Self { title: title.into(), rows }
    }
}

fn or_dash<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or("-".into(), show)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn rate(bytes_per_second: Option<u64>) -> String {
    or_dash(bytes_per_second, |rate| format!("{}/s", bytes(rate)))
}

/// The headline figures, each with its label.
pub fn overview(summary: &Summary) -> Vec<(&'static str, String)> {
    let total = &summary.total;
    let processes = counted(summary.processes.len() as u64, "process", "processes");
    let flow = |amount, per_second| format!("{}, at {} per process", bytes(amount), rate(per_second));
    let mut lines = vec![("Collections", format!("{} minor and {} major, in {processes}", total.minors, total.majors))];
    match total.gc_share {
        Some(share) => lines.extend([
            (
                "Time in GC",
                format!("{}: {} of {}", percent(share), duration(total.gc_time_ns), duration(total.covered_ns)),
            ),
            ("Allocated", flow(total.allocated_bytes, total.allocated_bytes_per_second)),
            ("Promoted", flow(total.promoted_bytes, total.promoted_bytes_per_second)),
            ("Malloc", flow(total.malloc_bytes, total.malloc_bytes_per_second)),
        ]),
        None => lines.push(("Time in GC", "unknown: rates need two records of one process".into())),
    }
    if summary.missing_records > 0 {
        lines.push(("Missing", counted(summary.missing_records, "record", "records")));
    }
    lines.push(("Skipped", summary.skipped.describe()));
    lines
}

pub fn tables(summary: &Summary) -> [Table; 4] {
    let pauses = &summary.longest_pause;
    let pauses = [("minor", &pauses.minor), ("major", &pauses.major), ("all", &pauses.all)];
    let pauses = pauses.into_iter().filter_map(|(kind, found)| {
        let found = found.as_ref()?;
        let [p50, p90, p99, p999, max] =
            [found.p50_ns, found.p90_ns, found.p99_ns, found.p999_ns, found.max_ns].map(duration);
        Some([kind.into(), found.collections.to_string(), p50, p90, p99, p999, max])
    });
    let collections = (summary.total.minors + summary.total.majors) as f64;
    let causes = summary.causes.iter().map(|row| {
        let share = percent(row.collections as f64 / collections);
        [spelling(row.kind), spelling(row.cause), or_dash(row.major_by, spelling), row.collections.to_string(), share]
    });
    let listed = || summary.processes.iter().take(LISTED_LIMIT);
    let processes = match summary.processes.len() {
        ..=LISTED_LIMIT => "Processes".into(),
        all => format!("Processes (the first {LISTED_LIMIT} of {all}; --json has them all)"),
    };
    [
        Table::new("Longest pause of each collection", ["kind", "count", "p50", "p90", "p99", "p99.9", "max"], pauses),
        Table::new("Causes", ["kind", "cause", "major by", "count", "share"], causes),
        Table::new(
            &processes,
            ["pid", "sequence", "covered", "in GC", "max pause", "allocated", "promoted", "peak RSS"],
            listed().map(process_row),
        ),
        Table::new(
            "Live size, as majors measured it",
            ["pid", "majors", "first", "last", "peak", "trend"],
            listed().map(live_row),
        ),
    ]
}

fn process_row(process: &ProcessSummary) -> [String; 8] {
    [
        process.pid.to_string(),
        format!("{}-{}", process.first_sequence, process.last_sequence),
        duration(process.work.covered_ns),
        or_dash(process.work.gc_share, percent),
        duration(process.pause_max_ns),
        rate(process.work.allocated_bytes_per_second),
        rate(process.work.promoted_bytes_per_second),
        bytes(process.peak_rss_bytes),
    ]
}

fn live_row(process: &ProcessSummary) -> [String; 6] {
    let live = process.live.as_ref();
    let signed = |slope: i64| format!("{}{}", if slope < 0 { '-' } else { '+' }, rate(Some(slope.unsigned_abs())));
    [
        process.pid.to_string(),
        process.work.majors.to_string(),
        or_dash(live, |live| bytes(live.first_bytes)),
        or_dash(live, |live| bytes(live.last_bytes)),
        or_dash(live, |live| bytes(live.peak_bytes)),
        or_dash(live.and_then(|live| live.bytes_per_second), signed),
    ]
}
