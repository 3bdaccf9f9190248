//! When to collect, and when to give memory back. Each part is a small state machine that is handed the time and
//! the measurements, so a trace can be replayed against it.

#![forbid(unsafe_code)]

mod limit;
mod nursery;
mod pacer;
mod scavenger;
mod torture;

pub use limit::{Limit, Reading};
pub use nursery::{Minor, Nursery};
pub use pacer::{Footprint, Pacer};
pub use scavenger::Scavenger;
pub use torture::Dice;

const MB: u64 = 1 << 20;
const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;

fn scale(amount: u64, factor: f64) -> u64 {
    (amount as f64 * factor) as u64
}
