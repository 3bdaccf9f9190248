use tally::config::Tuning;
use tally::policy::{Footprint, Minor, Nursery, Prices, Promoter, Tenure, budget};
use tally::units::Amount;

use crate::mock::{MB, MS};

const TARGET_NS: u64 = 2 * MS;

/// A program that allocates 40-byte objects at a steady rate. A survivor takes 30 ns to mark.
#[derive(Clone, Copy)]
struct Load {
    roots_ns: u64,
    /// Survivors per thousand that last.
    survival: u64,
    /// The newest bytes, which survive any minor and die soon after.
    in_flight: u64,
    /// What majors have found.
    mortality: f64,
    ns_per_object: u64,
    live: Footprint,
    /// The process's CPU time is known only to this.
    tick_ns: u64,
}

const LIGHT: Load = Load {
    roots_ns: 5000,
    survival: 0,
    in_flight: 0,
    mortality: 0.0,
    ns_per_object: 200,
    live: Footprint { slots: 1000 * MB, malloc: 0 },
    tick_ns: 1,
};
const ROOT_HEAVY: Load = Load { roots_ns: MS, ns_per_object: 20, ..LIGHT };

/// Returns the last pause.
fn replay(nursery: &mut Nursery, load: Load, minors: usize) -> u64 {
    let mut now_ns = 0;
    (0..minors).fold(0, |_, _| {
        nursery.fit(load.live, budget(load.live.total()) / 2, None);
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let bytes = (allocated.slots * load.survival / 1000).max(load.in_flight.min(allocated.slots));
        let (survivors, before_ns) = (bytes / 40, now_ns);
        let cost_ns = load.roots_ns + 30 * survivors;
        now_ns += cost_ns + allocated.slots / 40 * load.ns_per_object;
        let minor = Minor {
            cost_ns,
            variable_ns: 30 * survivors,
            period_ns: (now_ns / load.tick_ns - before_ns / load.tick_ns) * load.tick_ns,
            allocated,
            survivors,
            promoted: Footprint { slots: bytes, malloc: 0 },
            ..Minor::default()
        };
        nursery.emptied(allocated.slots);
        nursery.adapt(&minor, &Prices { mortality: load.mortality, ..Prices::default() }, TARGET_NS);
        cost_ns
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
    assert!(settled(LIGHT) <= LIGHT.live.slots / 100);
    let mut nursery = untuned();
    replay(&mut nursery, ROOT_HEAVY, 100);
    let grown = nursery.size().slots;
    assert!((4 * settled(LIGHT)..=128 * MB).contains(&grown), "{grown}");
    replay(&mut nursery, LIGHT, 200);
    assert!(nursery.size().slots <= grown / 2);
}

#[test]
fn four_times_the_cost_earns_twice_the_size() {
    let [cheap, costly] = [MS / 4, MS].map(|roots_ns| settled(Load { roots_ns, ..LIGHT }) as f64);
    assert!((1.9..2.1).contains(&(costly / cheap)), "{cheap} {costly}");
}

#[test]
fn a_coarse_clock_changes_the_size_little() {
    let load = Load { roots_ns: MS / 20, ns_per_object: 20, ..LIGHT };
    let [fine, coarse] = [1, 10 * MS].map(|tick_ns| settled(Load { tick_ns, ..load }));
    assert!(fine.abs_diff(coarse) <= fine / 8, "{fine} {coarse}");
}

#[test]
fn a_small_heap_keeps_a_small_nursery() {
    assert!(settled(Load { live: Footprint { slots: 5 * MB, malloc: 0 }, ..ROOT_HEAVY }) <= 4 * MB);
}

/// As beside many parked threads, where the default collector would keep few slots free, and so few buffers.
#[test]
fn costly_roots_do_not_make_the_process_much_larger_than_the_default_would() {
    let (mut nursery, live) = (untuned(), Footprint { slots: 4 * MB, malloc: 400 * MB });
    replay(&mut nursery, Load { roots_ns: 50 * MS, live, ..ROOT_HEAVY }, 100);
    for buffers_per_slot in [0, 1, 10] {
        let slots = live.total() / 10 / (1 + buffers_per_slot);
        assert!(nursery.filled(Footprint { slots, malloc: slots * buffers_per_slot }) >= 1.0, "{buffers_per_slot}");
    }
    assert!(nursery.filled(Footprint { slots: 0, malloc: 32 * MB }) < 1.0);
}

#[test]
fn minors_come_back_to_the_target_soon_after_survival_rises() {
    for survival in [100, 300, 1000] {
        let mut nursery = untuned();
        replay(&mut nursery, ROOT_HEAVY, 100);
        let load = Load { survival, roots_ns: MS / 10, ..ROOT_HEAVY };
        replay(&mut nursery, load, 1);
        assert!((0..50).all(|_| replay(&mut nursery, load, 1) <= TARGET_NS + TARGET_NS / 100), "{survival}");
    }
}

/// A minor that finds `after` megabytes of young survivors, where the last found `before`. No major has run.
fn survive(nursery: &mut Nursery, before: u64, after: u64) {
    let [first_survivors, survivors] = [before, after].map(|megabytes| megabytes * MB / 40);
    nursery.fit(Footprint { slots: 80 * MB, malloc: 120 * MB }, 50 * MB, None);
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
        ..Minor::default()
    };
    nursery.adapt(&minor, &Prices { mortality: 0.5, ..Prices::default() }, TARGET_NS);
}

#[test]
fn a_burst_of_work_that_rises_again_does_not_shrink_it() {
    let mut nursery = untuned();
    for burst in 0..12 {
        for (before, after) in [(50, 25), (25, 5), (5, 25), (25, 50)] {
            survive(&mut nursery, before, after);
            assert!(burst < 6 || nursery.size().slots >= 20 * MB, "burst {burst}: {:?}", nursery.size());
        }
    }
}

#[test]
fn a_few_young_deaths_do_not_excuse_the_pauses_of_many_that_were_promoted_at_once() {
    let mut nursery = untuned();
    nursery.fit(LIGHT.live, u64::MAX, None);
    for _ in 0..100 {
        let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
        let logged = allocated.slots / 200;
        let minor = Minor {
            cost_ns: MS / 4 + 40 * logged,
            variable_ns: 40 * logged,
            period_ns: 4 * allocated.slots,
            allocated,
            survivors: logged + 4,
            first_survivors: 4,
            second_survivors: 1,
            ..Minor::default()
        };
        assert!(minor.cost_ns <= TARGET_NS + TARGET_NS / 100, "{minor:?}");
        nursery.adapt(&minor, &Prices::default(), TARGET_NS);
    }
}

#[test]
fn survivors_that_are_never_promoted_size_it_as_roots_do() {
    let [roots, survivors] = [0, 10 * MS].map(|variable_ns| {
        let mut nursery = untuned();
        for _ in 0..100 {
            nursery.fit(LIGHT.live, u64::MAX, None);
            let allocated = Footprint { slots: nursery.size().slots, malloc: 0 };
            let (cost_ns, period_ns) = (10 * MS, 10 * MS + allocated.slots);
            let minor = Minor { cost_ns, variable_ns, period_ns, allocated, never_promotes: true, ..Minor::default() };
            nursery.adapt(&minor, &Prices::default(), TARGET_NS);
        }
        nursery.size().slots
    });
    assert!(survivors == roots && roots > 32 * MB, "{survivors} {roots}");
}

#[test]
fn roots_that_exceed_the_target_do_not_shrink_it() {
    assert!(settled(Load { roots_ns: 5 * TARGET_NS, survival: 20, ..ROOT_HEAVY }) >= untuned().size().slots);
}

#[test]
fn it_outgrows_what_is_in_flight_even_if_all_of_a_small_one_survives() {
    let live = Footprint { slots: 60 * MB, malloc: 40 * MB };
    assert!(settled(Load { in_flight: 7 * MB, mortality: 1.0, live, ..LIGHT }) >= 14 * MB);
}

#[test]
fn survivors_are_promoted_at_once_only_while_they_keep_surviving() {
    let mut promoter = Promoter::default();
    let mut promotes_at_once_after = |first_survivors, young_mortality| {
        let promoted = Footprint { slots: 4 * MB, malloc: 0 };
        let minor = Minor { first_survivors, variable_ns: MS, promoted, ..Minor::default() };
        promoter.observe(&minor, &Prices { ns_per_old_byte: 1.0, mortality: 0.0 }, young_mortality);
        promoter.tenure() == Tenure::First
    };
    assert!(!promotes_at_once_after(100_000, 0.9));
    assert!(promotes_at_once_after(100_000, 0.0));
    (0..100).for_each(|_| _ = promotes_at_once_after(0, 0.0));
    assert!(!promotes_at_once_after(0, 0.0));
}

#[test]
fn slots_and_buffers_together_keep_to_its_share_of_the_budget_and_of_a_limit() {
    let mut nursery = untuned();
    replay(&mut nursery, ROOT_HEAVY, 100);
    let (before, both) = (nursery.size(), Footprint { slots: 2 * MB, malloc: 2 * MB });
    for (share, limited_share) in [(4 * MB, None), (u64::MAX, Some(4 * MB))] {
        nursery.fit(LIGHT.live, share, limited_share);
        assert_eq!(nursery.filled(both), 1.0);
    }
    nursery.fit(LIGHT.live, u64::MAX, None);
    assert_eq!(nursery.size(), before);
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
            let Footprint { slots, malloc } = nursery.size();
            assert!([slots, malloc].iter().all(|size| (MB / 4..=4096 * MB).contains(size)));
        }
    }
}

#[test]
fn a_large_cache_is_rescanned_only_while_much_is_promoted_in_vain() {
    let rescans = |promoted| {
        let ([allocated, promoted], mut promoter) =
            ([8 * MB, promoted].map(|slots| Footprint { slots, malloc: 0 }), Promoter::default());
        let prices = Prices { ns_per_old_byte: 1.0, mortality: 0.0 };
        promoter.observe(&Minor { allocated, promoted, ..Minor::default() }, &prices, 0.9);
        promoter.rescans()
    };
    assert!(rescans(0) < 1_000_000 && rescans(8 * MB) > 1_000_000, "{} {}", rescans(0), rescans(8 * MB));
}
