//! How fast a size grows, and whether it keeps growing.

use serde::Serialize;
use statrs::statistics::{Data, Median};

/// Growth is steady if each of this many parts of the points is above the one before, at a quarter of the whole rate.
pub const PARTS: usize = 4;

/// In a list, each is later than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub bytes: i64,
    pub uptime_ns: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Trend {
    pub first_bytes: i64,
    pub last_bytes: i64,
    /// The median slope over all pairs of points (Theil and Sen), which a few outliers do not move.
    pub bytes_per_second: i64,
    /// That slope, over the time that the points cover.
    #[serde(skip)]
    pub growth: f64,
    #[serde(skip)]
    pub seconds: f64,
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    Data::new(values.collect::<Vec<_>>()).median()
}

fn seconds(from: &Point, to: &Point) -> f64 {
    (to.uptime_ns - from.uptime_ns) as f64 / 1e9
}

impl Trend {
    pub fn of(points: &[Point]) -> Option<Self> {
        let [first, .., last] = points else { return None };
        let pairs = points.iter().enumerate().flat_map(|(index, a)| points[index + 1..].iter().map(move |b| (a, b)));
        let slope = median(pairs.map(|(a, b)| (b.bytes as f64 - a.bytes as f64) / seconds(a, b)));
        let (bytes_per_second, growth) = (slope.round() as i64, slope * seconds(first, last));
        Some(Self {
            first_bytes: first.bytes,
            last_bytes: last.bytes,
            bytes_per_second,
            growth,
            seconds: seconds(first, last),
        })
    }
}

/// With fewer points than [`PARTS`], each is a part.
pub fn is_steady(points: &[Point]) -> bool {
    let Some(trend) = Trend::of(points).filter(|trend| trend.growth > 0.0) else { return false };
    let parts = PARTS.min(points.len());
    let middle = |index: usize| {
        let part = &points[index * points.len() / parts..(index + 1) * points.len() / parts];
        (median(part.iter().map(|p| seconds(&points[0], p))), median(part.iter().map(|p| p.bytes as f64)))
    };
    let least_slope = trend.growth / seconds(&points[0], &points[points.len() - 1]) / 4.0;
    let middles: Vec<_> = (0..parts).map(middle).collect();
    middles.windows(2).all(|pair| pair[1].1 - pair[0].1 >= least_slope * (pair[1].0 - pair[0].0))
}
