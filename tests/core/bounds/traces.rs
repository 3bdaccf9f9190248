//! Work is owed by the byte, and a busy machine changes nothing.

use proptest::prelude::*;

use super::{Service, Storage};
use crate::mock::{MB, MS, SECOND, any_size, cases};

#[derive(Clone, Copy, Debug)]
enum Episode {
    /// With no time between its allocations if `ns_per_kb` is 0. Each is miscounted by `drift`.
    Burst {
        storage: Storage,
        size: u64,
        count: u64,
        ns_per_kb: u64,
        drift: i64,
    },
    Silence {
        ns: u64,
    },
    Descheduled {
        ns: u64,
    },
    Drift {
        bytes: i64,
    },
}

pub fn any_drift() -> impl Strategy<Value = i64> {
    (10..50_u32, any::<bool>()).prop_map(|(shift, up)| if up { 1 << shift } else { -1 << shift })
}

fn episodes() -> impl Strategy<Value = Vec<Episode>> {
    let storage = prop::sample::select(&[Storage::Slot, Storage::Buffer, Storage::Buffer][..]);
    let (pace, drift) =
        (prop::sample::select(&[0, 100, 10_000][..]), prop_oneof![3 => Just(0), 1 => -65_536..65_536_i64]);
    let burst = (storage, any_size(), 1..400_u64, pace, drift)
        .prop_map(|(storage, size, count, ns_per_kb, drift)| Episode::Burst { storage, size, count, ns_per_kb, drift });
    let episode = prop_oneof![
        6 => burst,
        1 => (0..100 * SECOND).prop_map(|ns| Episode::Silence { ns }),
        1 => (0..10 * SECOND).prop_map(|ns| Episode::Descheduled { ns }),
        1 => any_drift().prop_map(|bytes| Episode::Drift { bytes }),
    ];
    prop::collection::vec(episode, 0..16)
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn memory_stays_in_proportion_to_live_data(live in 0..256 * MB, episodes in episodes()) {
        let (mut service, mut largest) = (Service::new(live), 0);
        for episode in episodes {
            match episode {
                Episode::Burst { storage, size, count, ns_per_kb, drift } => {
                    largest = largest.max(if storage == Storage::Slot { 0 } else { size });
                    service.ns_per_kb = ns_per_kb;
                    for _ in 0..count {
                        service.world.miscount(drift);
                        service.allocate(storage, size);
                    }
                }
                Episode::Silence { ns } => service.world.host().pass_time(ns),
                Episode::Descheduled { ns } => service.world.host().deschedule(ns),
                Episode::Drift { bytes } => service.world.miscount(bytes),
            }
            let (peak, bound) = (service.peak / MB, service.bound(largest) / MB);
            prop_assert!(peak <= bound, "{peak} MB is over {bound} MB after {episode:?}");
        }
        service.world.check();
    }
}

/// The clock stands still, so only the debt moves the major on. All is kept, since what dies young owes nothing.
#[test]
fn a_major_ends_within_its_runway_whatever_the_size_of_the_allocations() {
    for (storage, size) in [(Storage::Slot, 8192), (Storage::Buffer, MB / 4), (Storage::Buffer, 256 * MB)] {
        let mut service = Service::booted(u64::MAX / 2, 20_000, 40);
        service.ns_per_kb = 0;
        service.world.configure(|settings| settings.pause_target /= 100);
        service.world.host().tick_ns.set(0);
        service.world.request(true, false, false);
        let mut allocated = 0;
        while service.world.gc.major.is_open(&service.world.at) && service.world.majors() == 3 {
            service.allocate(storage, size);
            allocated += size;
            assert!(allocated <= 96 * MB + 6 * size, "{storage:?} of {size}");
        }
    }
}

#[test]
fn large_buffers_take_no_more_than_a_few_of_themselves() {
    for size in [MB, 16 * MB, 256 * MB] {
        let mut service = Service::new(64 * MB);
        service.ns_per_kb = 10;
        let outcome = service.run(Storage::Buffer, size, 500 * size);
        assert!(outcome.peak <= service.bound(size), "{outcome:?} for {size}");
    }
}

#[test]
fn descheduling_does_not_change_the_heap_s_size() {
    let outcome = |between_ns: u64, stall_ns| {
        let mut service = Service::new(128 * MB);
        service.world.host().stall_ns.set(stall_ns);
        for _ in 0..2000 {
            service.allocate(Storage::Buffer, MB / 2);
            service.world.host().deschedule(between_ns);
        }
        service.peak
    };
    let undisturbed = outcome(0, 0);
    for (between_ns, stall_ns) in [(2 * MS, 0), (0, 4000), (2 * MS, 4000)] {
        let peak = outcome(between_ns, stall_ns);
        assert!(peak.abs_diff(undisturbed) <= undisturbed / 4, "{peak} {undisturbed}, at {between_ns} and {stall_ns}");
    }
}
