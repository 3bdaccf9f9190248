//! The figures of a report. They serialize as `--json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::series::Series;
use super::trend::{Fit, Trend};
use crate::ledger::processes::{Placement, Process, Processes, Totals};
use crate::ledger::reader::{self, Skipped};
use crate::ledger::record::{Cause, Kind, MajorBy, Record};

/// The most processes whose history is kept for plots.
pub const PLOTTED_LIMIT: usize = 64;

#[derive(Serialize)]
pub struct Summary {
    pub total: Work,
    /// The longest pause of each collection. A record does not list the others.
    pub longest_pause: Pauses,
    pub causes: Vec<CauseCount>,
    pub processes: Vec<ProcessSummary>,
    pub missing_records: u64,
    pub skipped: Skipped,
}

#[derive(Serialize)]
pub struct Pauses {
    pub all: Option<Percentiles>,
    pub minor: Option<Percentiles>,
    pub major: Option<Percentiles>,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub collections: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

#[derive(Serialize)]
pub struct CauseCount {
    pub kind: Kind,
    pub cause: Cause,
    pub major_by: Option<MajorBy>,
    pub collections: u64,
}

#[derive(Serialize)]
pub struct ProcessSummary {
    pub pid: u64,
    pub first_sequence: u64,
    pub last_sequence: u64,
    #[serde(flatten)]
    pub work: Work,
    pub pause_max_ns: u64,
    pub peak_rss_bytes: u64,
    pub live: Option<Trend>,
    #[serde(skip)]
    pub series: Option<Box<Series>>,
}

/// What happened in the time that a log covers. The rates are null if that time is 0.
#[derive(Default, Serialize)]
pub struct Work {
    pub minors: u64,
    pub majors: u64,
    pub covered_ns: u64,
    pub gc_time_ns: u64,
    pub allocated_bytes: u64,
    pub promoted_bytes: u64,
    pub malloc_bytes: u64,
    pub gc_share: Option<f64>,
    pub allocated_bytes_per_second: Option<u64>,
    pub promoted_bytes_per_second: Option<u64>,
    pub malloc_bytes_per_second: Option<u64>,
}

impl Work {
    fn plus(self, other: &Self) -> Self {
        Self {
            minors: self.minors + other.minors,
            majors: self.majors + other.majors,
            covered_ns: self.covered_ns.saturating_add(other.covered_ns),
            gc_time_ns: self.gc_time_ns.saturating_add(other.gc_time_ns),
            allocated_bytes: self.allocated_bytes.saturating_add(other.allocated_bytes),
            promoted_bytes: self.promoted_bytes.saturating_add(other.promoted_bytes),
            malloc_bytes: self.malloc_bytes.saturating_add(other.malloc_bytes),
            ..self
        }
    }

    fn with_rates(self) -> Self {
        let per_ns = |amount: u64| (self.covered_ns > 0).then(|| amount as f64 / self.covered_ns as f64);
        let per_second = |amount| per_ns(amount).map(|rate| (rate * 1e9).round() as u64);
        Self {
            gc_share: per_ns(self.gc_time_ns),
            allocated_bytes_per_second: per_second(self.allocated_bytes),
            promoted_bytes_per_second: per_second(self.promoted_bytes),
            malloc_bytes_per_second: per_second(self.malloc_bytes),
            ..self
        }
    }
}

/// What has to be gathered record by record, because no running total holds it.
#[derive(Default)]
struct Gathered {
    minors: u64,
    majors: u64,
    moved: u64,
    pause_max_ns: u64,
    peak_rss: u64,
    live: Fit,
    series: Option<Box<Series>>,
}

impl Gathered {
    fn add(&mut self, record: &Record) {
        match record.kind {
            Kind::Minor => self.minors += 1,
            Kind::Major => self.majors += 1,
        }
        if let (Kind::Major, Some(live)) = (record.kind, record.mark_end.live) {
            self.live.add(record.end_uptime_ns, live);
        }
        self.moved = self.moved.saturating_add(record.moved());
        self.pause_max_ns = self.pause_max_ns.max(record.pause_max_ns);
        self.peak_rss = self.peak_rss.max(record.rss);
        if let Some(series) = &mut self.series {
            series.add(record);
        }
    }

