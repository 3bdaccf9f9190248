//! Picks bytes at random. The gaps between picks are exponential, so a gap may be dropped and drawn again at any time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The chance that an allocation of `bytes` has a picked byte, if one in `period_bytes` is picked.
pub fn chance(bytes: u64, period_bytes: u64) -> f64 {
    -(-(bytes as f64) / period_bytes as f64).exp_m1()
}

/// Any thread may use it, with no lock.
pub struct Picker {
    pub period_bytes: u64,
    seed: AtomicU64,
    /// The bytes of malloc before the next pick. Threads that race may count a few bytes once instead of twice.
    malloc_gap: AtomicU64,
}

impl Picker {
    pub fn new(period_bytes: u64, seed: u64) -> Self {
        let picker = Self { period_bytes, seed: seed.into(), malloc_gap: 0.into() };
        picker.malloc_gap.store(picker.gap_bytes(), Relaxed);
        picker
    }

    /// From 0, up to but not including 1.
    pub fn fraction(&self) -> f64 {
        let mut generator = fastrand::Rng::with_seed(self.seed.load(Relaxed));
        let fraction = generator.f64();
        self.seed.store(generator.get_seed(), Relaxed);
        fraction
    }

    /// How many bytes pass before the next that is picked.
    pub fn gap_bytes(&self) -> u64 {
        (-(1.0 - self.fraction()).ln() * self.period_bytes as f64) as u64
    }

    #[inline]
    pub fn picks_malloc(&self, bytes: u64) -> bool {
        let rest = self.malloc_gap.load(Relaxed).checked_sub(bytes);
        self.malloc_gap.store(rest.unwrap_or_else(|| self.gap_bytes()), Relaxed);
        rest.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_that_alternate_are_each_estimated_without_bias() {
        let (picker, sizes, rounds) = (Picker::new(4096, 1), [24, 4072, 100_000], 400_000);
        let mut estimates = [0.0; 3];
        for (index, &bytes) in sizes.iter().enumerate().cycle().take(3 * rounds) {
            if picker.picks_malloc(bytes) {
                estimates[index] += 1.0 / chance(bytes, 4096);
            }
        }
        assert!(estimates.iter().all(|count| (count / rounds as f64 - 1.0).abs() < 0.06), "{estimates:?}");
    }
}
