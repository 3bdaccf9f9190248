//! The description of the latest pause, in one word, so that a signal handler can read it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cycle::{Cause, MajorBy};
use super::views::{Latest, State};

const CAUSES: [Cause; 5] = [Cause::Newobj, Cause::Malloc, Cause::Method, Cause::Capi, Cause::Stress];
const REASONS: [MajorBy; 6] =
    [MajorBy::None, MajorBy::Nofree, MajorBy::Oldgen, MajorBy::Shady, MajorBy::Force, MajorBy::Oldmalloc];
const STATES: [State; 3] = [State::None, State::Marking, State::Sweeping];

#[derive(Default)]
pub struct SharedLatest(AtomicU64);

impl SharedLatest {
    pub fn set(&self, latest: Latest) {
        let Latest { collected, cause, major_by, need_major_by, have_finalizer, immediate_sweep, state, .. } = latest;
        let flags = [collected, have_finalizer, immediate_sweep].map(u8::from);
        let bytes = [cause as u8, major_by as u8, need_major_by as u8, state as u8, flags[0], flags[1], flags[2], 0];
        self.0.store(u64::from_ne_bytes(bytes), Relaxed);
    }

    /// The counts of weak references are the host's to fill in.
    pub fn get(&self) -> Latest {
        let [cause, major_by, need, state, collected, have_finalizer, immediate_sweep, _] =
            self.0.load(Relaxed).to_ne_bytes().map(usize::from);
        Latest {
            collected: collected != 0,
            cause: CAUSES[cause],
            major_by: REASONS[major_by],
            need_major_by: REASONS[need],
            have_finalizer: have_finalizer != 0,
            immediate_sweep: immediate_sweep != 0,
            state: STATES[state],
            ..Latest::default()
        }
    }
}
