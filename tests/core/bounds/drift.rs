//! The past is forgotten: once malloc is no longer miscounted, the collector decides as if it never had been.

use std::time::Duration;

use proptest::prelude::*;

use super::traces::any_drift;
use super::{Outcome, Service, Storage};
use crate::mock::{MB, SECOND, cases};

const LIVE: u64 = 128 * MB;

/// The drift comes in `pieces`, among the first allocations.
fn after_drift(drift: i64, pieces: i64, limit: Option<u64>) -> Service {
    let mut service = Service::new(LIVE);
    limit.inspect(|&limit| service.limit(limit));
    service.run(Storage::Buffer, MB, 2 * LIVE);
    for piece in 0..100 {
        service.world.miscount(if piece < pieces { drift / pieces } else { 0 });
        service.allocate(Storage::Buffer, MB);
    }
    service.run(Storage::Buffer, MB, 8 * LIVE);
    service
}

fn later(drift: i64, pieces: i64, limit: Option<u64>) -> Outcome {
    after_drift(drift, pieces, limit).run(Storage::Buffer, MB, 8 * LIVE)
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn majors_come_as_before(drift in any_drift(), pieces in 1..100_i64, limit in prop::option::of(Just(LIVE * 3 / 2))) {
        let (drifted, true_count) = (later(drift, pieces, limit), later(0, 1, limit));
        prop_assert!(true_count.majors > 3 && drifted.is_like(true_count), "{drifted:?} {true_count:?}");
    }
}

#[test]
fn the_very_next_major_is_not_put_off_by_drift() {
    for drift in [-1 << 40, 1 << 40] {
        let mut service = Service::new(LIVE);
        service.run(Storage::Buffer, MB, 4 * LIVE);
        service.world.miscount(drift);
        // With no time passing, and nothing measured, only the account can tell.
        service.ns_per_kb = 0;
        service.world.host().is_unmeasurable.set(true);
        let outcome = service.run(Storage::Buffer, MB, 8 * LIVE);
        assert!(outcome.peak <= service.bound(MB), "{outcome:?} after {drift}");
    }
}

#[test]
fn drift_earns_neither_credit_nor_a_longer_runway() {
    for drift in [-1 << 40, 1 << 40] {
        let mut service = Service::new(LIVE);
        service.run(Storage::Buffer, MB, 4 * LIVE);
        let (world, gc) = (&service.world, &service.world.gc);
        world.full();
        world.configure(|settings| {
            (settings.pause_target, settings.allow_full_mark) = (Duration::from_micros(20), false)
        });
        world.miscount(drift);
        world.request(false, true, true);
        assert!(gc.local.buffers.change(&world.at) > -(LIVE as i64), "after {drift}");
        world.request(true, false, false);
        assert!((1..LIVE).contains(&gc.major.progress(&world.at, &gc.heap).runway), "after {drift}");
    }
}

#[test]
fn a_spike_is_still_given_back() {
    for drift in [-1 << 40, 0, 1 << 40] {
        let mut service = after_drift(drift, 1, None);
        let wait = |service: &mut Service| {
            for _ in 0..600 {
                service.allocate(Storage::Buffer, MB / 8);
                service.world.host().pass_time(SECOND / 10);
            }
        };
        service.most_bytes = 0;
        wait(&mut service);
        service.most_bytes = 4 * LIVE;
        service.run(Storage::Buffer, MB, 4 * LIVE);
        let trims = service.world.trims();
        service.most_bytes = 0;
        wait(&mut service);
        assert!(service.world.resident() <= service.bound(MB), "after {drift}");
        assert!(service.world.trims() > trims, "after {drift}");
    }
}
