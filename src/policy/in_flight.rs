//! How much data is *in flight*: it survives a minor, and dies soon after (bound 4).
//!
//! The default collector would promote it, and let as much again die there. So would we, but for a nursery that is
//! larger by that much.

use super::nursery::{Minor, NEARLY_ALL};
use super::{Prices, scale, share};

/// A peak of survivors is forgotten over about this many minors (bound 2).
const PEAK_MINORS: u64 = 16;
/// Deaths are forgotten once this many times as much has been allocated (bound 2).
const WAVES: u64 = 8;

#[derive(Default)]
pub struct InFlight {
    /// The last minor's young survivors, and their recent peak.
    aged: u64,
    peak: u64,
    /// How much of that peak has lately been seen to die young.
    wave: u64,
    /// How far the survivors are below it now. That room costs no further memory.
    pub trough: u64,
    /// The slots by which the nursery may be larger.
    pub credit: u64,
}

impl InFlight {
    /// Returns the share of this minor's survivors that the waves before them account for. Nothing dies while a wave
    /// of work rises, so there is no other way to judge them.
    pub fn observe(&mut self, minor: &Minor, prices: &Prices) -> f64 {
        let died = scale(std::mem::replace(&mut self.aged, minor.aged.bytes), minor.young_mortality());
        let outlived = minor.allocated.slots / WAVES + scale(minor.promoted.slots, 1.0 - prices.mortality);
        self.wave = (self.wave + died).min(self.peak.max(self.wave)).saturating_sub(outlived);
        self.peak = minor.aged.bytes.max(self.peak - self.peak / PEAK_MINORS);
        self.trough = scale((self.peak - minor.aged.bytes).saturating_sub(minor.old_growth), prices.mortality);

        // The slots that it adds bring their buffers along, and the two together get that room.
        let in_slots = share(minor.allocated.slots, minor.allocated.total());
        let credit = scale(scale(self.peak, prices.mortality).max(self.wave), in_slots);
        // Some objects survive exactly one minor whenever it comes, as the values of a weak map's dead keys do. A larger
        // nursery only has more of them.
        let is_outgrown = minor.young_mortality() >= NEARLY_ALL && minor.survivors >= minor.first_survivors / 4;
        self.credit = if is_outgrown { credit.min(self.credit) } else { credit };
        share(self.wave, minor.aged.bytes + minor.promoted.slots)
    }
}
