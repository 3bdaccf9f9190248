//! The soft memory limit, turned into a ceiling on the old generation's footprint.
//!
//! What the collector does not manage is taken as given: the ceiling is what it holds now, plus the room that is
//! left, less what young objects need. Each major that ends above the ceiling makes the next wait four times as long,
//! so neither a neighbour nor live data can drive the program into collecting all the time.

use super::MB;
use super::pacer::{Footprint, Pacer};

/// A process takes at most this part of the room in a cgroup, which its siblings are also counting on.
const SHARE: i64 = 4;
/// A major for less growth than this cannot help.
const LEAST_GROWTH: u64 = MB;
const LONGEST_REST: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub limit: u64,
    pub used: u64,
    /// Whether `used` counts other processes.
    pub shared: bool,
    /// Blocks held, and the most that malloc has held for us since it was trimmed.
    pub managed: u64,
    /// What one nursery's objects and buffers take.
    pub young: u64,
}

pub struct Limit {
    latest: Option<(u64, Reading)>,
    /// How many times a major's cost the program runs before the limit may start another. 1 is half of the CPU.
    rest: u64,
    pressing: bool,
    pub limited_ns: u64,
}

impl Default for Limit {
    fn default() -> Self {
        Self { latest: None, rest: 1, pressing: false, limited_ns: 0 }
    }
}

impl Limit {
    pub fn observe(&mut self, now_ns: u64, reading: Option<Reading>, pacer: &Pacer) {
        if let Some((then_ns, _)) = self.latest.filter(|_| self.pressing) {
            self.limited_ns += now_ns - then_ns;
        }
        self.latest = reading.map(|reading| (now_ns, reading));
        self.pressing = self.trigger(pacer).is_some_and(|at| at < pacer.live().total() + pacer.headroom());
    }

    /// What was futile under one limit may not be under another.
    pub fn restart(&mut self) {
        self.rest = 1;
    }

    pub fn reading(&self) -> Option<Reading> {
        self.latest.map(|(_, reading)| reading)
    }

    pub fn is_pressing(&self) -> bool {
        self.pressing
    }

    /// Whether memory should be given back at once.
    pub fn is_exceeded(&self) -> bool {
        self.reading().is_some_and(|reading| reading.used > reading.limit) && self.rest == 1
    }

    /// What the old generation and the young may take together.
    fn budget(&self) -> Option<u64> {
        let reading = self.reading()?;
        let room = reading.limit.min(i64::MAX as u64) as i64 - reading.used as i64;
        Some(reading.managed.saturating_add_signed(if reading.shared && room > 0 { room / SHARE } else { room }))
    }

    pub fn ceiling(&self) -> Option<u64> {
        Some(self.budget()?.saturating_sub(self.reading()?.young))
    }

    /// Two thirds of the way to the ceiling, which leaves the rest for the major to run in.
    fn trigger(&self, pacer: &Pacer) -> Option<u64> {
        let live = pacer.live().total();
        Some(live + (self.ceiling()?.saturating_sub(live) / 3 * 2).max(LEAST_GROWTH))
    }

    pub fn wants_major(&self, now_ns: u64, now: Footprint, pacer: &Pacer) -> bool {
        self.trigger(pacer).is_some_and(|at| now.total() >= at) && pacer.has_rested(now_ns, self.rest)
    }

    /// A quarter of the slack, for as long as saving memory is doing any good.
    pub fn young_room(&self, pacer: &Pacer) -> Option<u64> {
        self.budget().filter(|_| self.rest == 1).map(|budget| budget.saturating_sub(pacer.live().total()) / 4)
    }

    /// Returns true if this process's own live data is over the limit.
    pub fn major_ended(&mut self, pacer: &Pacer) -> bool {
        let live = pacer.live().total();
        let futile = self.budget().is_some_and(|budget| live >= budget);
        self.rest = if futile { (self.rest * 4).min(LONGEST_REST) } else { 1 };
        futile && self.reading().is_some_and(|reading| !reading.shared || live > reading.limit)
    }
}
