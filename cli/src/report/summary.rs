//! The figures of a report. They serialize as `--json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::findings::{self, Finding};
use super::history::History;
use super::live::Fit;
use super::pauses::{Cost, Pauses};
use super::process::{ProcessSummary, Work};
use super::series::Series;
use super::trend::Trends;
use super::units::{UnitSummary, Units};
use super::window::{Choice, Extent, Window};
use crate::ledger::processes::{BOOT_JITTER_NS, Placement, Process, Processes, Totals};
use crate::ledger::reader::{self, Skipped};
use crate::ledger::record::{Cause, Kind, MajorBy, MemorySample, Record};
use crate::process::Name;

/// The most processes whose history is kept for plots.
pub const PLOTTED_LIMIT: usize = 64;

#[derive(Serialize)]
pub struct Summary {
    pub findings: Vec<Finding>,
    pub total: Work,
    pub automatic: Cost,
    pub forced: Cost,
    /// By the wall clock, and in CPU time.
    pub longest_pause: Pauses,
    pub longest_own_pause: Pauses,
    pub causes: Vec<CauseCount>,
    pub processes: Vec<ProcessSummary>,
    pub units: Vec<UnitSummary>,
    pub missing_records: u64,
    pub skipped: Skipped,
}

#[derive(Serialize)]
pub struct CauseCount {
    pub kind: Kind,
    pub cause: Cause,
    pub major_by: Option<MajorBy>,
    pub collections: u64,
}

/// What has to be gathered record by record, because no running total holds it.
#[derive(Default)]
struct Gathered {
    name: Name,
    memory: Option<Box<MemorySample>>,
    minors: u64,
    majors: u64,
    moved: u64,
    pause_max_ns: u64,
    peak_rss: u64,
    peak_threads: u64,
    minor_marking_ns: u64,
    automatic: Cost,
    forced: Cost,
    majors_for_growth: Cost,
    /// The latest of each, after the sequence of its record.
    boot_ns: (u64, u64),
    pause_target_ns: Option<(u64, u64)>,
    memory_limit: Option<(u64, u64)>,
    live: Fit,
    history: History,
    series: Option<Box<Series>>,
}

impl Gathered {
    fn add(&mut self, record: &Record) {
        match record.kind {
            Kind::Minor => self.minors += 1,
            Kind::Major => self.majors += u64::from(!record.is_guests()),
        }
        if let Some(live) = record.mark_end.live.filter(|_| record.is_whole_major()) {
            self.live.add(record.end_uptime_ns, live);
        }
        if record.kind == Kind::Minor {
            self.minor_marking_ns = self.minor_marking_ns.saturating_add(record.cpu_ns.mark);
        }
        if record.is_forced() { &mut self.forced } else { &mut self.automatic }.add(record);
        if record.major_by == Some(MajorBy::Oldgen) && !record.is_forced() {
            self.majors_for_growth.add(record);
        }
        let dated = |setting: Option<u64>| Some((record.sequence, setting.filter(|&value| value > 0)?));
        self.boot_ns = self.boot_ns.max((record.sequence, record.boot_ns()));
        self.pause_target_ns = self.pause_target_ns.max(dated(record.pause_target_ns));
        self.memory_limit = self.memory_limit.max(dated(record.memory_limit));
        self.peak_threads = self.peak_threads.max(record.threads.unwrap_or(0));
        self.history.add(record);
        if let Some(new) =
            record.memory.filter(|new| self.memory.as_ref().is_none_or(|old| old.uptime_ns < new.uptime_ns))
        {
            self.memory = Some(Box::new(new));
        }
        self.moved = self.moved.saturating_add(record.moved());
        self.pause_max_ns = self.pause_max_ns.max(record.pause_max_ns);
        self.peak_rss = self.peak_rss.max(record.rss);
        if let Some(series) = &mut self.series {
            series.add(record);
        }
    }

    fn summarise(self, process: &Process, window: &Window) -> ProcessSummary {
        let (first, last) = (process.first(), process.last());
        // A forked child inherits its parent's totals, and a rotated log lacks its start. Both are measured from the
        // close of their first record, and only a whole log from boot.
        let (from, moved_before, live_before) =
            if first.sequence == 0 { (Totals::default(), 0, 0) } else { (first.totals, first.moved, first.live) };
        let rise = |total: fn(&Totals) -> u64| total(&last.totals).saturating_sub(total(&from));
        let work = Work {
            minors: self.minors,
            majors: self.majors,
            covered_ns: rise(|totals| totals.end_uptime_ns),
            process_cpu_ns: (first.totals.process_cpu_ns > 0).then(|| rise(|totals| totals.process_cpu_ns)),
            gc_time_ns: rise(|totals| totals.total_time_ns),
            allocated_bytes: rise(|totals| totals.allocated).saturating_sub(self.moved - moved_before),
            promoted_bytes: rise(|totals| totals.promoted),
            malloc_bytes: rise(|totals| totals.malloc_allocated),
            ..Work::default()
        };
        let is_warm = window.starts_after(self.boot_ns.1);
        ProcessSummary {
            name: self.name,
            process_id: process.id,
            memory: self.memory,
            first_sequence: first.sequence,
            last_sequence: last.sequence,
            pause_max_ns: self.pause_max_ns,
            peak_rss_bytes: self.peak_rss,
            live: self.live.live(),
            trends: Trends::of(&self.history, from.end_uptime_ns, last.totals.end_uptime_ns, is_warm),
            automatic: self.automatic,
            forced: self.forced,
            boot_unix_ns: self.boot_ns.1,
            pause_target_ns: self.pause_target_ns.map(|(_, ns)| ns),
            memory_limit_bytes: self.memory_limit.map_or(0, |(_, bytes)| bytes),
            limited_ns: rise(|totals| totals.limited_time_ns),
            stacks_scanned: rise(|totals| totals.stacks_scanned),
            peak_threads: self.peak_threads,
            minor_marking_ns: self.minor_marking_ns,
            promoted_and_died_bytes: work.promoted_bytes.saturating_sub(last.live.saturating_sub(live_before)),
            majors_for_growth: self.majors_for_growth,
            work: work.with_rates(),
            series: self.series,
        }
    }
}

