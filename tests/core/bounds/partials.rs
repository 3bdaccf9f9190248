//! Data of middling life does not have the booted heap traced again and again, yet that heap goes when it dies.

use super::{Service, Storage};
use crate::mock::MB;

const SIZE: u64 = MB / 4;

fn steady(window: u64) -> Service {
    let mut service = Service::booted(window, 1000, 640);
    service.run(Storage::Buffer, SIZE, 20 * window);
    service
}

#[test]
fn most_majors_are_partial_however_long_the_data_lives() {
    for window in [60 * MB, 200 * MB] {
        let mut service = steady(window);
        let before = service.world.host().whole_markings.get();
        let outcome = service.run(Storage::Buffer, SIZE, 20 * window);
        let whole = service.world.host().whole_markings.get() - before;
        assert!(outcome.majors >= 10 && 4 * whole <= outcome.majors, "{whole} were whole: {outcome:?}");
    }
}

#[test]
fn a_booted_heap_that_dies_is_freed_all_the_same() {
    let mut service = steady(60 * MB);
    service.world.graph().lists[0].take();
    service.run(Storage::Buffer, SIZE, 6000 * MB);
    assert!(service.world.stat().old_bytes < MB);
}
