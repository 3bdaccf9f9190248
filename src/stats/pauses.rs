//! Histograms of wall-clock pauses, by kind and all together.

use super::cycle::PauseKind;
use hdrhistogram::Histogram;

// With two significant digits, these bounds make each histogram 21 KB.
const RESOLUTION_NS: u64 = 256;
const LONGEST_NS: u64 = 60_000_000_000;

/// Published buckets are coarser than the histogram's: 2^3 to each doubling.
const BUCKET_BITS: u32 = 3;

#[derive(Default)]
pub struct Pauses {
    all: Distribution,
    kinds: [Distribution; 4],
    is_closed: bool,
}

#[derive(Default)]
pub struct Distribution {
    /// Made for the first pause.
    histogram: Option<Histogram<u64>>,
    totals: PauseTotals,
}

/// Exact, where percentiles are rounded.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PauseTotals {
    pub count: u64,
    pub total_ns: u64,
    pub max_ns: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PauseBucket {
    pub upper_ns: u64,
    /// Pauses of at most `upper_ns`.
    pub count: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PauseSummary {
    pub totals: PauseTotals,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub bucket_count: usize,
    /// Only those in which a pause fell. The histogram's 28 doublings need fewer than this.
    pub buckets: [PauseBucket; 224],
}

impl Pauses {
    /// Takes all of its memory now, so that it needs none when malloc has run out.
    pub(super) fn reserve(&mut self) {
        self.kinds.iter_mut().chain([&mut self.all]).for_each(|kind| _ = kind.histogram());
    }

    pub(super) fn record(&mut self, kind: PauseKind, ns: u64) {
        if !self.is_closed {
            self.all.record(ns);
            self.kinds[kind as usize].record(ns);
        }
    }

    /// Nobody will read them again, so their memory is freed.
    pub fn close(&mut self) {
        *self = Self { is_closed: true, ..Self::default() };
    }

    pub fn all(&self) -> &Distribution {
        &self.all
    }

    pub fn of(&self, kind: PauseKind) -> &Distribution {
        &self.kinds[kind as usize]
    }
}

impl Distribution {
    fn histogram(&mut self) -> &mut Histogram<u64> {
        let empty = || Histogram::new_with_bounds(RESOLUTION_NS, LONGEST_NS, 2).expect("the bounds are valid");
        self.histogram.get_or_insert_with(empty)
    }

    fn record(&mut self, ns: u64) {
        self.histogram().saturating_record(ns.min(LONGEST_NS));
        self.totals.count += 1;
        self.totals.total_ns += ns;
        self.totals.max_ns = self.totals.max_ns.max(ns);
    }

    pub fn totals(&self) -> PauseTotals {
        self.totals
    }

    /// It writes in place, since a summary is too large for the stack that a method may have left.
    pub fn summarise(&self, out: &mut PauseSummary) {
        let (max_ns, histogram) = (self.totals.max_ns, self.histogram.as_ref());
        [out.p50_ns, out.p90_ns, out.p99_ns, out.p999_ns] =
            [0.5, 0.9, 0.99, 0.999].map(|part| histogram.map_or(0, |all| all.value_at_quantile(part).min(max_ns)));
        let (buckets, mut bucket_count, mut count) = (&mut out.buckets, 0, 0);
        for step in histogram.into_iter().flat_map(Histogram::iter_recorded) {
            let ns = step.value_iterated_to();
            let edge_ns = ns | ((1 << (ns.ilog2() - BUCKET_BITS)) - 1);
            if bucket_count == 0 || buckets[bucket_count - 1].upper_ns < edge_ns {
                bucket_count += 1;
            }
            count += step.count_at_value();
            let upper_ns = if ns >= LONGEST_NS { edge_ns.max(max_ns) } else { edge_ns };
            buckets[bucket_count - 1] = PauseBucket { upper_ns, count };
        }
        (out.totals, out.bucket_count) = (self.totals, bucket_count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    impl Distribution {
        fn summary(&self) -> PauseSummary {
            // SAFETY: it holds only integers.
            let mut summary = unsafe { std::mem::zeroed() };
            self.summarise(&mut summary);
            summary
        }
    }

    #[test]
    fn kinds_are_kept_apart() {
        let mut pauses = Pauses::default();
        pauses.record(PauseKind::Minor, 10);
        pauses.record(PauseKind::Full, 30);
        assert_eq!(pauses.all().totals(), PauseTotals { count: 2, total_ns: 40, max_ns: 30 });
        assert_eq!(pauses.of(PauseKind::Minor).totals(), PauseTotals { count: 1, total_ns: 10, max_ns: 10 });
        let empty = pauses.of(PauseKind::Sweep).summary();
        assert_eq!((empty.p99_ns, empty.bucket_count), (0, 0));
    }

    #[test]
    fn every_bucket_fits() {
        let mut pauses = Distribution::default();
        std::iter::successors(Some(0), |ns| (*ns < 2 * LONGEST_NS).then(|| ns + ns / 64 + 1))
            .for_each(|ns| pauses.record(ns));
        let summary = pauses.summary();
        let last = summary.buckets[summary.bucket_count - 1];
        assert_eq!(last, PauseBucket { upper_ns: summary.totals.max_ns, count: summary.totals.count });
    }

    proptest! {
        #[test]
        fn the_summary_agrees_with_the_sorted_pauses(
            mut all in prop::collection::vec((0..35u32).prop_flat_map(|bits| 0..=1u64 << bits), 1..200),
        ) {
            let mut pauses = Distribution::default();
            all.iter().for_each(|&ns| pauses.record(ns));
            all.sort_unstable();
            let summary = pauses.summary();
            let median = all[all.len().div_ceil(2) - 1];
            prop_assert!((median..=median + median / 100 + RESOLUTION_NS).contains(&summary.p50_ns));
            prop_assert_eq!(Some(&summary.p999_ns), all.last());
            for bucket in &summary.buckets[..summary.bucket_count] {
                prop_assert_eq!(bucket.count, all.partition_point(|&ns| ns <= bucket.upper_ns) as u64);
            }
        }
    }
}
