//! When a major is due.
//!
//! Garbage costs memory for as long as it waits, and a major costs time. One is due when the two are even: when
//! `growth × time since the last = cost of a major × the rate of exchange`. At a
//! steady rate of growth that is the square-root rule, which minimises their sum (Kirisame et al., "Optimal Heap Limits
//! for Reducing Browser Memory Use", 2022), and it needs no memory of earlier rates (bound 2). Time here is CPU time, so
//! that a busy machine does not change the heap's size.

use super::partials::{Deaths, Partials};
use super::{MB, MS, SECOND, scale, share, worth};
use crate::config::Tuning;
use crate::stats::cycle::MajorBy;

/// Headroom is at least this, or a tenth of the live size, which bounds the marking for each byte promoted. It is
/// at most a third, which with a runway is about what the default collector leaves free.
pub(super) const LEAST_HEADROOM: u64 = 4 * MB;
/// A major that frees nothing is followed by this many times its cost, unless the heap grows by a third first. So a
/// heap that is being built is traced a bounded number of times over.
const REST_PER_COST: f64 = 8.0;
/// The default collector lets buffers grow by this much at first, however large the process. So while majors are freeing
/// them, they get no more than this or half of the most headroom.
const FIRST_OLDMALLOC: u64 = 16 * MB;
/// The headroom is sized as if a partial major cost this many times as much, so that it saves time before memory.
const PARTIAL_MARKUP: u64 = 4;
/// Old unprotected objects that minors may always rescan.
const LEAST_UNPROTECTED: u64 = 2048;
/// A heap that is not growing is still collected, in case most of it has died (bound 6). The wait is the longer of a
/// fixed time and a multiple of the cost of a major, and doubles for as long as the live size stays the same.
const LEAST_WAIT: u64 = 2 * SECOND;
const WAIT_PER_COST: u64 = 8;
const MOST_PATIENCE: u64 = 128;
/// A busy program with a steady heap gives one part in this many of its time to that.
const BUSY_WAIT_PER_COST: u64 = 400;
/// The live size has changed if it moved by an eighth, or rose fast enough to double within this many seconds.
const DOUBLING_SECONDS: f64 = 200.0;
const WORTH_A_TIMED_MAJOR: u64 = 32 * MB;
/// If this share of the growth is dead by the next major, the rest of it was merely in flight at the time: random
/// lifetimes give that when they are about as long as the time between majors.
const ALL_BRIEF: f64 = 0.4;
/// One major can come at the height of a wave of work, so it lowers the mortality by at most this share.
const FORGETTING: f64 = 0.4;
/// Marking speed that is assumed until it has been measured.
const FIRST_NS_PER_MB: u64 = MS / 2;

/// Memory in slots, and outside them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub slots: u64,
    pub malloc: u64,
}

impl Footprint {
    pub fn total(self) -> u64 {
        self.slots + self.malloc
    }
}

/// A time, by the monotonic clock and by the process's CPU clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub ns: u64,
    pub cpu_ns: u64,
}

/// What a major measured, once it has been swept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Major {
    pub cost_ns: u64,
    pub mark_ns: u64,
    /// Old slots, and the memory in use outside the heap, as measured.
    pub live: Footprint,
    pub objects: u64,
    /// Slots that it found alive, and left young.
    pub young_survivors: u64,
    pub unprotected: u64,
    /// How much the old generation had grown since the major before; and how much it is larger or smaller now.
    pub growth: u64,
    pub change: i64,
    pub deaths: Deaths,
    pub is_partial: bool,
    pub graduated: bool,
}

/// What the majors have found that the young generation is sized by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prices {
    /// The process's live size.
    pub size: u64,
    /// The time that each byte of old garbage adds to majors.
    pub headroom_ns_per_byte: f64,
    /// The share of what is promoted that dies soon enough for a larger nursery to have caught it.
    pub mortality: f64,
    /// How much of it the last major found alive, if so much was dead that the rest was merely in flight.
    pub in_flight: u64,
}

impl Prices {
    /// Whether most of what is promoted dies soon after.
    pub(super) fn promoted_die(&self) -> bool {
        self.mortality >= 0.5
    }
}

pub struct Pacer {
    tuning: Tuning,
    last: Major,
    partials: Partials,
    /// What the next major is expected to cost, if it may be partial.
    partial_ns: Option<u64>,
    ended: Moment,
    headroom: u64,
    mortality: f64,
    patience: u64,
    has_risen: bool,
}

