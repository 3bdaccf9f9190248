//! When a global major is due, and how long its steps are.
//!
//! Its *growth* is what no heap can free by itself: exported objects, what they hold, and the heaps of mutators that have
//! ended or fallen idle. As for any major, the time between two is in proportion to what each must trace.

use super::nursery::beyond_default;
use super::pacer::LEAST_HEADROOM;
use super::{Footprint, MB, Quota, budget};
use crate::units::Amount;

/// What a heap takes before it holds anything: its own state, and a page in each of a few blocks.
const EMPTY_HEAP: u64 = MB / 16;
/// The default collector lets any heap export this many objects between two of its global collections.
const DEFAULT_EXPORTS: u64 = 65_536;

/// What one heap has added to the growth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contribution {
    /// As at the last global major, or the least since.
    exported: Amount,
    live: Footprint,
    /// Whether it has begun or ended since.
    is_new: bool,
    reported: Footprint,
    /// Its account of malloc when it last reported.
    net_malloc: i64,
}

impl Contribution {
    pub fn of_new_heap() -> Self {
        Self { is_new: true, ..Self::default() }
    }

    pub fn settled(exported: Amount, live: Footprint, net_malloc: i64) -> Self {
        Self { exported, live, net_malloc, ..Self::default() }
    }

    pub fn reported(&self) -> Footprint {
        self.reported
    }

    /// Later growth counts from `off_heap`, if a trim has lowered that.
    pub fn lower_to(&mut self, off_heap: u64) {
        self.live.malloc = self.live.malloc.min(off_heap);
    }

    /// Returns the change in the heap's account of malloc.
    pub fn update_net_malloc(&mut self, net_malloc: i64) -> i64 {
        net_malloc - std::mem::replace(&mut self.net_malloc, net_malloc)
    }

    /// The account has taken over `buffers` that another heap has already reported.
    pub fn absorb(&mut self, buffers: i64) {
        self.net_malloc += buffers;
    }

    pub fn ended(&mut self) {
        self.is_new = true;
    }

    /// Returns the change in this heap's part, in slots and in buffers. `exported` is a running total, and `live` is what
    /// the heap's last major left. Of that, it reached `retained` only through exported objects. The heap would keep
    /// `held` if it stopped now.
    pub fn update(&mut self, exported: Amount, live: Footprint, retained: u64, held: Footprint) -> [i64; 2] {
        self.live = Footprint { slots: self.live.slots.min(live.slots), malloc: self.live.malloc.min(live.malloc) };
        // Which objects own the buffers is not known, so all that have lasted may belong to exported ones.
        let mut part = match (exported - self.exported).bytes {
            0 => Footprint::default(),
            exported => Footprint {
                slots: exported.max(retained.min(live.slots - self.live.slots)),
                malloc: live.malloc - self.live.malloc,
            },
        };
        if self.is_new {
            part = Footprint { slots: part.slots + EMPTY_HEAP + held.slots, malloc: part.malloc.max(held.malloc) };
        }
        let before = std::mem::replace(&mut self.reported, part);
        [part.slots as i64 - before.slots as i64, part.malloc as i64 - before.malloc as i64]
    }

    /// All heaps' `growth` over that at which a global major is due, in a process that has `resident` bytes with it.
    /// `exported` is this heap's running total.
    ///
    /// That is two thirds of the budget, which leaves the rest for what comes while it marks. But the default collector
    /// runs one as soon as any heap's exports have doubled, and from then on we may exceed it only as a nursery may.
    pub fn debt(&self, exported: Amount, growth: u64, resident: u64) -> f64 {
        let live = resident.saturating_sub(growth);
        let since = exported - self.exported;
        let has_doubled = since.objects > DEFAULT_EXPORTS && since.bytes > self.live.slots;
        let due = if has_doubled { beyond_default(live) } else { budget(live) } / 3 * 2;
        growth as f64 / due.max(2 * LEAST_HEADROOM) as f64
    }
}

/// A step's quota, given its usual length. It lasts as long as its `overhead`, which is stopping the mutators and
/// rescanning their roots, so that those are at most half of the cost. It doubles when the marking is far behind, or has
/// failed to end.
pub fn global_quota(now_ns: u64, step_ns: u64, overhead_ns: u64, doublings: u32) -> Quota {
    Quota { work: 0, until_ns: now_ns + (step_ns.max(overhead_ns) << doublings.min(20)) }
}
