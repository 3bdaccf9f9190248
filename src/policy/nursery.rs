//! How much may be allocated between two minors.
//!
//! Part of a minor's cost is *avoidable*: a larger nursery would pay it less often. That is the roots, the rescans, and
//! whatever is spent on survivors that die soon after, their promotion included. The square-root rule is applied to it.
//!
//! The rest of the cost is tracing long-lived objects, which is the same for each byte at any size of nursery. It is
//! the only part of a pause that a smaller nursery shortens, so it is the part that the pause target limits. With majors
//! off there is no such part, since every minor traces those objects again.

use super::{Footprint, MB, MS, Prices, scale, share, worth};
use crate::config::Tuning;
use crate::units::Amount;

const FIRST: u64 = 2 * MB;
const SMALLEST: u64 = MB;
/// A process may have thousands of Ractors' heaps, and each keeps its garbage when it falls idle. So the nursery of
/// every heap but the first starts with this many bytes, and may grow by as many as that heap has allocated.
const PEERS_FIRST: u64 = MB / 4;
/// Between its minors, the default collector allocates slots up to one part in `DEFAULT_FREE_PARTS` of the live ones,
/// and buffers up to `DEFAULT_BUFFERS`. However costly a minor is, our nursery exceeds those by at most one part in
/// `EXTRA_PARTS` of the live bytes.
const DEFAULT_FREE_PARTS: u64 = 4;
const DEFAULT_BUFFERS: u64 = 32 * MB;
const EXTRA_PARTS: u64 = 16;
/// The nursery may always exceed the default collector's by this much. A smaller rise in resident memory is noise.
const NEGLIGIBLE: u64 = 4 * MB;
/// Costs are remembered for at least this much CPU time, which is several ticks of the coarsest clock.
const SAMPLE_NS: u64 = 40 * MS;
/// The moving sums cover about this many minors. A survivor whose fate is known stands for up to this many others.
const REMEMBERED: u64 = 8;
/// A `RUBY_GC_*` size is taken as no more than this.
const LARGEST_SETTING: u64 = 1024 * MB;

/// How much more garbage than the default collector a process may hold beside so many `live` bytes, to save time.
pub(super) fn beyond_default(live: u64) -> u64 {
    NEGLIGIBLE.max(live / EXTRA_PARTS)
}

/// What an automatic minor measured. Times are CPU time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Minor {
    pub cost_ns: u64,
    /// The parts of that cost that went to survivors and small stores, and to rescanning wide objects.
    pub variable_ns: u64,
    pub rescan_ns: u64,
    /// The process's time since the minor before, and what it allocated meanwhile.
    pub period_ns: u64,
    pub allocated: Footprint,
    /// The part of `allocated.malloc` that stands for unseen memory.
    pub unseen: u64,
    /// All survivors, and those that are still young.
    pub survivors: u64,
    pub aged: Amount,
    /// Young survivors of the collection before, and how many of them survived this one.
    pub first_survivors: u64,
    pub second_survivors: u64,
    /// The old generation's growth, as last measured.
    pub promoted: Footprint,
    /// Whether its survivors stay young however long they last, as they do with majors off.
    pub never_promotes: bool,
}

/// Fading sums over the last few minors.
#[derive(Default)]
struct Sample {
    minors: f64,
    avoidable_ns: f64,
    period_ns: f64,
    bytes: f64,
}

/// Fading counts of survivors: all, those that stayed young for another minor to judge, and those that it found dead.
#[derive(Default)]
struct Fates {
    all: u64,
    judged: u64,
    died: u64,
}

pub struct Nursery {
    /// In slots and buffers together, by the square-root rule and the pause target.
    wanted: u64,
    sample: Sample,
    fates: Fates,
    /// The bytes of young survivors that are expected to die soon.
    in_flight: u64,
    /// The unseen memory that would pile up between two of the default collector's minors.
    default_unseen: u64,
    live: Footprint,
    /// The nursery's share of the budget, and of what a memory limit leaves.
    share: u64,
    limited_share: u64,
    /// What the program has set: the least sizes, the most buffers, and what is left of its initial heap.
    floor: Footprint,
    malloc_cap: u64,
    initial: u64,
    /// The most bytes of slots that the nursery may have so far; see `PEERS_FIRST`.
    earned: u64,
}

impl Nursery {
    pub fn new(tuning: &Tuning) -> Self {
        let setting = |value: Option<u64>| value.map(|bytes| bytes.clamp(SMALLEST, LARGEST_SETTING));
        let [slots, malloc, initial] =
            [tuning.free_bytes, tuning.malloc_limit, tuning.init_bytes].map(|value| setting(value).unwrap_or(0));
        Self {
            wanted: FIRST,
            sample: Sample::default(),
            fates: Fates::default(),
            in_flight: 0,
            default_unseen: 0,
            live: Footprint::default(),
            share: u64::MAX,
            limited_share: u64::MAX,
            floor: Footprint { slots, malloc },
            malloc_cap: setting(tuning.malloc_limit_max).unwrap_or(u64::MAX),
            initial,
            earned: u64::MAX,
        }
    }

    /// For any heap but a process's first, which alone has the initial size that the program asked for.
    pub fn of_peer(tuning: &Tuning) -> Self {
        Self { earned: PEERS_FIRST, initial: 0, ..Self::new(tuning) }
    }

    /// The size that it would have in a budget with room for it.
    pub fn wanted(&self) -> u64 {
        let Footprint { slots, malloc } = self.default_size();
        self.wanted.min(slots + malloc + self.extra())
    }

