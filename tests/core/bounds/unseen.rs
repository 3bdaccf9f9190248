//! What cannot be counted is measured.

use super::{Service, Storage};
use crate::mock::{DESCRIPTOR_LIMIT, MB};

#[test]
fn memory_that_malloc_s_account_never_sees_is_collected() {
    for (live, size) in [(0, 16 << 10), (0, MB), (64 * MB, MB / 4), (256 * MB, MB)] {
        let mut service = Service::new(live);
        let outcome = service.run(Storage::Native, size, (10_000 * size).min(3000 * MB));
        assert!(outcome.peak <= service.bound(size), "{outcome:?} for {live} and {size}");
    }
}

fn most_descriptors(service: &mut Service) -> u64 {
    let open = |_| {
        service.allocate(Storage::File, 1);
        service.world.host().descriptors.get()
    };
    (0..10 * DESCRIPTOR_LIMIT).map(open).max().unwrap()
}

#[test]
fn dropped_descriptors_are_closed_before_they_run_out() {
    for kept in [0, 100, 400, 700] {
        for link_size in [40, 1000] {
            let most = most_descriptors(&mut Service::booted(kept, 1000, link_size));
            assert!(most < DESCRIPTOR_LIMIT, "{most} with {kept} in use");
        }
    }
}

#[test]
fn dropped_descriptors_need_only_minors() {
    let mut service = Service::booted(0, 1000, 1000);
    let majors = service.world.majors();
    assert!(most_descriptors(&mut service) <= DESCRIPTOR_LIMIT * 3 / 4);
    assert_eq!(service.world.majors(), majors);
}

#[test]
fn descriptors_that_are_all_in_use_do_not_bring_collections_without_end() {
    for compacts in [false, true] {
        let mut service = Service::new(DESCRIPTOR_LIMIT);
        service.world.gc.set_auto_compact(&service.world.at, compacts);
        (0..1000).for_each(|_| service.allocate(Storage::File, 1));
        service.world.full();
        let before = service.world.minors() + service.world.majors();
        (0..5000).for_each(|_| _ = service.world.make_native(0, false));
        assert!(service.world.minors() + service.world.majors() - before <= 3);
    }
}
