use tally::config::Tuning;
use tally::policy::{Limit, Reading};

use super::pacer::{STEP_NS, Trace};
use crate::mock::{MB, MS, SECOND};

const LIVE: u64 = 200 * MB;
const YOUNG: u64 = 4 * MB;
const SECONDS: u64 = 300;

struct Process {
    trace: Trace,
    limit: Limit,
    hopeless: bool,
}

impl Process {
    fn new() -> Self {
        Self { trace: Trace::new(&Tuning::default(), LIVE), limit: Limit::default(), hopeless: false }
    }

    fn read(&mut self, limit: u64, neighbours: Option<u64>) {
        let own = self.trace.footprint().total() + YOUNG;
        let (used, shared) = (own + neighbours.unwrap_or(0), neighbours.is_some());
        let reclaimable = self.trace.growth().total() + YOUNG;
        let reading = Reading { limit, used, own, shared, reclaimable, young: YOUNG };
        self.limit.observe(self.trace.now_ns, Some(reading), &self.trace.pacer);
    }

    /// Returns the share of the time that went to majors. With `neighbours`, the limit is a cgroup's.
    fn run(&mut self, limit: u64, neighbours: Option<u64>) -> f64 {
        (self.trace.majors, self.trace.peak) = (0, 0);
        for _ in 0..SECONDS * SECOND / STEP_NS {
            let due = self.trace.step(20 * MB);
            self.read(limit, neighbours);
            if due || self.limit.wants_major(self.trace.now_ns, self.trace.growth().total(), &self.trace.pacer) {
                self.trace.major();
                self.read(limit, neighbours);
                self.hopeless |= self.limit.major_ended(0);
            }
        }
        let collecting_ns = self.trace.majors * (self.trace.live / MB * MS);
        collecting_ns as f64 / (collecting_ns + SECONDS * SECOND) as f64
    }
}

fn unlimited_share() -> f64 {
    Process::new().run(u64::MAX, None)
}

#[test]
fn a_distant_limit_changes_nothing() {
    let mut process = Process::new();
    assert_eq!(process.run(100 * LIVE, None), unlimited_share());
    assert_eq!((process.limit.limited_ns, process.limit.is_pressing()), (0, false));
}

#[test]
fn a_near_limit_is_kept_and_the_time_under_it_is_counted() {
    let (mut process, limit) = (Process::new(), LIVE + LIVE / 10);
    let share = process.run(limit, None);
    assert!(process.trace.peak + YOUNG <= limit && !process.hopeless);
    assert!(unlimited_share() < share && share <= 0.5, "{share}");
    assert!((SECONDS / 2 * SECOND..=process.trace.now_ns).contains(&process.limit.limited_ns));
}

#[test]
fn majors_never_take_more_than_half_of_the_time() {
    for limit in (LIVE - 4 * MB..LIVE + 12 * MB).step_by(MB as usize) {
        assert!(Process::new().run(limit, None) <= 0.51, "{limit}");
    }
}

#[test]
fn live_data_over_the_limit_is_reported_and_backed_off_from() {
    let mut process = Process::new();
    let share = process.run(LIVE / 2, None);
    assert!(process.hopeless && share <= unlimited_share() + 0.05, "{share}");
}

#[test]
fn a_bloated_neighbour_slows_us_little_and_only_while_it_lasts() {
    let (mut process, limit) = (Process::new(), 10 * LIVE);
    let share = process.run(limit, Some(limit));
    assert!(!process.hopeless && share <= unlimited_share() + 0.05, "{share}");
    assert_eq!(process.limit.young_room(), None);

    let neighbours = limit - LIVE - LIVE / 5;
    process.run(limit, Some(neighbours));
    process.run(limit, Some(neighbours));
    assert!(process.trace.peak + YOUNG + neighbours <= limit);
}

#[test]
fn one_process_does_not_claim_all_of_a_cgroup_s_room() {
    let [own, shared] = [None, Some(0)].map(|neighbours| {
        let mut process = Process::new();
        process.read(2 * LIVE, neighbours);
        process.limit.ceiling().unwrap()
    });
    assert!(own <= LIVE && 0 < shared && shared <= own / 2);
}
