//! `tally leaks`: what grew between heap profiles, where it was allocated, and what holds it.

mod growth;
mod history;

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::slope::{PARTS, Trend};
use crate::text::{bytes, counted, duration, hourly_rate, printable};
use history::{History, Site};

const SHOWN: usize = 10;

/// Returns false if something grows.
pub fn run(paths: &[PathBuf], out: &mut impl Write) -> Result<bool> {
    let (histories, lone): (Vec<_>, Vec<_>) = history::read(paths)?.into_iter().partition(|it| it.snapshots.len() > 1);
    ensure!(!histories.is_empty(), "growth needs two profiles of one process, taken some time apart");
    let findings: Vec<_> = histories.iter().map(growth::find).collect();

    let mut by_site = HashMap::<&Site, Vec<_>>::new();
    for (history, found) in histories.iter().zip(&findings) {
        found.sites.iter().for_each(|(site, trend)| by_site.entry(site).or_default().push((history, *trend)));
    }
    let mut ranked: Vec<_> = by_site.into_iter().collect();
    ranked.iter_mut().for_each(|(_, cases)| cases.sort_by_key(|(_, trend)| -trend.bytes_per_second));
    ranked.sort_by_key(|(site, cases)| (-cases[0].1.bytes_per_second, *site));
    if ranked.is_empty() {
        writeln!(out, "Nothing in Ruby's heap grows.\n")?;
    }
    for ((site, cases), rank) in ranked.iter().take(SHOWN).zip(1..) {
        describe(out, rank, site, cases)?;
    }
    if ranked.len() > SHOWN {
        writeln!(out, "{} more slowly.\n", counted((ranked.len() - SHOWN) as u64, "place grows", "places grow"))?;
    }

    let outside = histories.iter().zip(&findings).filter_map(|(history, found)| Some((history, found.outside?)));
    if let Some((history, trend)) = outside.clone().max_by_key(|(_, trend)| trend.bytes_per_second) {
        let (rate, course) = (hourly_rate(trend.bytes_per_second), course(history, &trend, outside.clone().count()));
        writeln!(out, "RSS grows outside Ruby's heap, at {rate}: {course}.")?;
        writeln!(out, "  Look for a leak in a C library's own malloc, with a profiler such as heaptrack.\n")?;
    }

    let profiles: usize = histories.iter().map(|history| history.snapshots.len()).sum();
    let processes = counted(histories.len() as u64, "process", "processes");
    let least = bytes(histories.iter().map(growth::least_visible).max().unwrap_or(0));
    writeln!(out, "Compared {profiles} profiles of {processes}. Growth under {least} does not show.")?;
    if histories.iter().all(|history| history.snapshots.len() < PARTS) {
        writeln!(
            out,
            "It takes {PARTS} profiles to tell a leak from a cache that is filling, or from work in flight."
        )?;
    }
    if !lone.is_empty() {
        writeln!(out, "Left out {} with only one profile.", counted(lone.len() as u64, "process", "processes"))?;
    }
    Ok(ranked.is_empty() && outside.count() == 0)
}

fn course(history: &History, trend: &Trend, processes: usize) -> String {
    let [first, last] = [trend.first_bytes, trend.last_bytes].map(|level| bytes(level.max(0) as u64));
    let others = match processes as u64 - 1 {
        0 => String::new(),
        others => format!(", and it grows in {}", counted(others, "other", "others")),
    };
    format!("from {first} to {last} over {} in process {}{others}", duration((1e9 * trend.seconds) as u64), history.pid)
}

/// `cases` has the fastest first.
fn describe(out: &mut impl Write, rank: usize, site: &Site, cases: &[(&History, Trend)]) -> Result<()> {
    let (history, trend) = cases[0];
    let place = site.place.as_ref().map_or("many places".into(), |frame| printable(&frame.to_string()));
    writeln!(out, "{rank}. {}  {place}", hourly_rate(trend.bytes_per_second))?;
    writeln!(out, "   Alive    {}", course(history, &trend, cases.len()))?;
    let classes = history.shares(site, |sample| &sample.class);
    let classes = classes.iter().take(4).map(|(class, share)| format!("{} {:.0}%", printable(class), share * 100.0));
    writeln!(out, "   Classes  {}", classes.collect::<Vec<_>>().join(", "))?;
    let path = history.shares(site, |sample| &sample.holder).into_iter().next().filter(|(path, _)| !path.is_empty());
    let path = path.map_or("C code: no object has these buffers in its slot".into(), |(path, _)| printable(&path));
    Ok(writeln!(out, "   Held by  {path}\n")?)
}