/// Adds other Ractors' work to their processes', whose sizes and trends stay those of the main heap. In order of pid.
fn by_process(mut heaps: Vec<(Option<u64>, ProcessSummary)>) -> Vec<ProcessSummary> {
    heaps.sort_by(|(a_heap, a), (b_heap, b)| (&a.name, a_heap).cmp(&(&b.name, b_heap)));
    let (mut processes, mut by_boot) = (Vec::<ProcessSummary>::new(), BTreeMap::new());
    for (other_heap, heap) in heaps {
        let (pid, boot_ns) = ((heap.name.pid, heap.process_id), heap.boot_unix_ns);
        let booted = (pid, boot_ns.saturating_sub(BOOT_JITTER_NS))..=(pid, boot_ns.saturating_add(BOOT_JITTER_NS));
        let Some((_, &index)) = other_heap.and(by_boot.range(booted).next()) else {
            by_boot.insert((pid, boot_ns), processes.len());
            processes.push(heap);
            continue;
        };
        let process: &mut ProcessSummary = &mut processes[index];
        let covered_ns = process.work.covered_ns.max(heap.work.covered_ns);
        let process_cpu_ns = process.work.process_cpu_ns.max(heap.work.process_cpu_ns);
        process.work =
            Work { covered_ns, process_cpu_ns, ..std::mem::take(&mut process.work).plus(&heap.work) }.with_rates();
        process.automatic = std::mem::take(&mut process.automatic).plus(&heap.automatic);
        process.forced = std::mem::take(&mut process.forced).plus(&heap.forced);
        process.pause_max_ns = process.pause_max_ns.max(heap.pause_max_ns);
        process.peak_rss_bytes = process.peak_rss_bytes.max(heap.peak_rss_bytes);
    }
    processes
}

impl Summary {
    /// Reads the records of the `chosen` processes that `window` holds.
    pub fn read(paths: &[PathBuf], chosen: &Choice, window: &Window) -> Result<Self> {
        let mut processes = Processes::default();
        let mut gathered: Vec<Gathered> = Vec::new();
        let (mut longest_pause, mut longest_own_pause) = (Pauses::default(), Pauses::default());
        let mut extent = Extent::default();
        let (mut causes, mut units) = (BTreeMap::new(), Units::default());
        let (mut repeated, mut plotted) = (0, 0);
        let skipped = reader::read::<Record>(paths, |at, entry| {
            let Some(record) = entry.ok().filter(|record| chosen.holds(record)) else {
                return Ok(());
            };
            extent.add(record);
            if !window.holds(record) {
                return Ok(());
            }
            let (index, Placement::New(_)) = processes.place(at, record)? else {
                repeated += 1;
                return Ok(());
            };
            if index == gathered.len() {
                let is_plotted = record.other_heap().is_none() && plotted < PLOTTED_LIMIT;
                plotted += usize::from(is_plotted);
                gathered.push(Gathered {
                    name: record.process(),
                    series: is_plotted.then(Box::default),
                    ..Gathered::default()
                });
            }
            gathered[index].add(record);
            record.units.iter().for_each(|charge| units.add(index, record.pid, charge));
            longest_pause.add(record, record.pause_max_ns);
            longest_own_pause.add(record, record.own_pause_max_ns());
            *causes.entry((record.kind, record.cause, record.major_by)).or_insert(0) += 1;
            Ok(())
        })?;
        let extent = extent.describe().with_context(|| chosen.absence())?;
        ensure!(!gathered.is_empty(), "--since and --until leave no record; they run {extent}");

        let gaps = processes.all.iter().flat_map(Process::gaps);
        let missing_records = gaps.fold(0, |sum, (a, b)| (b.sequence - a.sequence - 1).saturating_add(sum));
        let heaps = gathered.into_iter().zip(&processes.all).map(|(g, p)| (p.other_heap, g.summarise(p, window)));
        let processes = by_process(heaps.collect());
        let (causes, units) = (causes.into_iter(), units.ranked());
        Ok(Self {
            total: processes
                .iter()
                .fold(Work { process_cpu_ns: Some(0), ..Work::default() }, |sum, process| sum.plus(&process.work))
                .with_rates(),
            findings: findings::of(&processes).into_iter().chain(findings::bloat(&units, &processes)).collect(),
            automatic: processes.iter().fold(Cost::default(), |sum, process| sum.plus(&process.automatic)),
            forced: processes.iter().fold(Cost::default(), |sum, process| sum.plus(&process.forced)),
            longest_pause,
            longest_own_pause,
            causes: causes
                .map(|((kind, cause, major_by), collections)| CauseCount { kind, cause, major_by, collections })
                .collect(),
            processes,
            units,
            missing_records,
            skipped: Skipped { repeated_records: repeated, ..skipped },
        })
    }
}
