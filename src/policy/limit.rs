//! The soft memory limit, turned into room for garbage.
//!
//! What is *spare* is the limit less all that no collection could free: whatever is in use, apart from free slots,
//! malloc's slack, the nursery and the old generation's growth. It is worked out afresh from each reading (bound 2).
//! Half of what the nursery leaves of it starts a major, and the other half holds that major's runway (bound 1).
//!
//! With little to spare, majors would come without end. So they then take at most half of the time, and each that ends
//! with nothing to spare makes the next wait four times as long.

use super::MB;
use super::pacer::Pacer;

/// A process takes at most this part of the room in a cgroup, which its siblings are also counting on.
const SHARE: i64 = 4;
/// A major for less growth than this cannot help.
const LEAST_GROWTH: u64 = MB;
/// While at least this part of the live size is spare, the marking for each byte is bounded, and no rest is needed.
const AMPLE: u64 = 8;
const BACK_OFF: u64 = 4;
const LONGEST_REST: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub limit: u64,
    pub used: u64,
    /// This process's part of `used`. It is all of it, unless the limit is a cgroup's.
    pub own: u64,
    pub shared: bool,
    /// The part of `own` that is free, or may be garbage.
    pub reclaimable: u64,
    /// What one nursery's objects and buffers take. Survivors beyond the fewest since the last major count as growth.
    pub young: u64,
}

pub struct Limit {
    latest: Option<(u64, Reading)>,
    /// How many times a major's cost the program runs before the limit may start another. 1 is half of the CPU.
    rest: u64,
    pressing: bool,
    near: bool,
    pub limited_ns: u64,
}

impl Default for Limit {
    fn default() -> Self {
        Self { latest: None, rest: 1, pressing: false, near: false, limited_ns: 0 }
    }
}

impl Limit {
    pub fn observe(&mut self, now_ns: u64, reading: Option<Reading>, pacer: &Pacer) {
        if let Some((then_ns, _)) = self.latest.filter(|_| self.pressing) {
            self.limited_ns += now_ns - then_ns;
        }
        self.latest = reading.map(|reading| (now_ns, reading));
        self.pressing = self.trigger().is_some_and(|growth| growth < pacer.headroom());
        self.near = self.pressing || reading.is_some_and(|it| it.used + pacer.most_headroom() > it.limit);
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

    /// Whether the largest headroom would not fit, unless malloc gave its slack back. New slots cannot use that slack.
    pub fn is_near(&self) -> bool {
        self.near
    }

    /// Whether memory should be given back at once.
    pub fn is_exceeded(&self) -> bool {
        self.reading().is_some_and(|reading| reading.used > reading.limit) && self.rest == 1
    }

    /// Whether the last major was the first to leave nothing spare.
    pub fn has_just_failed(&self) -> bool {
        self.rest == BACK_OFF
    }

    fn spare(&self) -> Option<u64> {
        let reading = self.reading()?;
        let room = reading.limit.min(i64::MAX as u64) as i64 - reading.used as i64;
        Some(reading.reclaimable.saturating_add_signed(if reading.shared && room > 0 { room / SHARE } else { room }))
    }

    /// How much the old generation may grow between the end of one major and the end of the next.
    pub fn ceiling(&self) -> Option<u64> {
        Some(self.spare()?.saturating_sub(self.reading()?.young))
    }

    fn trigger(&self) -> Option<u64> {
        Some((self.ceiling()? / 2).max(LEAST_GROWTH))
    }

    fn is_ample(&self, pacer: &Pacer) -> bool {
        self.spare().is_some_and(|spare| spare >= pacer.live().total() / AMPLE)
    }

    pub fn wants_major(&self, now_ns: u64, growth: u64, pacer: &Pacer) -> bool {
        self.trigger().is_some_and(|at| growth >= at) && (self.is_ample(pacer) || pacer.has_rested(now_ns, self.rest))
    }

    /// The most that a major's runway may be, if it starts after `growth`. A limit that cannot be kept does not
    /// lengthen pauses.
    pub fn runway(&self, growth: u64, pacer: &Pacer) -> Option<u64> {
        let ceiling = self.ceiling().filter(|_| self.is_ample(pacer))?;
        // A quarter is for the sweep, and another for the minors that overstep each runway.
        Some((ceiling.saturating_sub(growth) / 2).max(LEAST_GROWTH))
    }

    /// A quarter of what is spare, for as long as saving memory is doing any good.
    pub fn young_room(&self) -> Option<u64> {
        self.spare().filter(|_| self.rest == 1).map(|spare| spare / 4)
    }

    /// `floating` is what was promoted during that major, which it could not judge. Returns true if this process's own
    /// live data is over the limit. That takes two majors, so that malloc has been trimmed in between.
    pub fn major_ended(&mut self, floating: u64) -> bool {
        let (futile, again) = (self.spare() == Some(0), self.rest > 1);
        self.rest = if futile { (self.rest * BACK_OFF).min(LONGEST_REST) } else { 1 };
        let is_over = |reading: Reading| reading.own.saturating_sub(reading.reclaimable + floating) > reading.limit;
        futile && again && self.reading().is_some_and(is_over)
    }
}
