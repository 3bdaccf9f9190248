//! A summary in words and tables, for the terminal and the page alike.

use super::pauses::{Cost, Pauses};
use super::process::ProcessSummary;
use super::summary::Summary;
use crate::ledger::record::spelling;
use crate::slope::Trend;
use crate::text::{bytes, counted, duration, mebibytes, mebibytes_per_hour, percent, printable};

/// The most processes that a table lists. `--json` has them all.
const LISTED_LIMIT: usize = 200;
const UNITS_LISTED: usize = 20;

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
                format!(
                    "{}: {} of {} of {}",
                    percent(share),
                    duration(total.gc_time_ns),
                    duration(total.time_ns()),
                    total.share_of()
                ),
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

fn pause_table(title: &str, pauses: &Pauses) -> Table {
    let kinds = [("minor", &pauses.automatic_minor), ("major", &pauses.automatic_major), ("forced", &pauses.forced)];
    let rows = kinds.into_iter().chain([("all", &pauses.all)]).filter_map(|(kind, distribution)| {
        let found = distribution.percentiles()?;
        let [p50, p90, p99, p999, max] =
            [found.p50_ns, found.p90_ns, found.p99_ns, found.p999_ns, found.max_ns].map(duration);
        Some([kind.into(), found.collections.to_string(), p50, p90, p99, p999, max])
    });
    Table::new(title, ["kind", "count", "p50", "p90", "p99", "p99.9", "max"], rows)
}

fn cost_row((name, cost): (&str, &Cost)) -> [String; 4] {
    [name.into(), cost.collections.to_string(), duration(cost.cpu_ns), duration(cost.descheduled_ns)]
}

pub fn tables(summary: &Summary) -> Vec<Table> {
    let costs = [("automatic", &summary.automatic), ("forced", &summary.forced)].map(cost_row);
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
    let usual = [
        Table::new(
            "Memory after warm-up: the last size, and the trend",
            ["pid", "from", "live slots", "trend", "malloc in use", "trend", "RSS", "trend", "measured at"],
            listed().map(trend_row),
        ),
        Table::new("Time in collections", ["", "count", "own time", "descheduled"], costs),
        pause_table("Longest pause of each collection, by the wall clock", &summary.longest_pause),
        pause_table("Longest pause of each collection, in its own time", &summary.longest_own_pause),
        Table::new("Causes", ["kind", "cause", "major by", "count", "share"], causes),
        Table::new(
            &processes,
            ["pid", "sequence", "covered", "in GC", "max pause", "allocated", "promoted", "peak RSS"],
            listed().map(process_row),
        ),
    ];
    breakdown_table(summary).into_iter().chain(unit_table(summary)).chain(usual).collect()
}

/// Those that raised the peak most, and then those of the others that allocated most.
fn unit_table(summary: &Summary) -> Option<Table> {
    let mut units: Vec<_> = summary.units.iter().collect();
    let by_peak = units.len().min(UNITS_LISTED / 2);
    units[by_peak..].sort_by_key(|unit| std::cmp::Reverse(unit.allocated_bytes));
    let rows = units.iter().take(UNITS_LISTED).map(|unit| {
        let each = bytes(unit.allocated_bytes / unit.count.max(1));
        let sizes = [unit.allocated_bytes, unit.peak_bytes, unit.peak_alone_bytes, unit.peak_in_flight_bytes];
        let [allocated, peak, alone, in_flight] = sizes.map(|size| mebibytes(size as f64));
        [printable(&unit.name), unit.count.to_string(), allocated, each, peak, alone, in_flight]
    });
    let headings = ["name", "count", "allocated", "each", "raised peak", "at least", "at most"];
    (!units.is_empty()).then(|| Table::new("Routes and job classes", headings, rows))
}

/// Of the process that was largest when it was last measured.
fn breakdown_table(summary: &Summary) -> Option<Table> {
    let measured = summary.processes.iter().filter_map(|process| Some((process, process.memory.as_ref()?)));
    let (process, sample) = measured.max_by_key(|(_, sample)| sample.parts.rss)?;
    let title = format!("Resident memory of process {}, at {} of uptime", process.name, duration(sample.uptime_ns));
    let headings = ["part", "size", "share"].map(String::from).to_vec();
    Some(Table { title, rows: std::iter::once(headings).chain(sample.parts.rows()).collect() })
}

fn process_row(process: &ProcessSummary) -> [String; 8] {
    [
        process.name.to_string(),
        format!("{}-{}", process.first_sequence, process.last_sequence),
        duration(process.work.covered_ns),
        or_dash(process.work.gc_share, percent),
        duration(process.pause_max_ns),
        rate(process.work.allocated_bytes_per_second),
        rate(process.work.promoted_bytes_per_second),
        bytes(process.peak_rss_bytes),
    ]
}

fn trend_row(process: &ProcessSummary) -> [String; 9] {
    let trends = &process.trends;
    let size = |trend: Option<Trend>| or_dash(trend, |trend| mebibytes(trend.last_bytes as f64));
    // Less than a second, such as `bundle exec` takes, gives an absurd rate per hour.
    let slope = |trend: Option<Trend>| {
        or_dash(trend.filter(|trend| trend.seconds >= 1.0), |trend| mebibytes_per_hour(trend.bytes_per_second as f64))
    };
    [
        process.name.to_string(),
        duration(trends.from_ns),
        size(trends.slots),
        slope(trends.slots),
        size(trends.malloc),
        slope(trends.malloc),
        size(trends.rss),
        slope(trends.rss),
        if trends.at_majors { "majors" } else { "minors" }.into(),
    ]
}
