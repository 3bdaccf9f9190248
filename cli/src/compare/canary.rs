//! `tally compare --samples`: whether a canary does as well as its peers.
//!
//! The requests of one process share its machine, its heap and its luck, so a million of them are still one
//! observation. Each figure is therefore worked out for each process, and its uncertainty is the spread among those.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use statrs::statistics::Statistics;

use super::ratio::{CONFIDENCE, Ratio};
use super::samples::{self, Kind, Pool};
use crate::text::{self, bytes, counted, duration};

struct Figure {
    name: &'static str,
    /// Processes with fewer samples are pooled. A percentile needs five above it.
    least_samples: usize,
    measure: fn(&mut Pool) -> Option<f64>,
    show: fn(u64) -> String,
}

const FIGURES: [Figure; 5] = [
    Figure { name: "p50 latency", least_samples: 20, measure: |pool| Some(percentile(pool, 50)), show: duration },
    Figure { name: "p90 latency", least_samples: 50, measure: |pool| Some(percentile(pool, 90)), show: duration },
    Figure { name: "p99 latency", least_samples: 500, measure: |pool| Some(percentile(pool, 99)), show: duration },
    Figure {
        name: "mean GC time",
        least_samples: 50,
        measure: |pool| Some(pool.gc_time_ns / pool.wall_ns.len() as f64),
        show: duration,
    },
    Figure {
        name: "mean RSS",
        least_samples: 20,
        measure: |pool| (pool.rss_readings > 0).then(|| pool.rss_bytes / pool.rss_readings as f64),
        show: bytes,
    },
];

fn percentile(pool: &mut Pool, percent: usize) -> f64 {
    let rank = (pool.wall_ns.len() * percent).div_ceil(100) - 1;
    (*pool.wall_ns.select_nth_unstable_by(rank, f32::total_cmp).1).into()
}

impl Figure {
    fn observations(&self, processes: &[Pool]) -> Vec<f64> {
        let (mut pool, mut values) = (Pool::default(), Vec::new());
        for process in processes {
            pool.absorb(process);
            if pool.wall_ns.len() >= self.least_samples {
                values.extend((self.measure)(&mut std::mem::take(&mut pool)));
            }
        }
        values
    }
}

/// The reasons not to ship, and those for not knowing.
#[derive(Default)]
struct Objections {
    worse: Vec<String>,
    unsure: Vec<String>,
}

impl Objections {
    /// Returns the figure's row.
    fn weigh(&mut self, figure: &Figure, noun: &str, sides: &[Vec<Pool>; 2], tolerance: f64) -> Vec<String> {
        let [default, tally] = sides.each_ref().map(|processes| figure.observations(processes));
        let mean = |values: &[f64]| if values.is_empty() { "-".into() } else { (figure.show)(values.mean() as u64) };
        let row = |ratio: String, interval: String, verdict: &str| {
            vec![figure.name.into(), mean(&default), mean(&tally), ratio, interval, verdict.into()]
        };
        let subject = format!("{} of {noun}", figure.name);
        let Some(Ratio { estimate, low, high }) = Ratio::of(&default, &tally) else {
            let (verdict, why) = match default.len().min(tally.len()) {
                0 | 1 => {
                    let least = figure.least_samples;
                    ("too few", format!("needs two processes under each collector, with {least} samples each"))
                }
                _ if tally.as_slice().mean() == 0.0 => return row("-".into(), "-".into(), "none in either"),
                _ => ("no ratio", "is 0 under the default collector".into()),
            };
            self.unsure.push(format!("{subject} {why}"));
            return row("-".into(), "-".into(), verdict);
        };
        let above = |ratio: f64| format!("{:.0}%", (ratio - 1.0) * 100.0);
        if low > 1.0 + tolerance {
            self.worse.push(format!("{subject} is {} to {} higher", above(low), above(high)));
        } else if high > 1.0 + tolerance {
            self.unsure.push(format!("{subject} may be up to {} higher", above(high)));
        }
        let verdict = match (high < 1.0, low > 1.0) {
            (true, _) => "lower",
            (_, true) => "higher",
            _ => "within noise",
        };
        row(format!("{estimate:.2}x"), format!("{low:.2} to {high:.2}"), verdict)
    }
}

/// Returns whether every figure is known to be within `tolerance` of the default collector's, or better.
pub fn run(paths: &[PathBuf], tolerance: f64, out: &mut impl Write) -> Result<bool> {
    let (fleet, skipped) = samples::read(paths)?;
    for (side, name) in ["the default collector", "tally"].iter().enumerate() {
        let any = fleet.values().any(|sides| !sides[side].is_empty());
        ensure!(any, "no sample is from {name}; name the logs of the canary and of its peers together");
    }
    let (mut objections, mut sections) = (Objections::default(), Vec::new());
    for (kind, sides) in &fleet {
        let noun = if *kind == Kind::Request { "requests" } else { "jobs" };
        let [default, tally] = sides.each_ref().map(|processes| {
            let samples: usize = processes.iter().map(|process| process.wall_ns.len()).sum();
            format!("{samples} in {}", counted(processes.len() as u64, "process", "processes"))
        });
        writeln!(sections, "\nOf {noun}, the default collector has {default}, and tally {tally}.")?;
        // A canary may be of the web servers alone, and its logs still hold everybody's jobs.
        if sides[1].is_empty() {
            writeln!(sections, "They are not judged.")?;
            continue;
        }
        let interval = format!("{:.0}% interval", CONFIDENCE * 100.0);
        let mut rows = vec![["", "default", "tally", "ratio", &interval, "verdict"].map(String::from).to_vec()];
        rows.extend(FIGURES.iter().map(|figure| objections.weigh(figure, noun, sides, tolerance)));
        text::table(&mut sections, &rows)?;
    }

    let (Objections { worse, unsure }, allowed) = (&objections, text::percent(tolerance));
    match (worse.is_empty(), unsure.is_empty()) {
        (true, true) => writeln!(out, "Ship: no figure is more than {allowed} higher under tally.")?,
        (true, false) => writeln!(out, "Undecided: more processes, or a longer run, would narrow these down.")?,
        (false, _) => writeln!(out, "Do not ship yet: a figure is more than {allowed} higher under tally.")?,
    }
    worse.iter().chain(unsure).try_for_each(|reason| writeln!(out, "  {reason}"))?;
    out.write_all(&sections)?;
    writeln!(out, "\nEach figure is a mean over processes, and its interval comes from their spread.")?;
    writeln!(out, "Skipped {}.", skipped.describe())?;
    Ok(worse.is_empty() && unsure.is_empty())
}
