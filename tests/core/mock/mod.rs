//! A host with a fake clock, which keeps its own model of the object graph and audits every collection against it.

mod audit;
mod graph;
mod host;
mod intruder;
mod ledger;
pub mod refusals;
mod slot;
mod world;

pub use graph::{Cleanup, Hold, Id, Spec, State};
pub use host::SLOT_SIZES;
pub use intruder::Intrusion;
pub use world::World;

pub const MB: u64 = 1 << 20;
pub const MS: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MS;
