//! How much the collector may do unasked in a process that mostly waits (bound 6).
//!
//! It gets to run only when one of the program's threads wakes, and holds that thread up. So it takes a small share of
//! the time that has just been spent waiting, and stops as soon as another thread has something to do.

use super::{MB, MS, Moment, SECOND};

/// How often the collector asks to be woken while it has work.
pub const WAKE_NS: u64 = 100 * MS;
/// Less memory than this is not worth a thread.
const WORTH_A_THREAD: u64 = 32 * MB;
/// Nor is a child that has not yet run for this long. What it has is its parent's, and it may be about to `exec`.
const SETTLED_CPU_NS: u64 = 50 * MS;
/// A process that runs for one part in this many is busy, and its checkpoints do the work. Any other gets one step.
const BUSY_PARTS: u64 = 8;
/// One that runs for less than one part in this many is only polling. It gives one part in `WAIT_PER_WORK` of its wait,
/// counting no more than `LONGEST_WAIT_NS`.
const POLLING_PARTS: u64 = 50;
const WAIT_PER_WORK: u64 = 8;
const LONGEST_WAIT_NS: u64 = 2 * SECOND;
/// The program is busy again if it runs for this long between two steps.
const INTERRUPTION_NS: u64 = MS;
/// The clock asks for a major only once the program has run for as long as one takes, or for one part in this many of
/// the time since the last. So a process that does next to nothing pays nothing.
const ASLEEP_PARTS: u64 = 200;

pub struct Idleness {
    is_worth_a_thread: bool,
    /// When the collector last returned from being woken.
    left: Moment,
    /// The CPU time that this waking may still take.
    credit_ns: u64,
    /// The start of the last major that saw all that the program had done.
    judged: Moment,
}

impl Idleness {
    pub fn new(now: Moment) -> Self {
        Self { is_worth_a_thread: false, left: now, credit_ns: 0, judged: now }
    }

    /// Once true it stays so, or a shrinking process would stop short.
    pub fn is_worth_a_thread(&mut self, bytes: u64, cpu_ns: impl FnOnce() -> u64) -> bool {
        self.is_worth_a_thread = self.is_worth_a_thread || (bytes >= WORTH_A_THREAD && cpu_ns() >= SETTLED_CPU_NS);
        self.is_worth_a_thread
    }

    /// Whether a step may be taken now. Without the hope of getting memory back, a waking has only one.
    pub fn woken(&mut self, now: Moment, is_hopeful: bool) -> bool {
        let (waited_ns, ran_ns) = (now.ns - self.left.ns, now.cpu_ns.saturating_sub(self.left.cpu_ns));
        if self.credit_ns > 0 {
            self.credit_ns = if ran_ns < INTERRUPTION_NS { self.credit_ns } else { 0 };
            return self.credit_ns > 0;
        }
        let spare_ns = waited_ns.saturating_sub(ran_ns.saturating_mul(POLLING_PARTS)).min(LONGEST_WAIT_NS);
        self.credit_ns = if is_hopeful { spare_ns / WAIT_PER_WORK } else { 0 };
        ran_ns < waited_ns / BUSY_PARTS
    }

    /// The collector returns to the program, having taken `cost_ns`. Returns true if it may go straight on.
    pub fn left(&mut self, now: Moment, cost_ns: u64, has_work: bool) -> bool {
        (self.left, self.credit_ns) = (now, if has_work { self.credit_ns.saturating_sub(cost_ns) } else { 0 });
        self.credit_ns > 0
    }

    /// A major starts that the program asked for, or while it is waiting. One that starts in the middle of a job says
    /// nothing of what the job will leave.
    pub fn judged(&mut self, now: Moment) {
        self.judged = now;
    }

    /// `cost_ns` is that of the last major, which is part of the CPU time since.
    pub fn has_earned_a_major(&self, now: Moment, cost_ns: u64) -> bool {
        now.cpu_ns >= self.judged.cpu_ns + cost_ns + cost_ns.min((now.ns - self.judged.ns) / ASLEEP_PARTS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Steps of a millisecond that one waking takes, if the program runs for `between_ns` after each.
    fn steps(waited_ns: u64, ran_ns: u64, between_ns: u64, is_hopeful: bool) -> u64 {
        let (mut idleness, mut now) = (Idleness::new(Moment::default()), Moment { ns: waited_ns, cpu_ns: ran_ns });
        let after = |now: Moment, ns| Moment { ns: now.ns + ns, cpu_ns: now.cpu_ns + ns };
        let mut steps = 0;
        while idleness.woken(now, is_hopeful) {
            steps += 1;
            if !idleness.left(after(now, MS), MS, true) {
                break;
            }
            now = after(now, MS + between_ns);
        }
        steps
    }

    #[test]
    fn work_follows_the_wait_up_to_a_limit() {
        assert_eq!([80 * MS, 800 * MS, 60 * SECOND].map(|waited_ns| steps(waited_ns, 0, 0, true)), [10, 100, 250]);
    }

    #[test]
    fn the_busier_the_program_the_less_is_done() {
        assert_eq!([8, 40, 200].map(|ran| steps(800 * MS, ran * MS, 0, true)), [50, 1, 0]);
    }

    #[test]
    fn work_stops_when_another_thread_has_some_or_there_is_nothing_to_gain() {
        assert_eq!([steps(SECOND, 0, 2 * MS, true), steps(SECOND, 0, 0, false)], [1, 1]);
    }

    #[test]
    fn a_major_does_not_earn_the_next() {
        let mut idleness = Idleness::new(Moment::default());
        idleness.judged(Moment { ns: SECOND, cpu_ns: SECOND });
        let is_earned = |(seconds, ran): (u64, u64)| {
            idleness.has_earned_a_major(Moment { ns: seconds * SECOND, cpu_ns: SECOND + (100 + ran) * MS }, 100 * MS)
        };
        assert_eq!([(3, 5), (3, 20), (600, 20), (600, 100)].map(is_earned), [false, true, false, true]);
    }
}
