//! How much may be allocated between two minors, and how soon survivors are promoted.
//!
//! A small nursery stays in cache and costs no memory, so it grows only while minors are a noticeable share of the
//! run, and only as far as the pause target and the size of the heap allow.

use super::{MB, scale};
use crate::config::Tuning;

const FIRST: u64 = 2 * MB;
const SMALLEST: u64 = MB;
const LARGEST: u64 = 32 * MB;
/// It may always grow to this, or to a tenth of the old generation.
const SMALL_HEAP_LARGEST: u64 = 4 * MB;
/// Shares of the run spent in minors' marking, above which it grows and below which it shrinks.
const GROW_ABOVE: f64 = 0.02;
const SHRINK_BELOW: f64 = 0.005;
/// The most that one survivor is taken to cost. The rest of a pause is the roots', which no size can shorten.
const SURVIVOR_NS: u64 = 60;
const MALLOC_FLOOR: u64 = 8 * MB;
/// A `RUBY_GC_*` size is taken as no more than this.
const LARGEST_SETTING: u64 = 1024 * MB;
/// Minors that promote at once after one has shown that survivors survive again. The next then measures afresh.
const EAGER_MINORS: u32 = 7;
/// Fewer survivors than this are cheap to trace twice.
const EAGER_FROM_OBJECTS: u64 = 4096;

/// What an automatic minor measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Minor {
    pub pause_ns: u64,
    /// Since the previous one.
    pub period_ns: u64,
    /// The part of the pause that followed from stores into old objects.
    pub barrier_ns: u64,
    /// Those that were not found in that part.
    pub survivors: u64,
    /// Young survivors of the previous collection, and how many of them survived this one.
    pub first_survivors: u64,
    pub second_survivors: u64,
    pub old_footprint: u64,
}

pub struct Nursery {
    bytes: u64,
    floor: u64,
    /// What is left of the initial heap that the program asked for.
    initial: u64,
    malloc_floor: u64,
    malloc_cap: u64,
    /// What the memory limit leaves for young objects and their buffers.
    squeeze: Option<u64>,
    eager_minors: u32,
}

impl Nursery {
    pub fn new(tuning: &Tuning) -> Self {
        let setting =
            |value: Option<u64>, default| value.map_or(default, |bytes| bytes.clamp(SMALLEST, LARGEST_SETTING));
        let floor = setting(tuning.free_bytes, SMALLEST);
        let malloc_floor = setting(tuning.malloc_limit, MALLOC_FLOOR);
        let least_cap = if tuning.malloc_limit.is_some() { malloc_floor } else { 0 };
        Self {
            bytes: FIRST.max(floor),
            floor,
            initial: setting(tuning.init_bytes, 0),
            malloc_floor,
            malloc_cap: setting(tuning.malloc_limit_max, LARGEST_SETTING).max(least_cap),
            squeeze: None,
            eager_minors: 0,
        }
    }

    /// Below `least`, what is in flight would be promoted, and cost more memory than was saved.
    fn squeezed(&self, bytes: u64, least: u64) -> u64 {
        self.squeeze.map_or(bytes, |room| bytes.min((room / 2).max(least)))
    }

    pub fn bytes(&self) -> u64 {
        self.squeezed(self.bytes.max(self.initial), FIRST)
    }

    /// Net malloc that starts a minor.
    pub fn malloc_limit(&self) -> u64 {
        self.squeezed((2 * self.bytes).max(self.malloc_floor).min(self.malloc_cap), MALLOC_FLOOR)
    }

    pub fn squeeze(&mut self, room: Option<u64>) {
        self.squeeze = room;
    }

    /// Whether the next automatic minor promotes on first survival.
    pub fn promotes_at_once(&self) -> bool {
        self.eager_minors > 0
    }

    /// A collection of any kind has emptied the nursery.
    pub fn emptied(&mut self, allocated: u64) {
        self.initial = self.initial.saturating_sub(allocated);
    }

    pub fn adapt(&mut self, minor: &Minor, target_ns: u64) {
        let survive_again = minor.second_survivors * 10 >= minor.first_survivors * 9;
        self.eager_minors = match self.eager_minors {
            0 if minor.first_survivors >= EAGER_FROM_OBJECTS && survive_again => EAGER_MINORS,
            left => left.saturating_sub(1),
        };

        let share = minor.pause_ns as f64 / minor.period_ns.max(1) as f64;
        let wanted = match share {
            _ if share > GROW_ABOVE => 1.25,
            _ if share < SHRINK_BELOW && self.bytes > FIRST => 0.9,
            _ => 1.0,
        };
        let variable_ns = minor.pause_ns.min(minor.barrier_ns + minor.survivors * SURVIVOR_NS);
        let fixed_ns = minor.pause_ns - variable_ns;
        // Survivors may always cost half as much as the roots; or as much, if the roots alone take twice the target.
        let least_ns = if fixed_ns > 2 * target_ns { fixed_ns } else { fixed_ns / 2 };
        let allowed_ns = (target_ns * 3 / 4).saturating_sub(fixed_ns).max(least_ns);
        let affordable = (allowed_ns as f64 / variable_ns.max(1) as f64).max(0.25);
        self.bytes = scale(self.bytes, affordable.min(wanted));
        self.fit(minor.old_footprint);
    }

    /// Keeps the nursery in proportion to the old generation.
    pub fn fit(&mut self, old_footprint: u64) {
        self.bytes = self.bytes.min((old_footprint / 10).clamp(SMALL_HEAP_LARGEST, LARGEST)).max(self.floor);
    }
}
