//! When to collect, and when to give memory back. Nothing here touches the heap or reads a clock: each part is handed
//! the time and the measurements, so a trace can be replayed against it.
//!
//! [`next`] chooses every step. The other parts size what it goes by, and each rule in them serves one of the bounds
//! that `docs/architecture.md` states:
//!
//! 1. Work is owed by the byte.
//! 2. The past is forgotten.
//! 3. A cost that every minor pays makes minors rarer.
//! 4. Promotion has a price.
//! 5. What cannot be counted is measured.
//! 6. A process that stops allocating still finishes its work.

#![forbid(unsafe_code)]

mod budget;
mod descriptors;
mod gauge;
mod global;
mod idleness;
mod in_flight;
mod limit;
mod natives;
mod nursery;
mod pacer;
mod partials;
mod promotion;
mod scavenger;
mod scheduler;
mod torture;

pub use budget::Budget;
pub use descriptors::Tripwire;
pub use gauge::Gauge;
pub use global::{Stake, global_budget, global_debt};
pub use idleness::{Idleness, WAKE_NS};
pub use limit::{Limit, Reading};
pub use natives::Precedent;
pub use nursery::{Minor, Nursery, Roused};
pub use pacer::{Footprint, Major, Moment, Pacer, Prices};
pub use partials::Deaths;
pub use promotion::{Promoter, Promotion, Tenure};
pub use scavenger::Scavenger;
pub use scheduler::{Done, MajorState, Occasion, Pace, Progress, Start, State, Step, StepSize, YoungState, next};
pub use torture::Dice;

const MB: u64 = 1 << 20;
const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;

/// The rate of exchange between time and memory, by which both the nursery and the major's headroom are sized: the
/// bytes that are worth all of the CPU time of a process of this size. So 1% of the time is worth 1.5% of the memory,
/// and half a megabyte more, since nobody misses that.
fn worth(process_bytes: u64) -> f64 {
    1.5 * process_bytes as f64 + 50.0 * MB as f64
}

fn scale(amount: u64, factor: f64) -> u64 {
    (amount as f64 * factor) as u64
}

/// `part` over `whole`, and at most 1.
fn share(part: u64, whole: u64) -> f64 {
    part.min(whole) as f64 / whole.max(1) as f64
}
