//! Sorts records into processes and into order, without keeping them.
//!
//! A pid does not name a process: every container has a pid 1. The boot time, which each record implies, tells them
//! apart. Nor do records arrive in order, since `log*` lists rotated files newest first. So a process is kept as
//! stretches of consecutive records, of which only the two ends are remembered, and stretches join when they meet.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::reader::Position;
use super::record::Record;

/// The most stretches that are open at once. With their processes' figures they take under 60 MB.
const STRETCH_LIMIT: usize = 50_000;

/// How far two records of one process may disagree on its boot time: the two clocks are not read at one instant.
/// Ruby cannot boot, collect and start again in less.
const BOOT_JITTER_NS: u64 = 20_000_000;

/// The running totals at the close of a record.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Totals {
    pub end_uptime_ns: u64,
    pub total_time_ns: u64,
    pub outside_time_ns: u64,
    pub malloc_allocated: u64,
    pub malloc_freed: u64,
    pub promoted: u64,
    pub allocated: u64,
}

/// What is remembered of a record.
#[derive(Clone, Copy)]
pub struct Close {
    pub at: Position,
    pub sequence: u64,
    pub moved: u64,
    pub totals: Totals,
}

impl Close {
    fn of(at: Position, record: &Record) -> Self {
        let totals = Totals {
            end_uptime_ns: record.end_uptime_ns,
            total_time_ns: record.total_time_ns,
            outside_time_ns: record.outside_time_ns,
            malloc_allocated: record.malloc_allocated,
            malloc_freed: record.malloc_freed,
            promoted: record.promoted,
            allocated: record.last_boundary().allocated,
        };
        Self { at, sequence: record.sequence, moved: record.moved(), totals }
    }
}

struct Stretch {
    first: Close,
    last: Close,
}

pub struct Process {
    pub pid: u64,
    boot_ns: u64,
    /// In order, never touching, and never empty once the first record is placed.
    stretches: Vec<Stretch>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every placement is `New`, and none is stored")]
pub enum Placement {
    /// A record not seen before, and the pairs of consecutive records that it completes.
    New([Option<(Close, Close)>; 2]),
    /// A record seen before, as when logs overlap.
    Repeat,
    /// Another record has this one's number.
    Clash,
}

impl Process {
    pub fn first(&self) -> &Close {
        &self.stretches[0].first
    }

    pub fn last(&self) -> &Close {
        &self.stretches[self.stretches.len() - 1].last
    }

    /// The records on both sides of each hole in the numbering.
    pub fn gaps(&self) -> impl Iterator<Item = (&Close, &Close)> {
        self.stretches.windows(2).map(|pair| (&pair[0].last, &pair[1].first))
    }

    /// Whether `record` is from a later fork of the same parent that was given this pid again: the clock carries on,
    /// while the numbers and totals go back to the parent's.
    fn is_succeeded_by(&self, record: &Record) -> bool {
        let last = self.last();
        record.end_uptime_ns > last.totals.end_uptime_ns
            && record.sequence <= last.sequence
            && record.total_time_ns != last.totals.total_time_ns
            && record.last_boundary().allocated < last.totals.allocated
    }

    /// Whether `record` can only be the next one, although the wall clock was set in between.
    fn is_continued_by(&self, record: &Record) -> bool {
        let last = self.last();
        last.sequence.checked_add(1) == Some(record.sequence) && record.end_uptime_ns >= last.totals.end_uptime_ns
    }

    fn place(&mut self, close: Close) -> Placement {
        let index = self.stretches.partition_point(|stretch| stretch.last.sequence < close.sequence);
        if let Some(Stretch { first, last }) = self.stretches.get(index).filter(|s| s.first.sequence <= close.sequence)
        {
            let same = match [first, last].into_iter().find(|end| end.sequence == close.sequence) {
                Some(end) => end.totals == close.totals,
                None => (first.totals.end_uptime_ns..=last.totals.end_uptime_ns).contains(&close.totals.end_uptime_ns),
            };
            return if same { Placement::Repeat } else { Placement::Clash };
        }
        self.stretches.insert(index, Stretch { first: close, last: close });
        let after = self.join(index);
        Placement::New([index.checked_sub(1).and_then(|previous| self.join(previous)), after])
    }

    /// Joins a stretch to the next if they touch, and returns the two records that met.
    fn join(&mut self, index: usize) -> Option<(Close, Close)> {
        let met = (self.stretches[index].last, self.stretches.get(index + 1)?.first);
        (met.0.sequence + 1 == met.1.sequence).then(|| {
            self.stretches[index].last = self.stretches.remove(index + 1).last;
            met
        })
    }
}

#[derive(Default)]
pub struct Processes {
    /// In order of first appearance.
    pub all: Vec<Process>,
    by_pid: HashMap<u64, Vec<usize>>,
    stretches: usize,
}

impl Processes {
    /// Returns the index in `all` of the record's process, and where the record fell in it.
    pub fn place(&mut self, at: Position, record: &Record) -> Result<(usize, Placement)> {
        let index = self.identify(record);
        let process = &mut self.all[index];
        process.boot_ns = record.boot_ns();
        self.stretches -= process.stretches.len();
        let placement = process.place(Close::of(at, record));
        self.stretches += process.stretches.len();
        ensure!(
            self.stretches <= STRETCH_LIMIT,
            "line {} passes the limit of {STRETCH_LIMIT} processes and gaps; read the log in parts",
            at.line
        );
        Ok((index, placement))
    }

    fn identify(&mut self, record: &Record) -> usize {
        let namesakes = self.by_pid.entry(record.pid).or_default();
        let latest_first = || namesakes.iter().rev().copied();
        let drift = |index: usize| self.all[index].boot_ns.abs_diff(record.boot_ns());
        let known = match latest_first().find(|&index| drift(index) <= BOOT_JITTER_NS) {
            Some(index) => Some(index).filter(|&index| !self.all[index].is_succeeded_by(record)),
            None => latest_first().find(|&index| self.all[index].is_continued_by(record)),
        };
        known.unwrap_or_else(|| {
            namesakes.push(self.all.len());
            self.all.push(Process { pid: record.pid, boot_ns: 0, stretches: Vec::with_capacity(1) });
            self.all.len() - 1
        })
    }
}
