use tally::config::Tuning;
use tally::policy::{Footprint, Minor, Nursery, Prices, Promoter, Roused, Tenure};
use tally::units::Amount;

use crate::mock::{MB, MS};

const TARGET_NS: u64 = 2 * MS;

/// A program that allocates 40-byte objects at a steady rate.
#[derive(Clone, Copy)]
struct Load {
    roots_ns: u64,
    /// Survivors per thousand, each of which takes 30 ns to mark, and lasts.
    survival: u64,
    ns_per_object: u64,
    old_footprint: u64,
}

const LIGHT: Load = Load { roots_ns: 5000, survival: 0, ns_per_object: 200, old_footprint: 1000 * MB };
const ROOT_HEAVY: Load = Load { roots_ns: MS, ns_per_object: 20, ..LIGHT };

/// Returns the last pause.
fn replay(nursery: &mut Nursery, load: Load, minors: usize) -> u64 {
    (0..minors).fold(0, |_, _| {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let objects = allocated.slots / 40 * load.survival / 1000;
        let variable_ns = 30 * objects;
        let pause_ns = load.roots_ns + variable_ns;
        let minor = Minor {
            cost_ns: pause_ns,
            variable_ns,
            period_ns: pause_ns + allocated.slots / 40 * load.ns_per_object,
            allocated,
            survivors: objects,
            promoted: Footprint { slots: 40 * objects, malloc: 0 },
            kept_bytes: load.old_footprint,
            ..Minor::default()
        };
        nursery.emptied(allocated.slots);
        nursery.adapt(&minor, &Prices { size: load.old_footprint, ..Prices::default() }, TARGET_NS);
        pause_ns
    })
}

fn untuned() -> Nursery {
    Nursery::new(&Tuning::default())
}

fn settled(load: Load) -> u64 {
    let mut nursery = untuned();
    replay(&mut nursery, load, 100);
    nursery.size().slots
}

#[test]
fn it_grows_only_while_minors_cost_something_and_shrinks_again() {
    assert!(settled(LIGHT) <= LIGHT.old_footprint / 100);
    let mut nursery = untuned();
    replay(&mut nursery, ROOT_HEAVY, 100);
    let grown = nursery.size().slots;
    assert!((4 * settled(LIGHT)..=128 * MB).contains(&grown), "{grown}");
    replay(&mut nursery, LIGHT, 200);
    assert!(nursery.size().slots <= grown / 2);
}

#[test]
fn a_small_heap_keeps_a_small_nursery() {
    assert!(settled(Load { old_footprint: 5 * MB, ..ROOT_HEAVY }) <= 8 * MB);
}

#[test]
fn minors_come_back_to_the_target_soon_after_survival_rises() {
    for survival in [100, 300, 1000] {
        let mut nursery = untuned();
        replay(&mut nursery, ROOT_HEAVY, 100);
        let load = Load { survival, roots_ns: MS / 10, ..ROOT_HEAVY };
        replay(&mut nursery, load, 6);
        assert!((0..50).all(|_| replay(&mut nursery, load, 1) <= TARGET_NS), "{survival}");
    }
}

/// A minor that finds `after` megabytes of young survivors, where the last found `before`. No major has run.
fn survive(nursery: &mut Nursery, before: u64, after: u64) {
    let [first_survivors, survivors] = [before, after].map(|megabytes| megabytes * MB / 40);
    let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
    let minor = Minor {
        cost_ns: 10 * survivors,
        variable_ns: 10 * survivors,
        period_ns: 5 * allocated.slots,
        allocated,
        survivors,
        aged: Amount { objects: survivors, bytes: after * MB },
        first_survivors,
        second_survivors: first_survivors.min(survivors),
        kept_bytes: (30 + after) * MB,
        ..Minor::default()
    };
    nursery.adapt(&minor, &Prices { size: 200 * MB, ..Prices::default() }, TARGET_NS);
}

#[test]
fn a_wave_of_work_that_rises_again_does_not_shrink_it_but_a_heap_that_is_being_built_does() {
    let mut nursery = untuned();
    for wave in 0..12 {
        for (before, after) in [(50, 25), (25, 5), (5, 25), (25, 50)] {
            survive(&mut nursery, before, after);
            assert!(wave < 6 || nursery.size().slots >= 25 * MB, "wave {wave}: {:?}", nursery.size());
        }
    }
    (1..8).for_each(|step| survive(&mut nursery, 50 * step, 50 * (step + 1)));
    assert!(nursery.size().slots <= 2 * MB);
}

#[test]
fn a_few_young_deaths_do_not_excuse_the_pauses_of_many_that_were_promoted_at_once() {
    let mut nursery = untuned();
    for _ in 0..100 {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let logged = allocated.slots / 200;
        let minor = Minor {
            cost_ns: MS / 4 + 40 * logged,
            variable_ns: 40 * logged,
            period_ns: 4 * allocated.slots,
            allocated,
            survivors: logged + 4,
            aged: Amount { objects: 4, bytes: 160 },
            first_survivors: 4,
            second_survivors: 1,
            promoted: Footprint { slots: 100 * logged, malloc: 0 },
            kept_bytes: 1000 * MB,
            ..Minor::default()
        };
        assert!(minor.cost_ns <= TARGET_NS, "{minor:?}");
        nursery.adapt(&minor, &Prices { size: 1200 * MB, ..Prices::default() }, TARGET_NS);
    }
}

#[test]
fn roots_that_exceed_the_target_do_not_shrink_it() {
    assert!(settled(Load { roots_ns: 5 * TARGET_NS, survival: 20, ..ROOT_HEAVY }) >= untuned().size().slots);
}

