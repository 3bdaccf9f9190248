//! Memory outside the heap, as measured rather than counted (bounds 2 and 5).
//!
//! The malloc hooks miss what C libraries allocate, and drift when an extension mixes `xmalloc` with `free`. So only
//! changes in their account are used, and the *level* is resident memory less the heap's blocks. Growth of that level
//! brings on minors and majors just as counted growth does.

use super::natives::{Precedent, Weights};
use super::{MB, scale, share};
use crate::units::Natives;

/// Counted growth that the level does not confirm brings a major at this much, as it does in the default collector.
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
    /// How much of them has been touched since the last major, and whether that major found old garbage in them.
    refilled: u64,
    holes_took_garbage: bool,
    /// The lowest and highest level during this nursery, and the highest during the last.
    young_low: u64,
    young_high: u64,
    earlier_high: Option<u64>,
    /// The lowest level since the last major, and how far the lowest of a whole nursery has been above that.
    old_low: Option<u64>,
    old_growth: u64,
    /// The slack that the last major left.
    old_slack: u64,
    weights: Weights,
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
    /// collection would find nothing, and another trim would start it over. But where a major has shown otherwise, each
    /// peak would be the next one's floor (bound 2).
    fn refill(&mut self, bytes: u64) {
        (self.holes, self.refilled) = (self.holes - bytes, self.refilled + bytes);
        if self.holes_took_garbage {
            return;
        }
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

    pub fn add_natives(&mut self, natives: Natives) {
        self.weights.add(natives);
    }

    /// What this nursery has taken outside the heap beyond its `counted` malloc.
    pub fn young_unseen(&self, counted: u64) -> u64 {
        (self.level - self.young_low).saturating_sub(counted).max(self.weights.total())
    }

    /// How far the level has risen since the last major, leaving out what the nursery takes.
    pub fn measured_growth(&self) -> u64 {
        self.old_growth
    }

    /// What has outlived the minors since the last major, given the account's figure. That is believed as far as the
    /// level or malloc's slack can have made room for it, beside the nursery's `young` bytes. The rest is drift,
    /// untouched, or in another device's memory.
    pub fn old_growth(&self, counted: u64, young: u64, headroom: u64) -> u64 {
        let confirmed = counted.min((self.level - self.old_low.unwrap_or(0) + self.old_slack).saturating_sub(young));
        (confirmed + scale(counted - confirmed, share(headroom, MOST_UNCONFIRMED))).max(self.old_growth)
    }

    /// A collection has ended a nursery that had `counted` bytes of net malloc, and was allowed `limit` of unseen memory.
    pub fn nursery_ended(&mut self, counted: u64, limit: u64, before: Precedent) {
        let new_high = self.young_high.saturating_sub(self.earlier_high.unwrap_or(self.young_low));
        self.weights.learn(new_high.saturating_sub(counted), limit, before);
        // One nursery's buffers stay resident as holes.
        self.old_growth = self.young_low.saturating_sub(self.old_low.unwrap_or(0) + 2 * limit + counted);
        self.earlier_high = Some(self.young_high);
        (self.young_low, self.young_high) = (self.level, self.level);
    }

    /// `dead_growth` is what it freed of all that had been promoted since the major before.
    pub fn major_ended(&mut self, dead_growth: u64) {
        self.holes_took_garbage = (1..=2 * dead_growth).contains(&std::mem::take(&mut self.refilled));
        (self.old_low, self.old_growth, self.old_slack) = (Some(self.level), 0, self.slack);
    }
}
