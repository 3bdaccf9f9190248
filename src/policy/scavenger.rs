//! Which memory to give back: only what went unused for a whole window, so that a sawtooth load keeps its pages.

use super::{MB, SECOND, scale};
use crate::config::Tuning;

const WINDOW: u64 = SECOND;
/// Empty blocks that are always kept, since allocation is uneven.
const SLACK_BLOCKS: usize = 8;
/// malloc is trimmed when its account has fallen by this much, and by a quarter of the memory outside the heap. The
/// account's own level is never used, since it drifts (bound 2).
const LEAST_TRIM: u64 = 8 * MB;

pub struct Scavenger {
    /// The share of the heap that the program asked to keep free.
    kept_free: f64,
    window_end_ns: u64,
    fewest_empty: usize,
    /// Empty blocks that have been found idle and not yet released.
    surplus: usize,
    /// The account's highest in this window, and since the last trim.
    malloc_in_window: i64,
    malloc_peak: i64,
    next_pressed_trim_ns: u64,
}

impl Scavenger {
    pub fn new(tuning: &Tuning, now_ns: u64) -> Self {
        Self {
            kept_free: tuning.free_max_ratio.unwrap_or(0.0),
            window_end_ns: now_ns + WINDOW,
            fewest_empty: 0,
            surplus: 0,
            malloc_in_window: 0,
            malloc_peak: 0,
            next_pressed_trim_ns: 0,
        }
    }

    /// Called at every checkpoint. `level` is the memory outside the heap. Returns true if malloc should be trimmed.
    pub fn observe(&mut self, now_ns: u64, empty_blocks: usize, held_blocks: usize, malloc: i64, level: u64) -> bool {
        self.fewest_empty = self.fewest_empty.min(empty_blocks);
        self.surplus = self.surplus.min(empty_blocks);
        self.malloc_in_window = self.malloc_in_window.max(malloc);
        self.malloc_peak = self.malloc_peak.max(malloc);
        if now_ns < self.window_end_ns {
            return false;
        }
        let in_use = (held_blocks - empty_blocks) as u64;
        let asked = scale(in_use, (self.kept_free / (1.0 - self.kept_free)).min(4.0)) as usize;
        self.surplus = self.fewest_empty.saturating_sub(SLACK_BLOCKS.max(asked));
        let trim = self.should_trim(self.malloc_in_window, level);
        (self.window_end_ns, self.fewest_empty, self.malloc_in_window) = (now_ns + WINDOW, empty_blocks, malloc);
        trim
    }

    /// Whether `malloc` is far below the peak. If so, the caller trims, and it becomes the peak.
    pub fn should_trim(&mut self, malloc: i64, level: u64) -> bool {
        let trim = self.fall(malloc) >= LEAST_TRIM.max(level / 4);
        if trim {
            self.trimmed(malloc);
        }
        trim
    }

    /// The memory limit is exceeded, so nothing waits for the window. Returns true if malloc should be trimmed.
    pub fn press(&mut self, now_ns: u64, spare_blocks: usize, malloc: i64) -> bool {
        self.surplus = spare_blocks;
        let trim = self.fall(malloc) >= LEAST_TRIM / 2 && now_ns >= self.next_pressed_trim_ns;
        if trim {
            self.next_pressed_trim_ns = now_ns + WINDOW / 4;
            self.trimmed(malloc);
        }
        trim
    }

    fn fall(&self, malloc: i64) -> u64 {
        self.malloc_peak.saturating_sub(malloc).max(0) as u64
    }

    pub fn trimmed(&mut self, malloc: i64) {
        (self.malloc_peak, self.malloc_in_window) = (malloc, malloc);
    }

    pub fn surplus(&self) -> usize {
        self.surplus
    }

    /// The caller has tried to release this many.
    pub fn released(&mut self, blocks: usize) {
        self.surplus = self.surplus.saturating_sub(blocks);
    }
}
