//! Tells growth from the noise of sampling.
//!
//! An estimate of `b` bytes from one sample in every `p` has a variance of at most `b × p`. Growth counts if it is
//! steady, and three standard deviations above nothing.

use super::history::{History, Site};
use crate::slope::{self, PARTS, Point, Trend};

const DEVIATIONS: f64 = 3.0;
/// With this many profiles, a site's rises and falls show how much of it is replaced. The samples of the rest are the
/// same in every profile, and add no noise.
const SHOWS_TURNOVER: usize = 6;
/// Compiled code, stacks and malloc's holes add this much to a healthy process, or this share of it.
const LEAST_OUTSIDE: f64 = (8 << 20) as f64;
const LEAST_OUTSIDE_SHARE: f64 = 0.05;

pub struct Growth {
    pub sites: Vec<(Site, Trend)>,
    /// Of resident memory that neither the heap nor Ruby's buffers account for.
    pub outside: Option<Trend>,
}

fn period_bytes(history: &History) -> f64 {
    history.snapshots.values().map(|snapshot| snapshot.period_bytes).max().unwrap_or(0) as f64
}

/// The growth that counts at a site which starts from nothing.
pub fn least_visible(history: &History) -> u64 {
    (DEVIATIONS * DEVIATIONS * period_bytes(history)) as u64
}

/// The most that sampling alone would move `points` from first to last.
fn noise(points: &[Point], period_bytes: f64) -> f64 {
    let ends = points.first().into_iter().chain(points.last()).map(|point| point.bytes as f64).sum();
    let moves: f64 = points.windows(2).map(|pair| pair[0].bytes.abs_diff(pair[1].bytes) as f64).sum();
    DEVIATIONS * (period_bytes * if points.len() >= SHOWS_TURNOVER { moves.min(ends) } else { ends }).sqrt()
}

fn steady_trend(points: &[Point], least: f64) -> Option<Trend> {
    Trend::of(points).filter(|trend| trend.growth >= least && slope::is_steady(points))
}

pub fn find(history: &History) -> Growth {
    let period_bytes = period_bytes(history);
    let examine = |site: &Site| {
        let points =
            history.points(|snapshot| Some(snapshot.live.get(site).map_or(0, |&bytes| bytes.min(1 << 60) as i64)));
        // A leak may start late, as when its code is first run.
        let unborn = points.iter().take_while(|point| point.bytes == 0).count();
        let points = &points[unborn.saturating_sub(1).min(points.len().saturating_sub(PARTS))..];
        Some((site.clone(), steady_trend(points, noise(points, period_bytes))?))
    };
    let last = history.snapshots.values().next_back().into_iter().flat_map(|snapshot| &snapshot.live);
    let large = last.filter(|&(_, &bytes)| bytes >= least_visible(history));
    let (mut sites, roots): (Vec<_>, Vec<_>) =
        large.filter_map(|(site, _)| examine(site)).partition(|(site, _)| site.place.is_some());
    // What one root gains from many lines may be too little at each.
    for (root, trend) in roots {
        let placed: f64 = sites.iter().filter(|(site, _)| site.root == root.root).map(|(_, it)| it.growth).sum();
        sites.extend((placed < trend.growth / 2.0).then_some((root, trend)));
    }

    let memory = |part: fn([i64; 3]) -> i64| history.points(|it| Some(part(it.memory?.map(|bytes| bytes as i64))));
    let rss = memory(|[rss, ..]| rss);
    let bars = [
        LEAST_OUTSIDE,
        LEAST_OUTSIDE_SHARE * rss.last().map_or(0.0, |point| point.bytes as f64),
        noise(&memory(|[.., buffers]| buffers), period_bytes),
        // A leak in the heap takes tables and malloc's overhead along.
        sites.iter().map(|(_, trend)| trend.growth).sum(),
    ];
    let least = bars.into_iter().fold(0.0, f64::max);
    let outside = steady_trend(&memory(|[rss, heap, buffers]| rss - heap - buffers), least);
    Growth { sites, outside: outside.filter(|_| Trend::of(&rss).is_some_and(|rss| rss.growth >= least)) }
}
