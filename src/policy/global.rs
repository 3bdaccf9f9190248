//! When a global major is due, and how long its steps are.
//!
//! Its *growth* is what no heap can free by itself: exported objects, what they hold, and the heaps of mutators that have
//! ended or fallen idle. As for any major, the time between two is in proportion to what each must trace.

use super::pacer::LEAST_HEADROOM;
use super::{Budget, MB};

/// What a heap takes before it holds anything: its own state, and a page in each of a few blocks.
const EMPTY_HEAP: u64 = MB / 16;

/// What one heap has added to the growth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stake {
    /// As at the last global major, or the least since.
    exported: u64,
    live: u64,
    /// Whether it has begun or ended since.
    is_new: bool,
    reported: u64,
}

impl Stake {
    pub fn of_new_heap() -> Self {
        Self { is_new: true, ..Self::default() }
    }

    pub fn settled(exported: u64, live: u64) -> Self {
        Self { exported, live, ..Self::default() }
    }

    pub fn ended(&mut self) {
        self.is_new = true;
    }

    /// Returns the change in this heap's part. `exported` is a running total, `live` is what the heap's last major left,
    /// and `held` is what it would keep if it stopped now.
    pub fn update(&mut self, exported: u64, live: u64, held: u64) -> i64 {
        self.live = self.live.min(live);
        // Nobody knows how much an exported object holds, so it may be all that has lasted.
        let suspect = match exported - self.exported {
            0 => 0,
            exported => exported.max(live - self.live),
        };
        let part = suspect + if self.is_new { EMPTY_HEAP + held } else { 0 };
        part as i64 - std::mem::replace(&mut self.reported, part) as i64
    }
}

/// `growth` over that at which a global major is due, in a process that has `resident` bytes with it.
pub fn global_debt(growth: u64, resident: u64) -> f64 {
    growth as f64 / (2 * LEAST_HEADROOM).max(resident.saturating_sub(growth) / 3) as f64
}

/// A step's budget, given its usual length. It lasts as long as it took to stop the mutators, so that waiting is at most
/// half of the cost (bound 3). It doubles when the marking is far behind, or has failed to end (bound 1).
pub fn global_budget(now_ns: u64, step_ns: u64, stop_ns: u64, doublings: u32) -> Budget {
    Budget { work: 0, until_ns: now_ns + (step_ns.max(stop_ns) << doublings.min(20)) }
}
