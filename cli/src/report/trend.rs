//! Whether a process grows once it has warmed up, and where.
//!
//! Three things could pass for a leak. Boot is left out. Old garbage is left out by going by whole majors. And the
//! account of buffers climbs for ever where Ruby or an extension frees them uncounted, so it is believed only if RSS
//! follows.

use serde::Serialize;

use super::history::{History, Measure};
use crate::slope::{self, PARTS, Point, Trend, seconds};

/// Warm-up is at least this share of a process's time in the log.
const LEAST_WARM_UP: f64 = 0.2;
/// It lasts until a bend in RSS, if that stands out by this share of the whole rise and of the process's size.
const BEND: f64 = 0.15;
/// Inline caches, compiled code and work in flight add up to this much, or this share of the process, without a leak.
const LEAST_GROWTH: f64 = (4 << 20) as f64;
const LEAST_GROWTH_SHARE: f64 = 0.02;

#[derive(Serialize)]
pub struct Trends {
    /// The uptimes between which they were measured. The first is the end of the warm-up.
    pub from_ns: u64,
    pub to_ns: u64,
    /// If not, there were too few majors, and slots and buffers include old garbage.
    pub at_majors: bool,
    pub slots: Option<Trend>,
    pub buffers: Option<Trend>,
    pub rss: Option<Trend>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Live slots or buffers grow steadily.
    Leak,
    /// RSS grows steadily, and they do not account for it.
    GrowsOutside,
    /// They grew, but not all the time.
    Stepped,
    /// They may have grown, but no two majors have said so.
    TooFewMajors,
    TooShort,
    Level,
}

fn growth(trend: Option<Trend>) -> f64 {
    trend.map_or(0.0, |trend| trend.growth)
}

fn rises_steadily(points: &[Point]) -> bool {
    points.len() >= PARTS && slope::is_steady(points)
}

/// The uptime at which RSS stands highest above the straight line between its ends, if that is a real bend.
fn bend(mut rss: Vec<Point>) -> Option<u64> {
    // A spike that was given back is not warm-up.
    for index in (1..rss.len()).rev() {
        rss[index - 1].bytes = rss[index - 1].bytes.min(rss[index].bytes);
    }
    let [first, .., last] = &rss[..] else { return None };
    let rise = |point: &Point| point.bytes as f64 - first.bytes as f64;
    let height = |point: &Point| rise(point) - rise(last) * seconds(first, point) / seconds(first, last);
    let top = rss.iter().max_by(|a, b| height(a).total_cmp(&height(b)))?;
    (height(top) >= BEND * rise(last) && rise(top) >= BEND * top.bytes as f64).then_some(top.uptime_ns)
}

impl Trends {
    /// For the records between two uptimes. With `is_warm`, none of them is taken for warm-up.
    pub fn of(history: &History, start_ns: u64, to_ns: u64, is_warm: bool) -> Self {
        let least_ns = start_ns.saturating_add((to_ns.saturating_sub(start_ns) as f64 * LEAST_WARM_UP) as u64);
        let from_ns = if is_warm { start_ns } else { bend(history.since(Measure::Rss, 0)).unwrap_or(0).max(least_ns) };
        let points = |measure| history.since(measure, from_ns);
        let third_ns = to_ns.saturating_sub(from_ns) / 3;

        let majors = points(Measure::SlotsAtMajors);
        let at_majors = matches!(&majors[..], [first, .., last] if last.uptime_ns - first.uptime_ns >= third_ns);
        // Majors become rare when growth stops, so those of a heap that has stopped would show only the growth.
        let majors_show_shape = majors.len() >= PARTS && majors[majors.len() - 1].uptime_ns >= to_ns - third_ns;
        let [(slots, slots_steady), (buffers, buffers_steady)] =
            [(Measure::Slots, Measure::SlotsAtMajors), (Measure::Buffers, Measure::BuffersAtMajors)].map(
                |(bound, exact)| {
                    let pick = |by_majors| points(if by_majors { exact } else { bound });
                    (Trend::of(&pick(at_majors)), rises_steadily(&pick(at_majors && majors_show_shape)))
                },
            );
        let (rss, beside) = (Trend::of(&points(Measure::Rss)), points(Measure::RssBesideSlots));
        let mut trends = Self { from_ns, to_ns, at_majors, slots, buffers, rss, verdict: Verdict::Level };

        let least = LEAST_GROWTH.max(LEAST_GROWTH_SHARE * rss.map_or(0.0, |rss| rss.last_bytes as f64));
        let (slots, buffers) = (growth(slots).max(0.0), trends.believed_buffers().map_or(0.0, |trend| trend.growth));
        let steady = if slots >= buffers { slots_steady } else { buffers_steady };
        let outside = growth(Trend::of(&beside)).min(growth(rss));
        trends.verdict = match slots + buffers >= least {
            _ if points(Measure::Slots).len() < PARTS => Verdict::TooShort,
            // malloc keeps the pages of a nursery's buffers, hence the higher bar.
            _ if outside >= 2.0 * least.max(slots + buffers) && rises_steadily(&beside) => Verdict::GrowsOutside,
            true if !at_majors => Verdict::TooFewMajors,
            true if steady => Verdict::Leak,
            true => Verdict::Stepped,
            false => Verdict::Level,
        };
        trends
    }

    /// The trend of buffers, if they grow and RSS bears that out.
    pub fn believed_buffers(&self) -> Option<Trend> {
        let follows = |buffers: &Trend| self.rss.is_none_or(|rss| rss.growth >= buffers.growth / 2.0);
        self.buffers.filter(|buffers| buffers.growth > 0.0 && follows(buffers))
    }
}
