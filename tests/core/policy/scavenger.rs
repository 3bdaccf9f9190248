use tally::config::Tuning;
use tally::policy::Scavenger;

use crate::mock::{MB, MS, SECOND};

const STEP_NS: u64 = 10 * MS;

struct Trace {
    scavenger: Scavenger,
    now_ns: u64,
    held: usize,
    released: usize,
    trims: usize,
    /// How far the account of malloc is from the truth.
    drift: i64,
}

impl Trace {
    fn new(tuning: &Tuning) -> Self {
        Self { scavenger: Scavenger::new(tuning, 0), now_ns: 0, held: 0, released: 0, trims: 0, drift: 0 }
    }

    fn hold(&mut self, ns: u64, blocks: usize, malloc: u64) {
        for _ in 0..ns / STEP_NS {
            (self.now_ns, self.held) = (self.now_ns + STEP_NS, self.held.max(blocks));
            let (empty, account) = (self.held - blocks, self.drift + malloc as i64);
            self.trims += usize::from(self.scavenger.observe(self.now_ns, empty, self.held, account, malloc));
            let released = self.scavenger.surplus().min(64);
            assert!(released <= self.held - blocks, "only empty blocks can be released");
            self.scavenger.released(released);
            (self.held, self.released) = (self.held - released, self.released + released);
        }
    }

    fn after_a_spike(tuning: &Tuning) -> Self {
        let mut trace = Self::new(tuning);
        trace.hold(SECOND, 3000, 200 * MB);
        trace.hold(5 * SECOND, 300, 20 * MB);
        trace
    }
}

#[test]
fn a_spike_is_given_back_and_malloc_is_trimmed_once() {
    let mut trace = Trace::after_a_spike(&Tuning::default());
    assert!(trace.released >= 2700 * 95 / 100);
    trace.hold(100 * SECOND, 300, 20 * MB);
    assert_eq!(trace.trims, 1);
    trace.hold(SECOND, 300, 100 * MB);
    trace.hold(5 * SECOND, 300, 20 * MB);
    assert_eq!(trace.trims, 2, "a lower spike is measured from the last trim");
}

#[test]
fn earlier_drift_changes_no_trim() {
    for drift in [0, 1 << 40, -1 << 40] {
        let mut trace = Trace { drift, ..Trace::new(&Tuning::default()) };
        trace.hold(5 * SECOND, 300, 20 * MB);
        trace.trims = 0;
        trace.hold(SECOND, 300, 200 * MB);
        trace.hold(100 * SECOND, 300, 20 * MB);
        assert_eq!(trace.trims, 1, "{drift}");
    }
}

#[test]
fn a_sawtooth_keeps_its_memory() {
    let mut trace = Trace::new(&Tuning::default());
    for _ in 0..200 {
        trace.hold(50 * MS, 3000, 200 * MB);
        trace.hold(170 * MS, 300, 20 * MB);
    }
    assert_eq!((trace.released, trace.trims), (0, 0));
}

#[test]
fn a_small_fall_is_left_alone() {
    let mut trace = Trace::new(&Tuning::default());
    trace.hold(SECOND, 302, 101 * MB);
    trace.hold(100 * SECOND, 300, 100 * MB);
    assert_eq!((trace.released, trace.trims), (0, 0));
}

#[test]
fn the_free_share_that_the_program_asked_for_is_kept() {
    let held = |ratio| Trace::after_a_spike(&Tuning { free_max_ratio: Some(ratio), ..Tuning::default() }).held;
    assert!((600..700).contains(&held(0.5)));
    assert!(held(1.0) < 3000);
}

#[test]
fn over_the_limit_nothing_waits_but_trims_are_spaced() {
    let mut scavenger = Scavenger::new(&Tuning::default(), 0);
    let mut spike_at = |now_ns| {
        scavenger.observe(now_ns, 100, 400, 200 << 20, 200 * MB);
        (scavenger.press(now_ns, 100, 20 << 20), scavenger.surplus())
    };
    assert_eq!([MS, 2 * MS, 10 * SECOND].map(&mut spike_at), [(true, 100), (false, 100), (true, 100)]);
}
