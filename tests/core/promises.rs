//! What Ruby promises and gems rely on, and what the gate relies on.

use tally::host::Event;
use tally::stats::cycle::MajorBy;
use tally::token::Safepoint;

use crate::mock::{Hold, Id, Intrusion, MB, SECOND, Spec, World};

fn pauses(world: &World) -> u64 {
    world.host().events(Event::Enter)
}

mod with_majors_off {
    use super::*;

    /// A young object that a root holds, and one that only the log leads a minor to.
    fn scene() -> (World, [Id; 2]) {
        let world = World::new();
        let table = world.rooted(0, Spec::container(5000));
        world.tenure();
        let young = [world.rooted(1, Spec::RECORD), world.child(table, 7, Spec::RECORD)];
        world.configure(|settings| settings.allow_full_mark = false);
        world.child(young[1], 0, Spec::RECORD);
        (world.automatic(), young)
    }

    #[test]
    fn automatic_minors_promote_nothing_and_logged_children_stay_logged() {
        let (world, [_, logged]) = scene();
        let promoted = world.stat().promoted_bytes;
        for minors in 1..100 {
            world.automatic_minor();
            assert_eq!(world.minors(), minors);
            assert!(world.gc.local.remembered.logged.has(world.obj(logged)) && world.is_live(logged));
        }
        assert_eq!((world.stat().promoted_bytes, world.majors()), (promoted, 2));
        world.finish();
    }

    /// Root 0, which is old.
    fn old_parent(spec: Spec) -> (World, Id) {
        let world = World::new();
        let parent = world.rooted(0, spec);
        world.tenure();
        world.configure(|settings| settings.allow_full_mark = false);
        (world.automatic(), parent)
    }

    #[test]
    fn an_overwritten_child_of_a_huge_container_or_of_code_is_freed() {
        for spec in [Spec::container(5000), Spec { code: true, inline: false, ..Spec::RECORD }] {
            let (world, parent) = old_parent(spec);
            let child = world.child(parent, 0, Spec::RECORD);
            (0..2).for_each(|_| world.automatic_minor());
            assert!(world.is_live(child));
            world.erase(parent, 0);
            (0..2).for_each(|_| world.automatic_minor());
            assert!(!world.is_live(child));
            world.finish();
        }
    }

    #[test]
    fn what_c_code_held_beside_a_huge_container_does_not_pile_up() {
        let (world, parent) = old_parent(Spec::container(100_000));
        world.root(1, parent, Hold::Ambiguous);
        let hold = |_| {
            let held = world.make(Spec::RECORD);
            world.root(2, held, Hold::Ambiguous);
            world.host().remember(world.obj(parent));
            world.automatic_minor();
            held
        };
        let all: Vec<_> = (0..10).map(hold).collect();
        world.unroot(2);
        (0..2).for_each(|_| world.automatic_minor());
        assert_eq!(all.iter().filter(|&&id| world.is_live(id)).count(), 1);
        world.finish();
    }

    #[test]
    fn requests_and_idle_moments_still_promote() {
        let idle = |world: &World| {
            world.litter(world.stat().nursery_bytes as usize * 3 / 4 / 8192, 8192);
            assert!(!world.gc.idle(&world.at, SECOND));
        };
        let ways: [&dyn Fn(&World); 4] =
            [&World::explicit_minor, &World::full, &|world| world.gc.warm_up(&world.at), &idle];
        for (index, collect) in ways.into_iter().enumerate() {
            let (world, young) = scene();
            (0..3).for_each(|_| collect(&world));
            assert!(young.iter().all(|&id| world.is_old(id)), "{index}");
            world.finish();
        }
    }

    #[test]
    fn the_clock_alone_asks_nobody_for_a_major_but_an_idle_moment_runs_it() {
        let world = World::new();
        world.grow_list(0, 64 * MB as usize / 8192, 8192);
        world.tenure();
        world.configure(|settings| settings.allow_full_mark = false);
        let (world, majors) = (world.automatic(), 2);
        assert!(!world.gc.idle(&world.at, SECOND) && world.majors() == majors);
        world.host().pass_time(3600 * SECOND);
        world.litter(1000, 8192);
        assert!(world.minors() > 0);
        assert_eq!((world.majors(), world.gc.latest().need_major_by), (majors, MajorBy::None));
        assert!(!world.gc.idle(&world.at, SECOND));
        assert_eq!((world.majors(), world.is_collecting()), (majors + 1, false));
    }
}

#[test]
fn explicit_minors_promote_at_the_third_survival() {
    let world = World::new();
    let table = world.rooted(0, Spec::container(5000));
    world.tenure();
    let young = [world.rooted(1, Spec::RECORD), world.child(table, 7, Spec::RECORD)];
    for survivals in 1..=3 {
        world.explicit_minor();
        assert_eq!(young.map(|id| world.is_old(id)), [survivals == 3; 2], "after {survivals}");
    }
    world.finish();
}

#[test]
fn a_slot_does_not_pass_its_age_on() {
    let world = World::new();
    let first = world.rooted(0, Spec::RECORD);
    (0..2).for_each(|_| world.explicit_minor());
    world.unroot(0);
    world.explicit_minor();
    let second = world.rooted(0, Spec::RECORD);
    assert_eq!(world.obj(first), world.obj(second));
    (0..2).for_each(|_| world.explicit_minor());
    assert!(!world.is_old(second));
}

/// The nursery is over its limit, and the next small object needs no new block.
fn owing_a_minor() -> World {
    let world = World::new();
    world.make(Spec::RECORD);
    world.litter(2 * world.stat().nursery_bytes as usize / 8192, 8192);
    assert_eq!(pauses(&world), 0);
    world.automatic()
}

#[test]
fn work_that_was_missed_while_forbidden_runs_at_the_first_allocation_afterwards() {
    let world = owing_a_minor();
    world.gc.collections_allowed();
    assert_eq!(pauses(&world), 0, "the host may be in no state for a pause");
    world.make(Spec::RECORD);
    assert_eq!(world.minors(), 1);
    assert!(!world.host().interrupted.get());
}

#[test]
fn where_the_gate_allows_no_pause_the_work_stays_owed() {
    let world = owing_a_minor();
    // SAFETY: there is one thread.
    let nested = unsafe { Safepoint::assume(false) };
    world.gc.malloc_checkpoint(&nested, 1 << 30);
    world.gc.collect_in_need(&nested, tally::stats::cycle::Cause::Malloc);
    world.gc.idle(&nested, SECOND);
    assert_eq!(pauses(&world), 0);
    world.make(Spec::RECORD);
    assert_eq!(world.minors(), 1);
}

#[test]
fn a_mutator_that_gets_in_while_the_world_stops_starts_no_pause_and_loses_no_store() {
    let world = owing_a_minor();
    world.host().forbidden.set(true);
    let parent = world.rooted(0, Spec::RECORD);
    world.tenure();
    let child = world.make(Spec::RECORD);
    world.litter(2 * world.stat().nursery_bytes as usize / 8192, 8192);
    let world = world.automatic();
    world.host().intrusion.set(Some(Intrusion { parent, field: 0, child, hold: Hold::Strong, size: 40 }));
    world.step();
    assert_eq!((world.host().intrusions.get(), world.minors()), (1, 1));
    assert!(world.is_live(child));
    world.finish();
}
