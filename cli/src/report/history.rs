//! A process's memory over time, thinned to the few points that a trend needs.
//!
//! Garbage and work in flight only ever add to a reading, so each span of time keeps its lowest. Spans are a power of
//! two long and aligned, so the result does not depend on the order of the records.

use crate::ledger::record::{MemorySample, Record};
use crate::slope::Point;

/// Each of tens of thousands of processes may keep this many.
const SPAN_LIMIT: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// After any collection. All but whole majors keep some old objects, dead or not, so these two are upper bounds.
    Slots,
    Malloc,
    SlotsAtMajors,
    MallocAtMajors,
    /// All slots since boot, which measures the work done.
    Allocated,
    /// Ruby's account.
    Buffers,
    Code,
    /// A count, and not bytes.
    LoadedFiles,
    /// Stacks, and what no other part of the breakdown explains.
    Mappings,
    Rss,
    /// RSS less the pages that hold slots.
    RssBesideSlots,
}

#[derive(Default)]
pub struct History {
    span_log2: u32,
    /// The lowest point of each measure in each span that has one, in order.
    points: Vec<(Measure, Point)>,
}

impl History {
    pub fn add(&mut self, record: &Record) {
        let slots = record.mark_end.live.map(|live| live as i64);
        // It is 0 where it could not be measured.
        let rss = Some(record.rss as i64).filter(|&rss| rss > 0);
        let readings = [
            (Measure::Slots, slots),
            (Measure::SlotsAtMajors, slots.filter(|_| record.is_whole_major())),
            (Measure::Allocated, Some(record.last_boundary().allocated as i64)),
            (Measure::Buffers, Some(record.buffers())),
            (Measure::Rss, rss),
            (Measure::RssBesideSlots, rss.map(|rss| rss.saturating_sub_unsigned(record.last_boundary().capacity))),
        ];
        self.add_all(record.end_uptime_ns, readings);
        if let Some(MemorySample { uptime_ns, after_major, loaded_files, parts }) = record.memory {
            let malloc =
                parts.malloc_in_use.map(|bytes| bytes.saturating_add(parts.malloc_untouched.unwrap_or(0)) as i64);
            let readings = [
                (Measure::Malloc, malloc),
                (Measure::MallocAtMajors, malloc.filter(|_| after_major)),
                (Measure::LoadedFiles, Some(loaded_files as i64)),
                (Measure::Code, Some(parts.compiled_code as i64)),
                (Measure::Mappings, malloc.and(Some(parts.stacks.saturating_add(parts.rest) as i64))),
            ];
            self.add_all(uptime_ns, readings);
        }
    }

    fn add_all<const N: usize>(&mut self, uptime_ns: u64, readings: [(Measure, Option<i64>); N]) {
        for (measure, bytes) in readings {
            bytes.into_iter().for_each(|bytes| self.insert((measure, Point { bytes, uptime_ns })));
        }
        while self.points.chunk_by(|a, b| a.0 == b.0).any(|spans| spans.len() > SPAN_LIMIT) {
            self.span_log2 += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.insert(point));
        }
    }

    fn insert(&mut self, new: (Measure, Point)) {
        let key = |&(measure, point): &(Measure, Point)| (measure, point.uptime_ns >> self.span_log2);
        match self.points.binary_search_by_key(&key(&new), key) {
            Ok(index) => self.points[index] = new.min(self.points[index]),
            Err(index) => self.points.insert(index, new),
        }
    }

    /// The points from `uptime_ns` on, earliest first.
    pub fn since(&self, measure: Measure, uptime_ns: u64) -> Vec<Point> {
        let wanted = self.points.iter().filter(|(other, point)| *other == measure && point.uptime_ns >= uptime_ns);
        wanted.map(|&(_, point)| point).collect()
    }
}
