//! The random choices of `TALLY_TORTURE`, which one seed replays.

/// A 64-bit linear congruential generator with Knuth's constants. Only its high bits are used.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A number below `sides`.
    pub fn roll(&mut self, sides: u32) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 32) * u64::from(sides)) >> 32
    }
}
