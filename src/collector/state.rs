//! Describes the collector to the scheduler. Nothing here changes anything.

use super::Collector;
use crate::heap::SizeClass;
use crate::host::Host;
use crate::major::Phase;
use crate::memory::Descriptors;
use crate::policy::{Done, Footprint, MajorState, Occasion, Pace, State, StepSize, YoungState};
use crate::stats::cycle::{Cause, MajorBy};
use crate::token::Locked;
use crate::units::BLOCK_BYTES;

/// Why the collector has been called, and what it found on arrival.
#[derive(Clone, Copy)]
pub(super) struct Visit<'a> {
    pub occasion: Occasion,
    /// The class that needs a block, or the bytes that malloc is about to be asked for.
    pub class: Option<&'a SizeClass>,
    pub incoming: u64,
    pub descriptors: Descriptors,
    /// Torture wants a collection here.
    pub struck: bool,
}

impl Visit<'_> {
    pub fn new(occasion: Occasion) -> Self {
        Self { occasion, class: None, incoming: 0, descriptors: Descriptors::Enough, struck: false }
    }
}

impl<H: Host> Collector<H> {
    /// What this nursery has taken so far. Unseen memory has a limit of its own, and counts as that share of malloc's.
    pub(super) fn young_size(&self, lock: &Locked) -> Footprint {
        let (local, counted) = (&self.local, self.local.buffers.increase(lock));
        let malloc = match self.memory.gauge(lock).young_unseen(counted) {
            0 => counted,
            unseen => {
                counted
                    + unseen.saturating_mul(local.nursery_size(lock).malloc >> 10) / (local.unseen_limit(lock) >> 10)
            }
        };
        Footprint { slots: self.heap.spent_bytes.get(), malloc }
    }

    /// What only a major can reclaim, and has come since the last. While nothing is promoted, survivors count too, so
    /// that a program which has switched majors off is still told when it needs one.
    pub(super) fn growth(&self, lock: &Locked) -> Footprint {
        let (waiting, waited) = match self.settings(lock).allow_full_mark {
            true => (0, 0),
            false => (self.local.harvest(lock).survivors.bytes, self.major.pacer(lock).young_survivors()),
        };
        let slots = self.heap.old_objects.get().bytes + self.heap.old_garbage_bytes.get() + waiting;
        let counted = self.local.buffers.change(lock).max(0) as u64;
        // The last nursery's buffers are still resident, or this one's have taken their place.
        let young = self.local.buffers.increase(lock).max(self.local.harvest(lock).allocated.malloc);
        let young = young.min(self.local.nursery_size(lock).malloc);
        Footprint {
            slots: slots.saturating_sub(self.major.pacer(lock).live().slots + waited),
            malloc: self.memory.gauge(lock).old_growth(counted, young, self.major.pacer(lock).headroom()),
        }
    }

    /// The growth that the memory limit goes by. It includes survivors that pile up, as dead old parents make them do.
    pub(super) fn limited_growth(&self, lock: &Locked) -> u64 {
        let young = self.local.room_taken(lock);
        self.growth(lock).total() + young - self.major.least_young(lock, young)
    }

    /// Torture allows this much between collections, so that a short stretch of code can still expect none.
    pub(super) fn has_spent_a_block(&self, _: &Locked) -> bool {
        self.heap.spent_bytes.get() >= BLOCK_BYTES as u64
    }

    /// As a visit finds it, before any step.
    pub(super) fn state(&self, lock: &Locked, visit: &Visit, now_ns: u64) -> State {
        self.state_with(lock, visit, self.young_size(lock), Done::default(), now_ns)
    }

    pub(super) fn state_with(&self, lock: &Locked, visit: &Visit, young: Footprint, done: Done, now_ns: u64) -> State {
        let settings = self.settings(lock);
        let step = match settings.torture {
            torture if torture.slices => StepSize::Least,
            torture if torture.counted => StepSize::Counted,
            _ => StepSize::Timed { target_ns: settings.pause_target.as_nanos() as u64 },
        };
        let allows_slices = !settings.safe && !settings.auto_compact;
        State {
            occasion: visit.occasion,
            pace: Pace { step, allows_majors: settings.allow_full_mark, allows_slices },
            done,
            incoming: visit.incoming,
            young: self.young_state(lock, visit, young),
            major: self.major_state(lock, visit, young.total() + visit.incoming, now_ns),
            needs_room: self.is_collecting(lock) && visit.class.is_some_and(|class| !self.heap.has_swept_block(class)),
            rested_ns: self.checkpoints.rested_ns(lock),
            surplus: self.memory.surplus(lock) as u64,
        }
    }

