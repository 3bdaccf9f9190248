//! The samples that `Tally::Middleware` and `Tally::SidekiqMiddleware` write, sorted into processes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::ledger::line::{self, Entry, Found};
use crate::ledger::reader::{self, Skipped};

/// Each takes four bytes.
const SAMPLE_LIMIT: u64 = 50_000_000;
const PROCESS_LIMIT: usize = 50_000;
/// The longest name of a host that DNS allows.
const HOST_LIMIT: usize = 253;

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Collector {
    Default,
    Tally,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Older samples name no kind, and are all requests.
    #[default]
    Request,
    Job,
}

#[derive(Deserialize)]
struct Sample {
    collector: Collector,
    #[serde(default)]
    kind: Kind,
    host: Option<String>,
    pid: u64,
    wall_ns: u64,
    gc_time_ns: u64,
    rss_bytes: Option<u64>,
}

impl Entry for Sample {
    const KEY: &str = "collector";
    const OPENING: &[u8] = b"{\"collector\":";
    const NOUN: &str = "sample";
    const ORIGIN: &str = "Tally::Middleware and Tally::SidekiqMiddleware write them, as docs/deploying.md describes";

    fn parse(json: &[u8]) -> Found<Self> {
        match line::leading::<Box<Self>>(json) {
            Ok(sample) if sample.host.as_ref().is_some_and(|host| host.len() > HOST_LIMIT) => {
                Found::Malformed(format!("the host's name is longer than {HOST_LIMIT} bytes"))
            }
            Ok(sample) => Found::Record(sample),
            Err(error) if line::leading::<IgnoredAny>(json).is_ok() => Found::malformed(&error),
            Err(_) => Found::CutOff,
        }
    }
}

/// The samples of one process, or of a few together.
#[derive(Default)]
pub struct Pool {
    pub wall_ns: Vec<f32>,
    pub gc_time_ns: f64,
    /// The sum over the samples that have a reading, and their number.
    pub rss_bytes: f64,
    pub rss_readings: u64,
}

impl Pool {
    pub fn absorb(&mut self, other: &Self) {
        self.wall_ns.extend(&other.wall_ns);
        self.gc_time_ns += other.gc_time_ns;
        self.rss_bytes += other.rss_bytes;
        self.rss_readings += other.rss_readings;
    }
}

/// For each kind, the processes of each `Collector`.
pub type Fleet = BTreeMap<Kind, [Vec<Pool>; 2]>;

pub fn read(paths: &[PathBuf]) -> Result<(Fleet, Skipped)> {
    let (mut processes, mut count) = (BTreeMap::<_, Pool>::new(), 0);
    let skipped = reader::read::<Sample>(paths, |at, entry| {
        let Ok(sample) = entry else { return Ok(()) };
        // Containers share pids. Where a sample names no host, its file stands for one.
        let host = sample.host.clone().ok_or(at.log);
        let process = processes.entry((sample.kind, sample.collector, host, sample.pid)).or_default();
        process.wall_ns.push(sample.wall_ns as f32);
        process.gc_time_ns += sample.gc_time_ns as f64;
        process.rss_bytes += sample.rss_bytes.unwrap_or(0) as f64;
        process.rss_readings += u64::from(sample.rss_bytes.is_some());
        count += 1;
        ensure!(
            count <= SAMPLE_LIMIT && processes.len() <= PROCESS_LIMIT,
            "line {} passes the limit of {SAMPLE_LIMIT} samples or {PROCESS_LIMIT} processes; read a shorter time",
            at.line
        );
        Ok(())
    })?;
    let mut fleet = Fleet::new();
    for ((kind, collector, ..), process) in processes {
        fleet.entry(kind).or_default()[collector as usize].push(process);
    }
    Ok((fleet, skipped))
}