impl Pacer {
    pub fn new(tuning: &Tuning, now: Moment) -> Self {
        let headroom = 2 * LEAST_HEADROOM;
        Self {
            tuning: *tuning,
            last: Major::default(),
            partials: Partials::default(),
            partial_ns: None,
            ended: now,
            headroom,
            mortality: 0.0,
            patience: 1,
            has_risen: true,
        }
    }

    pub fn live(&self) -> Footprint {
        self.last.live
    }

    pub fn young_survivors(&self) -> u64 {
        self.last.young_survivors
    }

    pub fn headroom(&self) -> u64 {
        self.headroom
    }

    /// `growth` stands in for the size of a process that has had no major.
    pub fn prices(&self, growth: Footprint) -> Prices {
        let lasting = scale(growth.total(), 1.0 - self.mortality);
        // A major is taken to make room for a quarter of the live size.
        let headroom_ns_per_byte = 4.0 * self.price_ns() as f64 / self.live().total().max(LEAST_HEADROOM) as f64;
        let Major { growth: judged, deaths, .. } = self.last;
        let in_flight = if share(deaths.recent, judged) < ALL_BRIEF { 0 } else { judged.saturating_sub(deaths.recent) };
        Prices { size: self.live().total() + lasting, headroom_ns_per_byte, mortality: self.mortality, in_flight }
    }

    pub fn unprotected_limit(&self) -> u64 {
        let ratio = self.tuning.unprotected_ratio.unwrap_or(0.01).min(1.0);
        (2 * self.last.unprotected).max(scale(self.last.objects, ratio)).max(LEAST_UNPROTECTED)
    }

    /// The growth of each kind at which a major is due. They share one headroom, unless the program has set either.
    pub fn allowance(&self, growth: Footprint) -> Footprint {
        let headroom = self.headroom;
        let slots = self.tuning.old_object_factor.map(|factor| scale(self.live().slots, factor.min(16.0) - 1.0));
        let malloc = self.tuning.oldmalloc_limit.map(|limit| limit.min(4096 * MB));
        let own = |setting: Option<u64>, others_growth| match setting {
            Some(bytes) => bytes.max(self.least_headroom()),
            None if slots.or(malloc).is_some() => headroom,
            None => headroom.saturating_sub(others_growth),
        };
        let malloc_cap = self.tuning.oldmalloc_limit_max.unwrap_or(u64::MAX).max(self.least_headroom());
        let grown_for_free = malloc.map(|limit| limit.max(headroom.min(malloc_cap)));
        Footprint {
            slots: own(slots, growth.malloc),
            malloc: grown_for_free.unwrap_or(own(None, growth.slots).min(malloc_cap).min(self.most_malloc())),
        }
    }

    /// Decides whether the next major may be partial, given the old slots and the veterans' part of them.
    pub fn plan(&mut self, old: u64, veterans: u64) {
        let dead = scale(old.saturating_sub(self.live().slots), self.mortality);
        self.partial_ns = self.partials.plan(old.saturating_sub(veterans + dead), self.most_headroom() / 2);
    }

    pub fn partial_ns(&self) -> Option<u64> {
        self.partial_ns
    }

    pub fn graduates(&self) -> bool {
        self.partials.graduates()
    }

    /// What the next major is taken to cost.
    fn price_ns(&self) -> u64 {
        self.partial_ns.map_or(self.cost_ns(), |ns| self.cost_ns().min(PARTIAL_MARKUP * ns))
    }

    /// Sets the headroom for this moment. Only collections call it, so `GC.stat` shows the limits last applied.
    /// `young` is how much the young generation has grown since the last major, which comes out of the same memory.
    pub fn review(&mut self, now: Moment, young: u64) {
        let (Major { growth, change, live, is_partial, .. }, cost_ns) = (self.last, self.price_ns());
        if live.total() == 0 {
            return;
        }
        let elapsed_ns = now.cpu_ns.saturating_sub(self.ended.cpu_ns).max(1);
        let even = (worth(live.total()) * cost_ns as f64 / elapsed_ns as f64) as u64;
        let resting = !is_partial && elapsed_ns < scale(cost_ns, REST_PER_COST * share(change.max(0) as u64, growth));
        let wanted = if resting { 2 * LEAST_HEADROOM + self.most_headroom() } else { even.min(self.most_headroom()) };
        let wanted = wanted.saturating_sub(young + self.partials.carried());

        let Tuning { growth_factor, growth_max_bytes, free_min_ratio, .. } = self.tuning;
        let caps = [growth_factor.map(|factor| scale(live.total(), factor - 1.0)), growth_max_bytes];
        let kept_free = free_min_ratio.map_or(0, |ratio| scale(live.slots, (ratio / (1.0 - ratio)).min(4.0)));
        self.headroom = caps.into_iter().flatten().fold(wanted, u64::min).max(self.least_headroom()).max(kept_free);
    }