#[test]
fn survivors_are_promoted_at_once_only_while_they_keep_surviving() {
    let minor = |first_survivors, second_survivors| Minor { first_survivors, second_survivors, ..Minor::default() };
    let mut promoter = Promoter::default();
    let mut promotes_at_once_after = |minor| {
        promoter.observe(&minor, &Prices::default());
        promoter.tenure() == Tenure::First
    };
    assert!(!promotes_at_once_after(minor(100_000, 10_000)));
    assert!(promotes_at_once_after(minor(100_000, 100_000)));
    (0..100).for_each(|_| _ = promotes_at_once_after(minor(0, 0)));
    assert!(!promotes_at_once_after(minor(0, 0)));
}

#[test]
fn a_memory_limit_squeezes_it_but_never_to_nothing() {
    let mut nursery = untuned();
    replay(&mut nursery, ROOT_HEAVY, 100);
    let before = (nursery.size().slots, nursery.size().malloc);
    let room = (before.0 + before.1) / 3;
    nursery.squeeze(Some(room));
    assert!(nursery.size().slots + nursery.size().malloc <= room);
    nursery.squeeze(Some(0));
    assert!(nursery.size().slots.min(nursery.size().malloc) >= MB / 4);
    nursery.squeeze(None);
    assert_eq!((nursery.size().slots, nursery.size().malloc), before);
}

#[test]
fn an_initial_heap_is_granted_once() {
    let mut nursery = Nursery::new(&Tuning { init_bytes: Some(200 * MB), ..Tuning::default() });
    assert_eq!(nursery.size().slots, 200 * MB);
    replay(&mut nursery, LIGHT, 1);
    assert!(nursery.size().slots <= untuned().size().slots);
}

#[test]
fn no_setting_makes_it_absurd() {
    for size in [1, i64::MAX as u64].map(Some) {
        let sizes = Tuning { init_bytes: size, free_bytes: size, malloc_limit: size, ..Tuning::default() };
        for tuning in [sizes, Tuning { malloc_limit_max: size, ..Tuning::default() }] {
            let mut nursery = Nursery::new(&tuning);
            replay(&mut nursery, ROOT_HEAVY, 10);
            assert!(
                [nursery.size().slots, nursery.size().malloc].iter().all(|size| (MB / 4..=4096 * MB).contains(size))
            );
        }
    }
}

#[test]
fn objects_that_survive_exactly_one_minor_whenever_it_comes_earn_no_room() {
    let (mut nursery, mut first_survivors) = (untuned(), 0);
    for _ in 0..200 {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let survivors = allocated.slots / 40;
        let minor = Minor {
            cost_ns: 30 * survivors,
            variable_ns: 30 * survivors,
            period_ns: 100 * survivors,
            allocated,
            survivors,
            aged: Amount { objects: survivors, bytes: allocated.slots },
            first_survivors: std::mem::replace(&mut first_survivors, survivors),
            kept_bytes: 12 * MB + allocated.slots,
            ..Minor::default()
        };
        nursery.adapt(&minor, &Prices { size: 30 * MB, ..Prices::default() }, TARGET_NS);
    }
    assert!(nursery.size().slots <= 12 * MB, "{:?}", nursery.size());
}

/// The size that it settles at, if `in_flight` bytes survive any minor and majors find all but `alive` of them dead.
fn beside_threads(in_flight: u64, alive: u64) -> u64 {
    let mut nursery = untuned();
    for _ in 0..60 {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let bytes = allocated.slots.min(in_flight);
        let minor = Minor {
            cost_ns: 2 * bytes,
            variable_ns: 2 * bytes,
            period_ns: 8 * allocated.slots,
            allocated,
            survivors: bytes / 40,
            promoted: Footprint { slots: bytes, malloc: 0 },
            kept_bytes: 60 * MB,
            ..Minor::default()
        };
        let prices = Prices { size: 100 * MB, mortality: 1.0, in_flight: alive, ..Prices::default() };
        nursery.adapt(&minor, &prices, TARGET_NS);
    }
    nursery.size().slots
}

#[test]
fn it_outgrows_what_is_in_flight_even_if_all_of_a_small_one_survives() {
    assert!(beside_threads(7 * MB, 7 * MB) >= 14 * MB);
}

#[test]
fn it_stops_growing_if_all_still_survives_at_a_size_that_should_have_been_enough() {
    assert!(beside_threads(u64::MAX, MB) <= 4 * MB);
}

/// The last pause, and the nursery, where each of 10,000 stacks runs in turn and allocates this much.
fn settled_among_stacks(bytes_per_turn: u64) -> (u64, u64) {
    const STACKS: u64 = 10_000;
    let (mut nursery, mut cost_ns) = (untuned(), 0);
    for _ in 0..100 {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let ran = (allocated.slots / bytes_per_turn).min(STACKS);
        let stacks = ran.min(STACKS - ran);
        cost_ns = MS / 4 + 10_000 * ran;
        let roused = Roused { ns: 10_000 * stacks, stacks, among: STACKS };
        let period_ns = cost_ns + 5 * allocated.slots;
        let minor = Minor { cost_ns, roused, period_ns, allocated, kept_bytes: 20 * MB, ..Minor::default() };
        nursery.adapt(&minor, &Prices { size: 400 * MB, ..Prices::default() }, TARGET_NS);
    }
    (cost_ns, nursery.size().slots)
}

#[test]
fn stacks_that_seldom_run_are_scanned_a_few_at_a_time() {
    assert!(settled_among_stacks(20_000).0 <= TARGET_NS);
}

#[test]
fn stacks_that_would_run_many_times_in_a_larger_nursery_get_one() {
    for bytes_per_turn in [100, 300, 1000, 2000] {
        assert!(settled_among_stacks(bytes_per_turn).1 >= 20 * MB, "{bytes_per_turn}");
    }
}
