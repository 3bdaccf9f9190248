//! A process's memory over time, thinned to the few points that a trend needs.
//!
//! Garbage and work in flight only ever add to a reading, so each span of time keeps its lowest. Spans are a power of
//! two long and aligned, so the result does not depend on the order of the records.

use crate::ledger::record::Record;
use crate::slope::Point;

/// Each of tens of thousands of processes may keep this many.
const SPAN_LIMIT: usize = 48;

/// Stands for no reading, and is above every real one.
const ABSENT: Point = Point { bytes: i64::MAX, uptime_ns: u64::MAX };

#[derive(Clone, Copy)]
pub enum Measure {
    /// After any collection. All but whole majors keep some old objects, dead or not, so these two are upper bounds.
    Slots,
    Buffers,
    SlotsAtMajors,
    BuffersAtMajors,
    Rss,
    /// RSS less the pages that hold slots.
    RssBesideSlots,
}

#[derive(Default)]
pub struct History {
    span_log2: u32,
    /// In order of time, each with its number and a point for every `Measure`.
    spans: Vec<(u64, [Point; 6])>,
}

impl History {
    pub fn add(&mut self, record: &Record) {
        let (slots, buffers) = (record.mark_end.live.map(|live| live as i64), Some(record.buffers()));
        let at_major = |bytes: Option<i64>| bytes.filter(|_| record.is_whole_major());
        // It is 0 where it could not be measured.
        let rss = Some(record.rss as i64).filter(|&rss| rss > 0);
        let beside = rss.map(|rss| rss.saturating_sub_unsigned(record.last_boundary().capacity));
        let points = [slots, buffers, at_major(slots), at_major(buffers), rss, beside]
            .map(|bytes| bytes.map_or(ABSENT, |bytes| Point { bytes, uptime_ns: record.end_uptime_ns }));
        self.insert(record.end_uptime_ns >> self.span_log2, points);
        while self.spans.len() > SPAN_LIMIT {
            self.span_log2 += 1;
            std::mem::take(&mut self.spans).into_iter().for_each(|(span, points)| self.insert(span / 2, points));
        }
    }

    fn insert(&mut self, span: u64, points: [Point; 6]) {
        match self.spans.binary_search_by_key(&span, |&(span, _)| span) {
            Ok(index) => self.spans[index].1.iter_mut().zip(points).for_each(|(low, new)| *low = new.min(*low)),
            Err(index) => self.spans.insert(index, (span, points)),
        }
    }

    /// The points from `uptime_ns` on, earliest first.
    pub fn since(&self, measure: Measure, uptime_ns: u64) -> Vec<Point> {
        let points = self.spans.iter().map(|(_, points)| points[measure as usize]);
        points.filter(|&point| point != ABSENT && point.uptime_ns >= uptime_ns).collect()
    }
}
