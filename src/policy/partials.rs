//! When a major may be partial, and when the cohort graduates (bound 4).
//!
//! A partial major leaves out the veterans, such as the booted application. It pays where what is promoted dies and
//! veterans do not. Only a whole major can tell that they still do not, so one comes as soon as the process has grown
//! in spite of the partial ones, or they have cost as much as it does.

use super::pacer::{LEAST_HEADROOM, Major};
use super::{scale, share};

/// Deaths of less than this part of the growth are few.
const FEW: u64 = 8;
/// The most that a partial major may cost, as a share of a whole one: where promoted objects have been seen to die, and
/// where they have not.
const PROMISING: f64 = 0.5;
const ON_TRIAL: f64 = 0.125;

/// What a major has freed, in bytes of slots and buffers. The first overlaps neither of the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deaths {
    /// Of what had been promoted since the major before.
    pub recent: u64,
    pub cohort: u64,
    pub veterans: u64,
}

pub struct Partials {
    /// The last whole major.
    whole: Major,
    /// The partial ones since: what the last took, and what all did.
    last_ns: u64,
    spent_ns: u64,
    /// By how much they have left the process larger. That may be what has taken the place of dead veterans.
    carried: u64,
    garbage_is_common: bool,
    veterans_die: bool,
    graduates: bool,
}

impl Default for Partials {
    fn default() -> Self {
        Self {
            whole: Major::default(),
            last_ns: 0,
            spent_ns: 0,
            carried: 0,
            garbage_is_common: false,
            veterans_die: false,
            graduates: true,
        }
    }
}

impl Partials {
    pub fn whole(&self) -> &Major {
        &self.whole
    }

    pub fn carried(&self) -> u64 {
        self.carried
    }

    /// Whether the last major freed a good part of the growth before it.
    pub fn garbage_is_common(&self) -> bool {
        self.garbage_is_common
    }

    /// Whether the next major is to be a graduation.
    pub fn graduates(&self) -> bool {
        self.graduates
    }

    /// What a partial major would cost, if the next is to be one. `others` are the slots that it would mark, and
    /// `room` is the most that may be carried.
    pub fn plan(&self, others: u64, room: u64) -> Option<u64> {
        let Major { cost_ns: whole_ns, live, .. } = self.whole;
        let cost_ns = if self.last_ns > 0 { self.last_ns } else { scale(whole_ns, share(others, live.slots)) };
        let is_cheap = cost_ns < scale(whole_ns, if self.garbage_is_common { PROMISING } else { ON_TRIAL });
        (is_cheap && !self.veterans_die && self.carried < room && self.spent_ns < whole_ns).then_some(cost_ns)
    }

    pub fn ended(&mut self, major: &Major) {
        let few = major.growth.max(LEAST_HEADROOM) / FEW;
        let freed = major.growth.saturating_add_signed(-major.change);
        self.garbage_is_common = freed >= 2 * few;
        if major.is_partial {
            (self.last_ns, self.spent_ns) = (major.cost_ns, self.spent_ns + major.cost_ns);
        } else {
            (self.whole, self.last_ns, self.spent_ns) = (*major, 0, 0);
            self.veterans_die = major.deaths.veterans >= 2 * few;
        }
        self.carried = major.live.total().saturating_sub(self.whole.live.total());
        // A cohort graduates once it has stopped dying. A new one is watched first, unless nothing else dies either.
        let is_untried = major.graduated && self.garbage_is_common;
        self.graduates = major.deaths.cohort + major.deaths.veterans < few && !is_untried;
    }
}
