//! Whether a process grows once it has warmed up, and where.
//!
//! It goes by measured live bytes: the slots that majors reach, and what malloc has in use after them. That leaves out
//! garbage, malloc's holes, and Ruby's account of buffers, which climbs for ever where they are freed uncounted. Boot
//! is left out too, and so is what a JIT compiler takes.

use serde::Serialize;

use super::history::{History, Measure};
use crate::breakdown::MALLOC_PER_CODE;
use crate::slope::{self, PARTS, Point, Trend};

/// Warm-up is at least this share of a process's time in the log.
const LEAST_WARM_UP: f64 = 0.2;
/// It lasts until a bend in RSS, if that stands out by this share of the whole rise and of the process's size.
const BEND: f64 = 0.15;
/// It also lasts until this share of the code has been loaded. The rest may come at any time, with a rare request.
const LOADED_SHARE: f64 = 0.98;
/// Over less time than this after warm-up, a program that is still warming up cannot be told from one that leaks.
const LEAST_SPAN_NS: u64 = 30_000_000_000;
/// Inline caches, work in flight and the collector's spare buffers add up to this much, or this share of the process.
const LEAST_GROWTH: f64 = (8 << 20) as f64;
const LEAST_GROWTH_SHARE: f64 = 0.02;
/// The most that YJIT takes in all, by default (`--yjit-mem-size`).
const MOST_COMPILED: f64 = (128 << 20) as f64;

#[derive(Serialize)]
pub struct Trends {
    /// The uptimes between which they were measured. The first is the end of the warm-up.
    pub from_ns: u64,
    pub to_ns: u64,
    /// If not, there were too few majors, and slots and malloc include old garbage.
    pub at_majors: bool,
    pub slots: Option<Trend>,
    /// What malloc has in use, where the log measures it.
    pub malloc: Option<Trend>,
    /// Ruby's account of its buffers.
    pub buffers: Option<Trend>,
    pub rss: Option<Trend>,
    pub verdict: Verdict,
    /// The sizes whose growth the verdict rests on.
    #[serde(skip)]
    pub evidence: Vec<(&'static str, Trend)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Live slots or Ruby's buffers grow steadily.
    Leak,
    /// Memory that Ruby has no account of does.
    GrowsOutside,
    /// Something grew, but not all the time.
    Stepped,
    /// It may have grown, but majors have not said so.
    TooFewMajors,
    /// RSS grew beside the slots, and the log does not say what for.
    Unmeasured,
    TooShort,
    Level,
}

/// One part of a process's memory after warm-up.
struct Part {
    name: &'static str,
    trend: Option<Trend>,
    /// In bytes, less what is expected of a healthy process.
    growth: f64,
    is_steady: bool,
    /// Whether garbage is left out.
    is_exact: bool,
}

impl Part {
    fn of(name: &'static str, points: &[Point]) -> Self {
        let trend = Trend::of(points);
        let is_steady = points.len() >= PARTS && slope::is_steady(points);
        Self { name, trend, growth: growth(trend), is_steady, is_exact: true }
    }

    /// From readings after any collection, which are upper bounds, and those after majors, which are exact and rare.
    fn with_garbage(name: &'static str, bounds: &[Point], majors: &[Point], (from_ns, to_ns): (u64, u64)) -> Self {
        let (third_ns, bound) = (to_ns.saturating_sub(from_ns) / 3, Self::of(name, bounds));
        match majors {
            [first, .., last] if last.uptime_ns - first.uptime_ns >= third_ns => {
                // Majors become rare when growth stops, so those of a heap that has stopped show only the growth.
                let show_shape = majors.len() >= PARTS && last.uptime_ns >= to_ns - third_ns;
                let is_steady = slope::is_steady(majors) && (show_shape || bound.is_steady);
                Self { is_steady, ..Self::of(name, majors) }
            }
            _ => Self { is_exact: false, ..bound },
        }
    }

    /// Majors may span only a part of the time. This is the growth if it went on for all of it.
    fn growth_over(&self, span_ns: u64) -> f64 {
        self.trend.map_or(0.0, |trend| self.growth * span_ns as f64 / 1e9 / trend.seconds)
    }

