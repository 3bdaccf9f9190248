//! How much may be allocated between two minors.
//!
//! Part of a minor's cost is *avoidable*: a larger nursery would pay it less often. That is the roots and the rescans
//! (bound 3), and whatever is spent on objects that are only in flight, their promotion included (bound 4). If that
//! takes a share `s` of the time, a nursery `f` times as large takes `s / f`, and holds `f` times the garbage `g`. At
//! the rate of exchange `k`, the sum is least at `f = sqrt(s × k / g)`.
//!
//! The rest of the cost goes to objects that last, and to stacks that seldom run, and is the same per byte at any size.
//! It is the only part of a pause that a smaller nursery shortens, so it is the part that the pause target limits.

use super::in_flight::InFlight;
use super::{Footprint, MB, Prices, scale, share, worth};
use crate::config::Tuning;
use crate::units::Amount;

const FIRST: u64 = 2 * MB;
const SMALLEST: u64 = MB;
/// A process may have thousands of heaps, which each keep their garbage when they fall idle. So all but the first start
/// with this, and may add what they have allocated before.
const PEERS_FIRST: u64 = MB / 4;
/// The default collector keeps at least a fifth of its slots free, which is a quarter of the live ones. The nursery's
/// garbage is at most that share of them, and a twentieth of all else.
const SLOT_SHARE: f64 = 0.25;
const OTHER_SHARE: f64 = 0.05;
const SMALL_HEAP_LARGEST: u64 = 4 * MB;
/// Net malloc between two minors: the least, the first, and the default collector's most.
const MALLOC_FLOOR: u64 = 4 * MB;
const FIRST_MALLOC: u64 = 8 * MB;
const MALLOC_LARGEST: u64 = 32 * MB;
/// Up to those sizes, the default collector would take the memory too. So it is this many times as cheap as headroom;
/// unless it is nearly all buffers, which the program pays for in cache misses as it fills them.
const DISCOUNT: f64 = 4.0;
pub(super) const NEARLY_ALL: f64 = 0.9;
/// What every minor pays may take this share of the time for the sake of short pauses (bound 3). Beyond it, what lasts
/// may cost more than that does, up to this many times; a larger nursery would then save under a fifth of the total.
const BEARABLE_SHARE: f64 = 0.05;
const MOST_LASTING: f64 = 4.0;
/// The fate of one young survivor is taken to be that of at most this many later ones (bound 4).
pub(super) const SPOKEN_FOR: u64 = 8;
/// A `RUBY_GC_*` size is taken as no more than this.
const LARGEST_SETTING: u64 = 1024 * MB;
/// Rescanning an edge costs about as much as collecting this many bytes that were promoted in vain.
const BYTES_PER_RESCANNED_EDGE: u64 = 16;

/// The stacks that a minor scanned because they had run, after the minor before had skipped them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roused {
    pub ns: u64,
    pub stacks: u64,
    /// All that were idle, these included.
    pub among: u64,
}

/// What an automatic minor measured, after a whole nursery. Times are CPU time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Minor {
    pub cost_ns: u64,
    /// The parts of that cost that went to survivors and small stores, and to rescanning wide objects.
    pub variable_ns: u64,
    pub rescan_ns: u64,
    pub roused: Roused,
    /// The process's time since the minor before, and what it allocated meanwhile.
    pub period_ns: u64,
    pub allocated: Footprint,
    /// Whether the limit on malloc, rather than on slots, was reached.
    pub by_malloc: bool,
    /// All survivors, and those that are still young.
    pub survivors: u64,
    pub aged: Amount,
    /// Young survivors of the collection before, and how many of them survived this one.
    pub first_survivors: u64,
    pub second_survivors: u64,
    /// The old generation's growth, as last measured.
    pub promoted: Footprint,
    /// Slots promoted since the last major; and all that are old or have just survived.
    pub old_growth: u64,
    pub kept_bytes: u64,
}

impl Minor {
    /// The share of the earlier survivors that has died since.
    pub(super) fn young_mortality(&self) -> f64 {
        share(self.first_survivors.saturating_sub(self.second_survivors), self.first_survivors)
    }

    /// The share of this nursery's slots that survived.
    fn survival(&self) -> f64 {
        let new = share(self.survivors.saturating_sub(self.second_survivors), self.survivors);
        share(scale(self.aged.bytes + self.promoted.slots, new), self.allocated.slots)
    }

    /// The share of the survivors that will die young, or soon after they are promoted.
    pub(super) fn brief_share(&self, prices: &Prices) -> f64 {
        // Logged children are promoted at once, and the fate of a few that stayed young says nothing of theirs.
        let judged = share(SPOKEN_FOR * self.first_survivors, self.survivors);
        1.0 - (1.0 - judged * self.young_mortality()) * (1.0 - prices.mortality)
    }

