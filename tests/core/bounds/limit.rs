//! A memory limit that live data fits in is kept, and only one that it does not fit in is complained of.

use proptest::prelude::*;

use super::traces::any_drift;
use super::{Service, Storage};
use crate::mock::{MB, cases, warnings};

const COMPLAINT: &str = "live data does not fit";

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_limit_with_room_for_a_few_more_buffers_holds(
        live in 32 * MB..256 * MB,
        size in (18..26_u32).prop_map(|shift| 1_u64 << shift),
        ns_per_kb in prop::sample::select(&[10, 1000][..]),
    ) {
        let mut service = Service::new(live);
        let limit = service.booted + live + live / 4 + 5 * size + 32 * MB;
        service.limit(limit);
        service.ns_per_kb = ns_per_kb;
        let said = warnings(|| _ = service.run(Storage::Buffer, size, 4 * live + 40 * size));
        prop_assert!(service.peak <= limit + limit / 10, "{} MB is over {} MB", service.peak / MB, limit / MB);
        prop_assert_eq!(said, "");
    }

    #[test]
    fn live_data_that_only_just_fits_is_not_complained_of(
        live in 32 * MB..256 * MB,
        size in (18..25_u32).prop_map(|shift| 1_u64 << shift),
        drift in prop_oneof![Just(0), any_drift()],
    ) {
        let mut service = Service::new(live);
        service.limit(service.booted + live + 4 * MB);
        let said = warnings(|| {
            for _ in 0..3 {
                service.run(Storage::Buffer, size, 2 * live);
                service.world.miscount(drift);
            }
        });
        prop_assert_eq!(said, "");
    }
}

#[test]
fn live_data_that_does_not_fit_is_complained_of_once() {
    for drift in [-1 << 40, 0, 1 << 40] {
        let mut service = Service::new(256 * MB);
        service.world.miscount(drift);
        service.limit(128 * MB);
        let said = warnings(|| _ = service.run(Storage::Buffer, MB, 2048 * MB));
        assert_eq!(said.matches(COMPLAINT).count(), 1, "after {drift}: {said}");
        assert!(service.peak <= service.bound(MB));
    }
}
