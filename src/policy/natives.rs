//! How much unseen memory a native object is taken to hold (bound 5).
//!
//! What a minor frees often stays resident, and is then used again with no growth to show for it. Left at that, each
//! nursery would be longer than the last. So a new high that the account does not explain is put down to the native
//! objects of that nursery, and later nurseries have no more of those classes.

use super::MS;
use crate::units::{NATIVE_GROUPS, Natives};

/// Minors without such a high after which the weights fall by a third, to learn whether they still hold. Each time
/// that they do, the next wait is four times as long. So the level creeps up only by the logarithm of the time.
const FIRST_PATIENCE: u64 = 16;
const MOST_PATIENCE: u64 = 4096;
/// A minor counts once for each time that it takes this long, since weights that are wrong then cost more (bound 3).
const USUAL_MINOR_NS: u64 = 2 * MS;

/// What the collection before came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Precedent {
    /// That of the last automatic minor's marking.
    pub cost_ns: u64,
    /// Young objects that it found dead.
    pub deaths: u64,
}

pub struct Weights {
    /// For each group of classes: this nursery's objects, and the bytes of one.
    counts: [u64; NATIVE_GROUPS],
    bytes: [u64; NATIVE_GROUPS],
    total: u64,
    patience: u64,
    calm_minors: u64,
}

impl Default for Weights {
    fn default() -> Self {
        let none = [0; NATIVE_GROUPS];
        Self { counts: none, bytes: none, total: 0, patience: FIRST_PATIENCE, calm_minors: 0 }
    }
}

impl Weights {
    pub fn add(&mut self, Natives { count, group }: Natives) {
        let group = usize::from(group) % NATIVE_GROUPS;
        self.counts[group] += count;
        self.total += count * self.bytes[group];
    }

    /// The weight of this nursery's native objects.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// A nursery that was allowed `limit` has ended, `unexplained` higher than the one before.
    pub fn learn(&mut self, unexplained: u64, limit: u64, before: Precedent) {
        let natives: u64 = self.counts.iter().sum();
        self.calm_minors += (before.cost_ns / USUAL_MINOR_NS).max(1);
        if unexplained >= limit / 4 && natives > 0 {
            if self.calm_minors > self.patience && self.total > 0 {
                self.patience = (4 * self.patience).min(MOST_PATIENCE);
            }
            self.calm_minors = 0;
            // The next nursery has a few less, and so fits in what this one leaves. Objects that last make a new high
            // however few they are, so weights that ended a nursery rise only to what it shows. They fall to that
            // too if next to nothing had died, for then no room was used again.
            let kept = if 8 * before.deaths < natives { 0 } else { self.total };
            let most = if self.total >= limit { kept.max(unexplained + unexplained / 8) } else { u64::MAX };
            for (bytes, _) in self.bytes.iter_mut().zip(self.counts).filter(|&(_, count)| count > 0) {
                *bytes = (limit + limit / 8).min(most).div_ceil(natives);
            }
        } else if self.calm_minors >= self.patience {
            self.bytes.iter_mut().for_each(|bytes| *bytes = *bytes * 2 / 3);
            if self.bytes == [0; NATIVE_GROUPS] {
                self.patience = FIRST_PATIENCE;
            }
        }
        (self.counts, self.total) = ([0; NATIVE_GROUPS], 0);
    }
}
