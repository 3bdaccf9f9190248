//! What collections cost, with the forced apart from the automatic, and the collector's own time apart from waiting.

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::ledger::record::{Kind, Record};

/// The time of some collections.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub collections: u64,
    pub cpu_ns: u64,
    /// The rest of their phases' wall time.
    pub descheduled_ns: u64,
    /// The most CPU time in one pause.
    pub own_pause_max_ns: u64,
}

impl Cost {
    pub fn add(&mut self, record: &Record) {
        let (cpu_ns, own_pause_max_ns) = (record.cpu_ns.total(), record.own_pause_max_ns());
        let descheduled_ns = record.wall_ns.total().saturating_sub(cpu_ns);
        *self = self.plus(&Self { collections: 1, cpu_ns, descheduled_ns, own_pause_max_ns });
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            collections: self.collections + other.collections,
            cpu_ns: self.cpu_ns.saturating_add(other.cpu_ns),
            descheduled_ns: self.descheduled_ns.saturating_add(other.descheduled_ns),
            own_pause_max_ns: self.own_pause_max_ns.max(other.own_pause_max_ns),
        }
    }
}

/// The longest pause of each collection. A record does not list the others.
#[derive(Default, Serialize)]
pub struct Pauses {
    pub all: Distribution,
    pub minor: Distribution,
    pub major: Distribution,
    pub automatic_minor: Distribution,
    pub automatic_major: Distribution,
    pub forced: Distribution,
}

impl Pauses {
    pub fn add(&mut self, record: &Record, ns: u64) {
        let (by_kind, automatic) = match record.kind {
            Kind::Minor => (&mut self.minor, &mut self.automatic_minor),
            Kind::Major => (&mut self.major, &mut self.automatic_major),
        };
        for distribution in [&mut self.all, by_kind, if record.is_forced() { &mut self.forced } else { automatic }] {
            distribution.histogram.saturating_record(ns);
            distribution.max_ns = distribution.max_ns.max(ns);
        }
    }
}

/// Durations to three significant figures, and their exact maximum.
pub struct Distribution {
    histogram: Histogram<u64>,
    max_ns: u64,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub collections: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

impl Default for Distribution {
    fn default() -> Self {
        Self { histogram: Histogram::new_with_max(u64::MAX, 3).expect("the bounds are valid"), max_ns: 0 }
    }
}

impl Serialize for Distribution {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.percentiles().serialize(out)
    }
}

impl Distribution {
    pub fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.histogram.value_at_quantile(quantile).min(self.max_ns);
        (!self.histogram.is_empty()).then(|| Percentiles {
            collections: self.histogram.len(),
            p50_ns: at(0.5),
            p90_ns: at(0.9),
            p99_ns: at(0.99),
            p999_ns: at(0.999),
            max_ns: self.max_ns,
        })
    }
}