    /// What lasts would take its memory anyway. But the next nursery may hold nothing that does, hence the half.
    fn garbage_share(&self, prices: &Prices) -> f64 {
        (1.0 - share(self.promoted.total(), self.allocated.total()) * (1.0 - prices.mortality)).max(0.5)
    }

    /// Old garbage earns the nursery no room.
    fn live_bytes(&self, prices: &Prices) -> u64 {
        self.kept_bytes.saturating_sub(scale(self.old_growth, prices.mortality))
    }

    /// What roused stacks would cost per byte in any nursery. A larger one has more of them, until it has them all, and
    /// each runs several times for one scan. So this fades as a nursery like the default collector's would come to that.
    fn steady_stacks_ns(&self, prices: &Prices) -> u64 {
        let filled = share(self.allocated.slots, default_free_slots(self.live_bytes(prices), prices.size))
            .max(share(self.allocated.malloc, MALLOC_LARGEST));
        let roused = share(self.roused.stacks, scale(self.roused.among, filled).max(1));
        scale(self.roused.ns, (2.0 * (1.0 - roused)).min(1.0))
    }

    /// What no nursery would save, if this share of the survivors is `brief`.
    fn lasting_ns(&self, brief: f64, prices: &Prices) -> u64 {
        (scale(self.variable_ns.min(self.cost_ns), 1.0 - brief) + self.steady_stacks_ns(prices)).min(self.cost_ns)
    }

    /// How many times as large a nursery the pause target allows.
    fn affordable_factor(&self, lasting_ns: u64, target_ns: u64) -> f64 {
        let recurring_ns = self.cost_ns - lasting_ns;
        // What lasts may always cost half as much as the rest; or as much, if the rest alone takes twice the target.
        let least = if recurring_ns > 2 * target_ns { 1.0 } else { 0.5 };
        let burden = share(recurring_ns, self.period_ns) / BEARABLE_SHARE;
        let least_ns = scale(recurring_ns, burden.clamp(least, MOST_LASTING));
        let allowed_ns = (target_ns * 3 / 4).saturating_sub(recurring_ns).max(least_ns);
        allowed_ns as f64 / lasting_ns.max(1) as f64
    }
}

/// About what the default collector would keep free in this process.
fn default_free_slots(kept_bytes: u64, process_bytes: u64) -> u64 {
    scale(kept_bytes, SLOT_SHARE) + scale(process_bytes.saturating_sub(kept_bytes), OTHER_SHARE)
}

pub struct Nursery {
    size: Footprint,
    floor: Footprint,
    malloc_cap: u64,
    in_flight: InFlight,
    /// What is left of the initial heap that the program asked for.
    initial: u64,
    /// What the memory limit leaves for young objects and their buffers.
    squeeze: Option<u64>,
    /// The most slots that this heap has earned.
    earned: u64,
    unseen_limit: u64,
    rescans: u64,
}

impl Nursery {
    pub fn new(tuning: &Tuning) -> Self {
        let setting =
            |value: Option<u64>, default| value.map_or(default, |bytes| bytes.clamp(SMALLEST, LARGEST_SETTING));
        let floor = Footprint {
            slots: setting(tuning.free_bytes, SMALLEST),
            malloc: setting(tuning.malloc_limit, MALLOC_FLOOR),
        };
        let least_cap = if tuning.malloc_limit.is_some() { floor.malloc } else { 0 };
        Self {
            size: Footprint { slots: FIRST.max(floor.slots), malloc: setting(tuning.malloc_limit, FIRST_MALLOC) },
            floor,
            malloc_cap: setting(tuning.malloc_limit_max, LARGEST_SETTING).max(least_cap),
            initial: setting(tuning.init_bytes, 0),
            in_flight: InFlight::default(),
            squeeze: None,
            earned: u64::MAX,
            unseen_limit: 0,
            rescans: 0,
        }
    }

    /// For any heap but a process's first, which alone has the initial size that the program asked for.
    pub fn of_peer(tuning: &Tuning) -> Self {
        Self { earned: PEERS_FIRST, initial: 0, ..Self::new(tuning) }
    }

    /// The slots, and the net malloc, that start a minor.
    pub fn size(&self) -> Footprint {
        // Below `least`, what is in flight would be promoted, and cost more memory than was saved.
        let squeezed = |bytes: u64, least| self.squeeze.map_or(bytes, |room| bytes.min((room / 2).max(least)));
        Footprint {
            slots: squeezed((self.size.slots + self.in_flight.trough).max(self.initial), FIRST).min(self.earned),
            malloc: squeezed(self.size.malloc.min(self.malloc_cap), MALLOC_FLOOR),
        }
    }