    fn young_state(&self, lock: &Locked, visit: &Visit, young: Footprint) -> YoungState {
        let (size, sweep) = (self.local.nursery_size(lock), self.local.sweep(lock));
        let slots = young.slots as f64 / size.slots as f64;
        let [malloc, with_incoming] = [0, visit.incoming].map(|more| (young.malloc + more) as f64 / size.malloc as f64);
        let descriptors = f64::from(visit.descriptors == Descriptors::WantMinor);
        // How much malloc has outlived a minor is known only after its sweep. While much does, a major must know soon.
        // And unseen memory must be free again before a rise of the level is needed to pace the sweep.
        let last = self.local.harvest(lock);
        let haste =
            1.0 + 3.0 * ((last.promoted.malloc + last.unseen) as f64 / last.allocated.total().max(1) as f64).min(1.0);
        YoungState {
            filled: slots.max(malloc).max(descriptors).max(f64::from(visit.struck)),
            cause: if malloc >= 1.0 || (slots < 1.0 && visit.incoming > 0) { Cause::Malloc } else { Cause::Newobj },
            filling: (slots.max(with_incoming) * haste).max(descriptors),
            unswept: sweep.map_or(0, |_| self.heap.unswept_blocks() as u64),
            queued: sweep.map_or(0, |sweep| sweep.queued_blocks),
            queued_ns: sweep.map_or(0, |sweep| sweep.queued_ns),
        }
    }

    /// Growth is known only after each minor. Expecting it as the nursery fills spreads the debt over that time.
    pub(super) fn pending_growth(&self, lock: &Locked, young_bytes: u64) -> u64 {
        (young_bytes as f64 * self.local.harvest(lock).rate()) as u64
    }

    fn major_state(&self, lock: &Locked, visit: &Visit, young_bytes: u64, now_ns: u64) -> MajorState {
        let pending = self.pending_growth(lock, young_bytes);
        let progress = || self.major.progress(lock, &self.heap);
        match self.major.phase(lock) {
            Phase::Closed { .. } if H::HAS_LOCAL_HEAPS && self.peers.schedule.is_closing() => {
                MajorState::Closed { due: MajorBy::None, urgent: MajorBy::None, mark_ns: 0, partial_ns: None }
            }
            Phase::Closed { due } => {
                let pacer = self.major.pacer(lock);
                let by_clock = self.major_due_at_ns(lock, now_ns).is_some_and(|due_ns| now_ns >= due_ns)
                    && (visit.occasion.is_unhurried() || self.may_have_spiked(lock) || pacer.can_spare_a_major(now_ns));
                let by_torture = self.settings(lock).torture.slices && self.has_spent_a_block(lock);
                let urgent = match () {
                    _ if self.is_short_of_room(lock, visit, now_ns) => MajorBy::Nofree,
                    _ if due != MajorBy::None && pending >= pacer.headroom() / 4 => due,
                    _ if by_clock || by_torture => MajorBy::Oldgen,
                    _ => MajorBy::None,
                };
                // Only growth calls for a partial major. The rest are for what may have died anywhere.
                let by_growth = matches!(due, MajorBy::Oldgen | MajorBy::Oldmalloc) && urgent != MajorBy::Nofree;
                let is_enough = by_growth && !by_clock && !self.memory.limit(lock).is_pressing();
                let partial_ns = pacer.partial_ns().filter(|_| is_enough);
                MajorState::Closed {
                    due,
                    urgent,
                    mark_ns: pacer.mark_ns(self.heap.old_objects.get().bytes),
                    partial_ns,
                }
            }
            Phase::Marking { drained, .. } => MajorState::Marking { progress: progress(), drained },
            Phase::Sweeping { cursor, end, .. } => MajorState::Sweeping { progress: (cursor < end).then(progress) },
        }
    }

    /// Whether the memory limit, or that on descriptors, asks for a major.
    pub(super) fn is_short_of_room(&self, lock: &Locked, visit: &Visit, now_ns: u64) -> bool {
        let limit = self.memory.limit(lock);
        visit.descriptors == Descriptors::WantMajor
            || (limit.reading().is_some()
                && limit.wants_major(now_ns, self.limited_growth(lock), &self.major.pacer(lock)))
    }
}