    pub fn due(&self, growth: Footprint, unprotected: u64) -> MajorBy {
        let allowance = self.allowance(growth);
        match (growth.slots >= allowance.slots, growth.malloc >= allowance.malloc) {
            (true, true) if growth.malloc > growth.slots => MajorBy::Oldmalloc,
            (true, _) => MajorBy::Oldgen,
            (_, true) => MajorBy::Oldmalloc,
            _ if unprotected > self.unprotected_limit() => MajorBy::Shady,
            _ => MajorBy::None,
        }
    }

    /// When the clock alone asks for a major, if the process is large enough to be worth one.
    pub fn due_at_ns(&self, growth: Footprint) -> Option<u64> {
        let wait_ns = self.patience * LEAST_WAIT.max(WAIT_PER_COST * self.cost_ns());
        let size = self.live().total() + self.last.young_survivors + growth.total();
        (size >= WORTH_A_TIMED_MAJOR).then_some(self.ended.ns + wait_ns)
    }

    /// Whether a busy program can afford a major that is unlikely to free anything.
    pub fn can_spare_a_major(&self, now_ns: u64) -> bool {
        self.has_rested(now_ns, BUSY_WAIT_PER_COST)
    }

    /// Whether the last major found the live size higher than it had been, so that there may be a spike to give back.
    pub fn has_risen(&self) -> bool {
        self.has_risen
    }

    /// That of the last whole major.
    pub fn cost_ns(&self) -> u64 {
        self.partials.whole().cost_ns
    }

    /// Whether the program has run for `times` the cost of a whole major since the last one ended.
    pub fn has_rested(&self, now_ns: u64, times: u64) -> bool {
        now_ns >= self.ended.ns + self.cost_ns() * times
    }

    /// How long it would take to mark so many bytes of slots.
    pub fn mark_ns(&self, bytes: u64) -> u64 {
        let Major { mark_ns, live, .. } = *self.partials.whole();
        let ns_per_mb = if live.slots == 0 { FIRST_NS_PER_MB } else { mark_ns * MB / live.slots.max(MB) };
        scale(ns_per_mb, bytes as f64 / MB as f64)
    }

    /// How much the old generation may grow while a major marks (bound 1). It is at least `stride`, which one minor
    /// adds, so that the debt is spread over a whole nursery. The clock usually ends a major well within it.
    pub fn runway(&self, stride: u64) -> u64 {
        (self.headroom / 2).max(stride).max(self.least_headroom())
    }

    pub fn ended(&mut self, now: Moment, major: Major) {
        let (before, seconds) = (self.live().total(), now.ns.saturating_sub(self.ended.ns) as f64 / 1e9);
        // The buffers of young survivors come and go with them, and are taken to be no larger than they are.
        let rise = (major.change.max(0) as u64).saturating_sub(major.young_survivors);
        self.has_risen = rise > (before / 8).min(scale(before, seconds / DOUBLING_SECONDS));
        let steady = !self.has_risen && major.change.min(0).unsigned_abs() <= before / 8;
        self.patience = if steady { (2 * self.patience).clamp(4, MOST_PATIENCE) } else { 1 };
        // A fall in the live size is earlier growth that has died since. A major with little to judge says little.
        let dead = major.deaths.recent + major.change.min(0).unsigned_abs();
        let found = (share(dead, major.growth) / ALL_BRIEF).min(1.0).powi(2);
        let weight = share(major.growth, major.growth + LEAST_HEADROOM);
        self.mortality += weight * (found - self.mortality).max(-FORGETTING * self.mortality);
        self.partials.ended(&major);
        (self.last, self.ended, self.partial_ns) = (major, now, None);
        self.review(now, 0);
    }

    /// A child's CPU clock starts again from zero.
    pub fn forked(&mut self, now: Moment) {
        self.ended.cpu_ns = now.cpu_ns;
    }

    pub(super) fn most_headroom(&self) -> u64 {
        self.live().total() / 3
    }

    fn most_malloc(&self) -> u64 {
        if self.partials.garbage_is_common() { FIRST_OLDMALLOC.max(self.most_headroom() / 2) } else { u64::MAX }
    }

    fn least_headroom(&self) -> u64 {
        let cheapness = self.partial_ns.map_or(1.0, |_| share(self.price_ns(), self.cost_ns()));
        LEAST_HEADROOM.max(scale(self.live().total() / 10, cheapness))
    }
}
