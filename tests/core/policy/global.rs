use tally::policy::{Contribution, Footprint};
use tally::units::Amount;

use crate::mock::MB;

/// The debt of a process with 800 MB live, in which a heap with `own` bytes live has exported 60 MB in slots of a `size`.
fn debt(own: u64, size: u64) -> f64 {
    let exported = Amount { objects: 60 * MB / size, bytes: 60 * MB };
    Contribution::settled(Amount::default(), Footprint { slots: own, malloc: 0 }, 0).debt(exported, 60 * MB, 860 * MB)
}

#[test]
fn a_small_heap_s_exports_do_not_get_the_budget_of_a_large_one_beside_it() {
    assert!(debt(MB, 40) >= 1.0 && debt(700 * MB, 40) < 0.5, "{} {}", debt(MB, 40), debt(700 * MB, 40));
}

#[test]
fn exports_too_few_for_the_default_to_collect_get_the_whole_budget() {
    assert!(debt(MB, 1024) < 0.5, "{}", debt(MB, 1024));
}

#[test]
fn buffers_taken_over_from_an_ended_heap_are_not_reported_twice() {
    let mut contribution = Contribution::settled(Amount::default(), Footprint::default(), 100);
    contribution.absorb(50);
    assert_eq!([170, 160].map(|net| contribution.update_net_malloc(net)), [20, -10]);
}