    /// What the default collector would allocate between its minors. It promotes what is in flight, and makes room for it.
    fn default_size(&self) -> Footprint {
        Footprint { slots: (self.live.slots / DEFAULT_FREE_PARTS + self.in_flight).max(1), malloc: DEFAULT_BUFFERS }
    }

    fn extra(&self) -> u64 {
        beyond_default(self.live.total())
    }

    /// The bytes that start a minor, where the default collector would have allocated `usual`.
    fn bytes(&self, usual: u64) -> u64 {
        self.wanted.min(usual.saturating_add(self.extra())).min(self.share).min(self.limited_share)
    }

    /// The slots that start a minor by themselves, and the net malloc that does.
    pub fn size(&self) -> Footprint {
        let Footprint { slots, malloc } = self.default_size();
        // Buffers come with the slots of an initial heap, and must not cut it short sooner than by default.
        let least_malloc = self.floor.malloc.max(self.initial.min(DEFAULT_BUFFERS).min(self.malloc_cap));
        Footprint {
            slots: self.bytes(slots).max(self.floor.slots.max(self.initial).min(self.limited_share)).min(self.earned),
            malloc: self.bytes(malloc).min(self.malloc_cap).max(least_malloc.min(self.limited_share)),
        }
    }

    /// The share of the nursery that has gone. Slots and buffers draw on it together, unless the program has sized them.
    pub fn filled(&self, young: Footprint) -> f64 {
        let of = |size| young.share_of(size);
        if young.total() == 0 || self.floor.total() + self.initial > 0 {
            return of(self.size());
        }
        let usual = young.total() as f64 / of(self.default_size());
        of(self.size()).max(young.total() as f64 / self.bytes(usual as u64) as f64)
    }

    /// How many bytes of malloc that take no resident memory may be left out of the nursery. There is a cap because
    /// they may be another device's memory. None are left out if the program has set a malloc limit of its own.
    pub fn most_doubted(&self) -> u64 {
        if self.floor.malloc == 0 && self.malloc_cap == u64::MAX { DEFAULT_BUFFERS } else { 0 }
    }

    /// The bytes of unseen memory that start a minor.
    pub fn unseen_limit(&self) -> u64 {
        self.size().malloc.clamp(NEGLIGIBLE, self.default_unseen.saturating_add(self.extra()))
    }

    /// `live` includes what has survived since the last major.
    pub fn fit(&mut self, live: Footprint, share: u64, limited_share: Option<u64>) {
        (self.live, self.share, self.limited_share) = (live, share, limited_share.unwrap_or(u64::MAX));
    }

    /// A collection of any kind has emptied the nursery.
    pub fn emptied(&mut self, allocated: u64) {
        self.initial = self.initial.saturating_sub(allocated);
        self.earned = self.earned.saturating_add(allocated);
    }

    /// The share of a minor's survivors that is dead by the next.
    pub fn young_mortality(&self) -> f64 {
        share(self.fates.died, self.fates.judged.max(self.fates.all / REMEMBERED))
    }

    pub fn adapt(&mut self, minor: &Minor, prices: &Prices, target_ns: u64) {
        let seen = Footprint { malloc: minor.allocated.malloc - minor.unseen, ..minor.allocated };
        let unseen = scale(minor.unseen, self.unseen_limit() as f64 / self.size().malloc as f64);
        self.default_unseen = scale(unseen, 1.0 / seen.share_of(self.default_size()));

        let fade = |sum: &mut u64, more| *sum = *sum - sum.div_ceil(REMEMBERED) + more;
        fade(&mut self.fates.all, minor.survivors);
        fade(&mut self.fates.judged, minor.first_survivors);
        fade(&mut self.fates.died, minor.first_survivors.saturating_sub(minor.second_survivors));
        let lasting = (1.0 - self.young_mortality()) * (1.0 - prices.mortality);
        self.in_flight = scale(minor.aged.bytes, 1.0 - lasting);

        let lasting_ns = if minor.never_promotes { 0 } else { scale(minor.variable_ns.min(minor.cost_ns), lasting) };
        let recurring_ns = minor.cost_ns - lasting_ns;
        let wasted_ns = scale(minor.promoted.total(), prices.mortality * prices.ns_per_old_byte);
        let Sample { minors, avoidable_ns, period_ns, bytes } = &mut self.sample;
        let kept = if *period_ns < SAMPLE_NS as f64 { 1.0 } else { 1.0 - 1.0 / REMEMBERED as f64 };
        let add = |sum: &mut f64, more: u64| *sum = *sum * kept + more as f64;
        add(minors, 1);
        add(avoidable_ns, recurring_ns + wasted_ns);
        add(period_ns, minor.period_ns);
        add(bytes, minor.allocated.total());
        if *period_ns >= SAMPLE_NS as f64 {
            self.wanted = (worth(self.live.total()) * (*avoidable_ns / *minors) * (*bytes / *period_ns)).sqrt() as u64;
        }

        // Long-lived survivors may always take as much time as the recurring cost, even beyond the pause target. A
        // smaller nursery would hardly shorten the pause then, and would pay the recurring cost more often.
        let allowed_ns = target_ns.saturating_sub(recurring_ns).max(recurring_ns);
        let affordable = scale(minor.allocated.total(), allowed_ns as f64 / lasting_ns.max(1) as f64);
        self.wanted = self.wanted.min(affordable).max(SMALLEST);
    }
}