    fn allowing(self, bytes: f64) -> Self {
        Self { growth: (self.growth - bytes).max(0.0), ..self }
    }
}

/// What both the slope and the two ends bear out.
fn growth(trend: Option<Trend>) -> f64 {
    trend.map_or(0.0, |trend| trend.growth.min(trend.last_bytes as f64 - trend.first_bytes as f64).max(0.0))
}

/// The uptime at which RSS stopped rising. It must bend against the work done as well as against the clock, since a leak
/// also stops while its process is idle.
fn levelled(history: &History) -> Option<u64> {
    let (mut rss, allocated) = (history.since(Measure::Rss, 0), history.since(Measure::Allocated, 0));
    // A spike that was given back is not warm-up.
    for index in (1..rss.len()).rev() {
        rss[index - 1].bytes = rss[index - 1].bytes.min(rss[index].bytes);
    }
    let work = |point: &Point| allocated.iter().rfind(|it| it.uptime_ns <= point.uptime_ns).map_or(0, |it| it.bytes);
    Some(bend(&rss, |point| point.uptime_ns as f64)?.min(bend(&rss, |point| work(point) as f64)?))
}

/// The uptime at which RSS, plotted against `axis`, stands highest above the straight line between its ends, if that is
/// a real bend.
fn bend(rss: &[Point], axis: impl Fn(&Point) -> f64) -> Option<u64> {
    let [first, .., last] = rss else { return None };
    let rise = |point: &Point| point.bytes as f64 - first.bytes as f64;
    let height = |point: &Point| rise(point) - rise(last) * (axis(point) - axis(first)) / (axis(last) - axis(first));
    let top = rss.iter().max_by(|a, b| height(a).total_cmp(&height(b)))?;
    (height(top) >= BEND * rise(last) && rise(top) >= BEND * top.bytes as f64).then_some(top.uptime_ns)
}

/// The uptime by which the program had required nearly all of its files.
fn loaded(files: &[Point]) -> Option<u64> {
    let enough = files.last()?.bytes as f64 * LOADED_SHARE;
    files.iter().find(|point| point.bytes as f64 >= enough).map(|point| point.uptime_ns)
}

impl Trends {
    /// For the records between two uptimes. With `is_warm`, none of them is taken for warm-up.
    pub fn of(history: &History, start_ns: u64, to_ns: u64, is_warm: bool) -> Self {
        let least_ns = start_ns.saturating_add((to_ns.saturating_sub(start_ns) as f64 * LEAST_WARM_UP) as u64);
        let from_ns = if is_warm {
            start_ns
        } else {
            let ends = [levelled(history), loaded(&history.since(Measure::LoadedFiles, 0))];
            ends.into_iter().flatten().fold(least_ns, u64::max)
        };
        let points = |measure| history.since(measure, from_ns);
        let part = |name, bound, exact| Part::with_garbage(name, &points(bound), &points(exact), (from_ns, to_ns));
        let [rss, buffers, code] = [Measure::Rss, Measure::Buffers, Measure::Code].map(|it| Trend::of(&points(it)));
        let least = LEAST_GROWTH.max(LEAST_GROWTH_SHARE * rss.map_or(0.0, |rss| rss.last_bytes as f64));

        let slots = part("live slots", Measure::Slots, Measure::SlotsAtMajors);
        let malloc = part("malloc in use", Measure::Malloc, Measure::MallocAtMajors);
        let (at_majors, slots_trend, malloc_trend) = (slots.is_exact, slots.trend, malloc.trend);
        let beside = Part::of("RSS beside the slots", &points(Measure::RssBesideSlots));
        let is_unexplained = malloc_trend.is_none() && beside.growth.min(growth(rss)) >= 2.0 * least;
        let malloc = match malloc_trend {
            Some(_) => malloc.allowing(MALLOC_PER_CODE as f64 * growth(code)),
            None => beside.allowing(MOST_COMPILED),
        };
        // The account may only say whose the growth is.
        let is_rubys = growth(buffers) >= malloc.growth / 2.0;
        let mappings = Part::of("stacks and other mappings", &points(Measure::Mappings));

        let mut parts = [
            (slots, Verdict::Leak),
            (malloc, if is_rubys { Verdict::Leak } else { Verdict::GrowsOutside }),
            (mappings, Verdict::GrowsOutside),
        ];
        parts.sort_by(|(a, _), (b, _)| b.growth.total_cmp(&a.growth));
        let sum = |counts: fn(&Part) -> bool| {
            let some = parts.iter().filter(|(part, _)| counts(part) && part.growth >= least / 4.0);
            let grown = some.clone().map(|(part, _)| part.growth).sum::<f64>() >= least;
            grown.then(|| some.collect::<Vec<_>>())
        };
        let is_short = to_ns.saturating_sub(from_ns) < LEAST_SPAN_NS || points(Measure::Slots).len() < PARTS;
        let (verdict, causes) = if is_short {
            (Verdict::TooShort, Vec::new())
        } else if let Some(steady) = sum(|part| part.is_exact && part.is_steady) {
            (steady[0].1, steady)
        } else if let Some(grown) = sum(|part| part.is_exact) {
            (Verdict::Stepped, grown)
        } else if parts.iter().map(|(part, _)| part.growth_over(to_ns.saturating_sub(from_ns))).sum::<f64>() >= least {
            (Verdict::TooFewMajors, Vec::new())
        } else {
            (if is_unexplained { Verdict::Unmeasured } else { Verdict::Level }, Vec::new())
        };
        let evidence = causes.iter().filter_map(|(part, _)| Some((part.name, part.trend?))).collect();
        Self { from_ns, to_ns, at_majors, slots: slots_trend, malloc: malloc_trend, buffers, rss, verdict, evidence }
    }
}