    fn summarise(self, process: &Process) -> ProcessSummary {
        let (first, last) = (process.first(), process.last());
        // A forked child inherits its parent's totals, and a rotated log lacks its start. Both are measured from the
        // close of their first record, and only a whole log from boot.
        let (from, moved_before) =
            if first.sequence == 0 { (Totals::default(), 0) } else { (first.totals, first.moved) };
        let rise = |total: fn(&Totals) -> u64| total(&last.totals).saturating_sub(total(&from));
        let work = Work {
            minors: self.minors,
            majors: self.majors,
            covered_ns: rise(|totals| totals.end_uptime_ns),
            gc_time_ns: rise(|totals| totals.total_time_ns),
            allocated_bytes: rise(|totals| totals.allocated).saturating_sub(self.moved - moved_before),
            promoted_bytes: rise(|totals| totals.promoted),
            malloc_bytes: rise(|totals| totals.malloc_allocated),
            ..Work::default()
        };
        ProcessSummary {
            pid: process.pid,
            first_sequence: first.sequence,
            last_sequence: last.sequence,
            work: work.with_rates(),
            pause_max_ns: self.pause_max_ns,
            peak_rss_bytes: self.peak_rss,
            live: self.live.trend(),
            series: self.series,
        }
    }
}

/// Durations to three significant figures, and their exact maximum.
struct Distribution {
    histogram: Histogram<u64>,
    max_ns: u64,
}

impl Distribution {
    fn new() -> Self {
        Self { histogram: Histogram::new_with_max(u64::MAX, 3).expect("the bounds are valid"), max_ns: 0 }
    }

    fn add(&mut self, ns: u64) {
        self.histogram.saturating_record(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.histogram.value_at_quantile(quantile).min(self.max_ns);
        (!self.histogram.is_empty()).then(|| Percentiles {
            collections: self.histogram.len(),
            p50_ns: at(0.5),
            p90_ns: at(0.9),
            p99_ns: at(0.99),
            p999_ns: at(0.999),
            max_ns: self.max_ns,
        })
    }
}

impl Summary {
    /// Reads the records of `pid`, or all of them.
    pub fn read(paths: &[PathBuf], pid: Option<u64>) -> Result<Self> {
        let mut processes = Processes::default();
        let mut gathered: Vec<Gathered> = Vec::new();
        let (mut all, mut minor, mut major) = (Distribution::new(), Distribution::new(), Distribution::new());
        let mut causes = BTreeMap::new();
        let mut repeated = 0;
        let skipped = reader::read(paths, |at, entry| {
            let Some(record) = entry.ok().filter(|record| pid.is_none_or(|pid| pid == record.pid)) else {
                return Ok(());
            };
            let (index, Placement::New(_)) = processes.place(at, record)? else {
                repeated += 1;
                return Ok(());
            };
            if index == gathered.len() {
                gathered.push(Gathered { series: (index < PLOTTED_LIMIT).then(Box::default), ..Gathered::default() });
            }
            gathered[index].add(record);
            all.add(record.pause_max_ns);
            if record.kind == Kind::Minor { &mut minor } else { &mut major }.add(record.pause_max_ns);
            *causes.entry((record.kind, record.cause, record.major_by)).or_insert(0) += 1;
            Ok(())
        })?;
        ensure!(!gathered.is_empty(), "no record has pid {}", pid.unwrap_or_default());

        let gaps = processes.all.iter().flat_map(Process::gaps);
        let missing_records = gaps.fold(0, |sum, (a, b)| (b.sequence - a.sequence - 1).saturating_add(sum));
        let mut processes: Vec<_> = gathered.into_iter().zip(&processes.all).map(|(g, p)| g.summarise(p)).collect();
        processes.sort_by_key(|process| process.pid);
        let causes = causes.into_iter();
        Ok(Self {
            total: processes.iter().fold(Work::default(), |sum, process| sum.plus(&process.work)).with_rates(),
            longest_pause: Pauses { all: all.percentiles(), minor: minor.percentiles(), major: major.percentiles() },
            causes: causes
                .map(|((kind, cause, major_by), collections)| CauseCount { kind, cause, major_by, collections })
                .collect(),
            processes,
            missing_records,
            skipped: Skipped { repeated_records: repeated, ..skipped },
        })
    }
}