    /// The memory outside every account that starts a minor. The default collector does not see it, but collects a small
    /// process so often that little builds up. So this is a fraction of the limit on malloc, or a tenth of the process.
    pub fn unseen_limit(&self) -> u64 {
        let malloc = self.size().malloc;
        self.unseen_limit.max(malloc / 4).max(self.floor.malloc).min(malloc)
    }

    /// The edges of huge containers that are worth rescanning, to keep what passes through them from being promoted.
    pub fn rescans(&self) -> u64 {
        self.rescans
    }

    pub fn squeeze(&mut self, room: Option<u64>) {
        self.squeeze = room;
    }

    /// A collection of any kind has emptied the nursery.
    pub fn emptied(&mut self, allocated: u64) {
        self.initial = self.initial.saturating_sub(allocated);
        self.earned = self.earned.saturating_add(allocated);
    }

    pub fn adapt(&mut self, minor: &Minor, prices: &Prices, target_ns: u64) {
        let in_wave = self.in_flight.observe(minor, prices);
        let brief = minor.brief_share(prices).max(in_wave);
        let best = self.best_factor(minor, prices, brief);
        // If nearly all survives, the cost is the same per byte at any size nearby, however soon the objects die. That
        // is worth bearing only on the way to a size at which they are known to be dead.
        let can_outgrow = prices.promoted_die() && minor.allocated.total() < 2 * prices.in_flight;
        let avoidable = if minor.survival() < NEARLY_ALL || can_outgrow { brief } else { in_wave };
        let affordable = minor.affordable_factor(minor.lasting_ns(avoidable, prices), target_ns);

        // One minor is a noisy sample, so it goes half of the way; except that a long pause is put right at once.
        let factor = best.sqrt().clamp(0.9, 2.0).min(affordable.max(0.25));
        let others = if best < 1.0 { factor } else { 1.0 };
        let (slots, malloc) = if minor.by_malloc { (others, factor) } else { (factor, others) };
        self.size = Footprint { slots: scale(self.size.slots, slots), malloc: scale(self.size.malloc, malloc) };
        // The default collector's minors come by slots too, so it holds only the buffers that come with its free ones.
        let per_slot_byte = minor.allocated.malloc as f64 / minor.allocated.slots.max(1) as f64;
        if minor.by_malloc {
            let free_slots = scale(minor.live_bytes(prices), SLOT_SHARE) + self.in_flight.credit;
            let most = scale(free_slots, per_slot_byte) + scale(prices.size, 2.0 * OTHER_SHARE);
            self.size.malloc = self.size.malloc.min(most);
        }
        self.fit(scale(minor.live_bytes(prices), 1.0 / minor.garbage_share(prices)), prices.size);
        // Until a major has shown that promoted objects die, only the buffers that they took along are at stake.
        let at_stake = if prices.promoted_die() { minor.allocated.total() } else { minor.promoted.malloc };
        self.rescans = at_stake / BYTES_PER_RESCANNED_EDGE;
    }

    /// The `f` above, if this share of the survivors is `brief`.
    fn best_factor(&self, minor: &Minor, prices: &Prices, brief: f64) -> f64 {
        let wasted_ns = scale(minor.promoted.total(), prices.mortality * prices.headroom_ns_per_byte);
        let time_share =
            (minor.cost_ns - minor.lasting_ns(brief, prices) + wasted_ns) as f64 / minor.period_ns.max(1) as f64;
        let sized = minor.allocated.slots.min(self.size.slots) + minor.allocated.malloc;
        let garbage = sized.max(1) as f64 * minor.garbage_share(prices);
        let is_cheap =
            self.size.slots < default_free_slots(minor.live_bytes(prices), prices.size) + self.in_flight.credit;
        let discounted = if is_cheap { share(4 * minor.allocated.slots, minor.allocated.total()) } else { 0.0 };
        let discount = 1.0 + (DISCOUNT - 1.0) * discounted;
        (time_share * discount * worth(prices.size) / garbage).sqrt()
    }

    /// Keeps the nursery in proportion to the slots that are in use, and to the process.
    pub fn fit(&mut self, kept_bytes: u64, process_bytes: u64) {
        let other = scale(process_bytes.saturating_sub(kept_bytes), OTHER_SHARE);
        self.unseen_limit = scale(process_bytes, 2.0 * OTHER_SHARE);
        let most_slots =
            (default_free_slots(kept_bytes, process_bytes) + self.in_flight.credit).max(SMALL_HEAP_LARGEST);
        self.size = Footprint {
            slots: self.size.slots.min(most_slots).max(self.floor.slots),
            malloc: self.size.malloc.min(MALLOC_LARGEST + other).min(self.malloc_cap).max(self.floor.malloc),
        };
    }
}
