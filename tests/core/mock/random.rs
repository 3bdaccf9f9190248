//! What the property tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// From 16 bytes to 256 MB, with each power of two as likely as any other.
pub fn any_size() -> impl Strategy<Value = u64> {
    (4..28_u32, any::<u64>()).prop_map(|(shift, rest)| (1 << shift) + rest % (1 << shift))
}
