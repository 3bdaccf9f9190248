//! Memory outside the heap, as measured rather than counted (bounds 2 and 5).
//!
//! The malloc hooks miss what C libraries allocate, and drift when an extension mixes `xmalloc` with `free`. So only
//! changes in their account are used, and the *level* is resident memory less the heap's blocks. Growth of that level
//! brings on minors and majors just as counted growth does.
//!
//! What a minor frees often stays resident, and is then used again with no growth to show for it. Left at that, each
//! nursery would be longer than the last. So a new high that the account does not explain is put down to the native
//! objects of that nursery, and later ones are taken to weigh as much.

use super::{MB, share};

/// Minors without such a high after which the weight is halved, to learn whether it still holds. Each time that it turns
/// out to, the next wait is four times as long. So the level creeps up only by the logarithm of the time.
const FIRST_PATIENCE: u64 = 8;
const MOST_PATIENCE: u64 = 2048;

/// Up to this much counted growth weighs an eighth if it cannot be confirmed. The default collector allows as much.
const MOST_UNCONFIRMED: u64 = 128 * MB;

#[derive(Default)]
pub struct Gauge {
    level: u64,
    /// The account at the last reading, and its highest since malloc was trimmed.
    net: i64,
    peak_net: i64,
    /// The part of the level that has been freed, and that malloc still holds.
    slack: u64,
    /// The part that has been given back from inside malloc's heap, and that malloc may touch again at any time; and the
    /// highest level so far, which that cannot take it above.
    holes: u64,
    highest: u64,
    /// The lowest and highest level during this nursery, and the highest during the last.
    young_low: u64,
    young_high: u64,
    earlier_high: Option<u64>,
    /// The lowest level since the last major, and how far the lowest of a whole nursery has been above that.
    old_low: Option<u64>,
    old_growth: u64,
    /// The slack that the last major left.
    old_slack: u64,
    /// Bytes for each native object.
    weight: u64,
    patience: u64,
    calm_minors: u64,
}

impl Gauge {
    pub fn observe(&mut self, level: u64, net: i64) {
        let first = self.old_low.is_none();
        self.peak_net = self.peak_net.max(net);
        let unexplained = (level as i64 - self.level as i64).saturating_sub(net.saturating_sub(self.net));
        self.slack = self.slack.saturating_add_signed(unexplained).min(self.peak_net.abs_diff(net)).min(level);
        self.refill(level.saturating_sub(self.level).min(self.holes));
        self.highest = self.highest.max(level);
        self.holes = self.holes.min(self.highest - level);
        (self.level, self.net) = (level, net);
        self.young_low = if first { level } else { self.young_low.min(level) };
        self.young_high = self.young_high.max(level);
        self.old_low = Some(self.old_low.map_or(level, |low| low.min(level)));
    }

    /// glibc takes its holes in turn, so even short-lived buffers make them all resident again. That is not growth: a
    /// collection would find nothing, and another trim would start it over.
    fn refill(&mut self, bytes: u64) {
        self.holes -= bytes;
        self.old_slack += bytes;
        let marks = [&mut self.young_low, &mut self.young_high].into_iter();
        marks.chain(&mut self.earlier_high).chain(&mut self.old_low).for_each(|mark| *mark += bytes);
    }

    /// The pages of buffers that malloc now holds have been given back.
    pub fn discarded(&mut self, bytes: u64) {
        self.holes += bytes;
    }

    pub fn level(&self) -> u64 {
        self.level
    }

    pub fn slack(&self) -> u64 {
        self.slack
    }

    /// malloc has been asked to give its slack back, so whatever it keeps cannot be counted on.
    pub fn trimmed(&mut self) {
        self.discarded(self.slack);
        (self.peak_net, self.slack) = (self.net, 0);
    }

    /// What this nursery has taken outside the heap beyond its `counted` malloc, given its native objects.
    pub fn young_unseen(&self, natives: u64, counted: u64) -> u64 {
        (self.level - self.young_low).saturating_sub(counted).max(natives.saturating_mul(self.weight))
    }

    /// What has outlived the minors since the last major, given the account's figure. That is believed as far as the
    /// level or malloc's slack can have made room for it. The rest is drift, untouched, or in another device's memory.
    pub fn old_growth(&self, counted: u64) -> u64 {
        let room = self.level - self.old_low.unwrap_or(0) + self.old_slack;
        let unconfirmed = counted.saturating_sub(room);
        (counted - unconfirmed.min(MOST_UNCONFIRMED) + unconfirmed.min(MOST_UNCONFIRMED) / 8).max(self.old_growth)
    }

    /// A collection has ended a nursery that had `natives`, and `counted` bytes of net malloc. `limit` is for the unseen.
    pub fn nursery_ended(&mut self, natives: u64, counted: u64, limit: u64) {
        let new_high = self.young_high.saturating_sub(self.earlier_high.unwrap_or(self.young_low));
        let unexplained = new_high.saturating_sub(counted);
        self.calm_minors += 1;
        if unexplained >= limit / 2 && natives > 0 {
            self.patience = if self.weight == 0 { FIRST_PATIENCE } else { (4 * self.patience).min(MOST_PATIENCE) };
            (self.weight, self.calm_minors) = (self.weight + unexplained / natives, 0);
        } else if self.calm_minors >= self.patience {
            let matters = share(natives.saturating_mul(self.weight), limit) >= 0.125;
            (self.weight, self.calm_minors) = (if matters { self.weight / 2 } else { 0 }, 0);
        }
        // One nursery's buffers stay resident as holes.
        self.old_growth = self.young_low.saturating_sub(self.old_low.unwrap_or(0) + limit.max(counted));
        self.earlier_high = Some(self.young_high);
        (self.young_low, self.young_high) = (self.level, self.level);
    }

    pub fn major_ended(&mut self) {
        (self.old_low, self.old_growth, self.old_slack) = (Some(self.level), 0, self.slack);
    }
}
