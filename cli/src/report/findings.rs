//! What a report concludes: each finding in a sentence, with its evidence and what to do.

use serde::Serialize;

use super::process::ProcessSummary;
use super::trend::{Trends, Verdict};
use super::units::UnitSummary;
use crate::slope::Trend;
use crate::text::{bytes, counted, duration, mebibytes, mebibytes_per_hour, percent, printable};

/// Less of a process's time than this is not worth acting on.
const NOTABLE_SHARE: f64 = 0.02;
/// Fewer forced collections than this are a boot's `Process.warmup` or `GC.compact`.
const LEAST_FORCED: u64 = 3;
/// Each stack takes some microseconds, so fewer than this cannot use up a pause.
const LEAST_STACKS: u64 = 100;
/// The first requests of any application load code and fill caches, which adds less than this.
const LEAST_BLOAT: u64 = 48 << 20;
/// For a log that does not record its target.
const DEFAULT_TARGET_NS: u64 = 2_000_000;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// The worst comes first, and the evidence is from that one.
    pub pids: Vec<u64>,
    pub conclusion: String,
    pub evidence: String,
    pub advice: &'static str,
}

/// How badly one process is affected, and the evidence.
type Case = Option<(f64, String)>;

struct Rule {
    kind: &'static str,
    /// Follows "Process 7".
    conclusion: &'static str,
    advice: &'static str,
    examine: fn(&ProcessSummary) -> Case,
}

/// The gravest comes first.
const RULES: [Rule; 8] = [
    Rule {
        kind: "leak",
        conclusion: "leaks: what it keeps alive grows steadily after warm-up",
        advice: "Run `tally inspect PID --profile 5m`, which names the line and what holds it; see docs/leaks.md.",
        examine: leak,
    },
    Rule {
        kind: "growth_outside",
        conclusion: "keeps growing outside Ruby's heap",
        advice: "Look for a leak in a C library, with a malloc profiler such as heaptrack, and for threads or \
                 fibers that never end.",
        examine: growth_outside,
    },
    Rule {
        kind: "memory_limit",
        conclusion: "presses against its memory limit, and pays for that in CPU time",
        advice: "Unless it leaks, raise the container's limit or TALLY_MEMORY_LIMIT, or run fewer workers under it.",
        examine: memory_limit,
    },
    Rule {
        kind: "forced_collections",
        conclusion: "is stopped by collections that the program demands",
        advice: "Remove the calls to GC.start and GC.compact, and leave GC.stress off. To collect between requests, \
                 call GC::Tally.idle, which keeps to a time.",
        examine: forced_collections,
    },
    Rule {
        kind: "too_many_stacks",
        conclusion: "has too many stacks for the pause target",
        advice: "A minor scans every thread, and every fiber that has run since the last. Use fewer or shallower ones \
                 in each process, or raise TALLY_PAUSE_TARGET so that minors come less often.",
        examine: too_many_stacks,
    },
    Rule {
        kind: "early_promotion",
        conclusion: "promotes objects that soon die, which only majors can then free",
        advice: "Work in smaller batches or fewer threads, so that less is in flight. Or trade memory for time with a \
                 larger nursery: raise TALLY_PAUSE_TARGET or RUBY_GC_HEAP_FREE_SLOTS.",
        examine: early_promotion,
    },
    Rule {
        kind: "descheduled",
        conclusion: "waits for a CPU during its pauses, which makes them longer than the collector's work",
        advice: "Look for a CPU quota that throttles it, more busy processes than cores, or swapping.",
        examine: descheduled,
    },
    Rule {
        kind: "stepped_growth",
        conclusion: "grew after warm-up, but not steadily",
        advice: "A cache that filled, or one large job, looks like this. Report on a longer log, or use --since to \
                 start after the step.",
        examine: stepped_growth,
    },
];

pub fn of(processes: &[ProcessSummary]) -> Vec<Finding> {
    let apply = |rule: &Rule| {
        let mut cases: Vec<_> = processes.iter().filter_map(|p| Some((&p.name, (rule.examine)(p)?))).collect();
        cases.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
        let (name, (_, evidence)) = cases.first()?;
        let others = match cases.len() as u64 - 1 {
            0 => String::new(),
            others => format!(" The same goes for {}.", counted(others, "other process", "other processes")),
        };
        Some(Finding {
            kind: rule.kind,
            pids: cases.iter().map(|(name, _)| name.pid).collect(),
            conclusion: format!("Process {name} {}.{others}", rule.conclusion),
            evidence: evidence.clone(),
            advice: rule.advice,
        })
    };
    RULES.iter().filter_map(apply).collect()
}

/// The route or job class that raised the peak far more than any other, if one did.
pub fn bloat(ranked: &[UnitSummary], processes: &[ProcessSummary]) -> Option<Finding> {
    let next_bytes = ranked.get(1).map_or(0, |next| next.peak_bytes);
    let worst = ranked.first().filter(|worst| worst.peak_bytes >= LEAST_BLOAT && worst.peak_bytes / 2 >= next_bytes)?;
    let [estimate, alone, in_flight, next] =
        [worst.peak_bytes, worst.peak_alone_bytes, worst.peak_in_flight_bytes, next_bytes]
            .map(|it| mebibytes(it as f64));
    let basis = match worst.peak_alone_bytes >= worst.peak_bytes {
        true => "Nothing else was in flight meanwhile.".into(),
        false => format!(
            "Other work overlapped, so this is an estimate from what it kept alive: the peak rose by {alone} while it \
             ran alone, and by {in_flight} while it ran at all."
        ),
    };
    let leaks = processes.iter().any(|process| process.name.pid == worst.pid && leak(process).is_some());
    Some(Finding {
        kind: "bloat",
        pids: vec![worst.pid],
        conclusion: format!("{} raises the peak of memory most.", printable(&worst.name)),
        evidence: format!(
            "It raised that of process {} by {estimate}, and no other by more than {next}. {basis}",
            worst.pid
        ),
        advice: match leaks {
            true => "That process leaks, so look for the leak here first.",
            false => "Have it work in batches, as with find_each, or run it in a process of its own.",
        },
    })
}

/// What there is to say of the processes in which no growth was found.
pub fn absences(processes: &[ProcessSummary]) -> Vec<String> {
    let sentences = [
        (Verdict::Level, "No leak in", "what is alive does not grow after warm-up"),
        (Verdict::TooFewMajors, "Cannot rule out a leak in", "the heap grew, but too few majors ran to judge it"),
        (Verdict::Unmeasured, "Cannot rule out a leak in", "RSS grew, but the log has no measurements of malloc"),
        (Verdict::TooShort, "Cannot rule out a leak in", "the log is too short to tell"),
    ];
    let say = |(verdict, opening, reason)| {
        let mut some = processes.iter().filter(|process| process.trends.verdict == verdict);
        let whom = match (&some.next()?.name, some.count()) {
            (name, 0) => format!("process {name}"),
            (_, others) => format!("{} processes", others + 1),
        };
        Some(format!("{opening} {whom}: {reason}."))
    };
    sentences.into_iter().filter_map(say).collect()
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// The rate is that between the two sizes, so that a reader can check it.
fn course(&(name, trend): &(&str, Trend)) -> String {
    let (first, last) = (trend.first_bytes as f64, trend.last_bytes as f64);
    let rate = mebibytes_per_hour((last - first) / trend.seconds);
    format!("{name} went from {} to {} ({rate})", mebibytes(first), mebibytes(last))
}

fn growth_case(trends: &Trends, verdict: Verdict) -> Case {
    let (_, largest) = trends.evidence.first().filter(|_| trends.verdict == verdict)?;
    let courses: Vec<_> = trends.evidence.iter().map(course).collect();
    Some((largest.bytes_per_second as f64, format!("After warm-up, {}.", courses.join(", and "))))
}

fn leak(process: &ProcessSummary) -> Case {
    growth_case(&process.trends, Verdict::Leak)
}

fn growth_outside(process: &ProcessSummary) -> Case {
    growth_case(&process.trends, Verdict::GrowsOutside)
}

fn stepped_growth(process: &ProcessSummary) -> Case {
    growth_case(&process.trends, Verdict::Stepped)
}

fn memory_limit(process: &ProcessSummary) -> Case {
    let limited = share(process.limited_ns, process.work.covered_ns).min(1.0);
    let [limit, peak] = [process.memory_limit_bytes, process.peak_rss_bytes].map(|bytes| mebibytes(bytes as f64));
    let (time, in_gc) = (percent(limited), percent(process.work.gc_share?));
    let evidence = format!(
        "The limit of {limit} pressed for {time} of the time. RSS reached {peak}, and GC took {in_gc} of {}.",
        process.work.share_of()
    );
    (limited >= 0.1).then_some((limited, evidence))
}

fn forced_collections(process: &ProcessSummary) -> Case {
    let forced = &process.forced;
    let cost = share(forced.cpu_ns, process.work.covered_ns);
    let matters = cost >= NOTABLE_SHARE || forced.own_pause_max_ns > 5 * target_ns(process);
    let (count, time, longest) = (forced.collections, duration(forced.cpu_ns), duration(forced.own_pause_max_ns));
    let part = percent(share(forced.cpu_ns, forced.cpu_ns.saturating_add(process.automatic.cpu_ns)));
    let evidence = format!(
        "{count} forced collections took {time}, {part} of all collections' time, in pauses of up to {longest}."
    );
    (count >= LEAST_FORCED && matters).then_some((cost, evidence))
}

fn target_ns(process: &ProcessSummary) -> u64 {
    // The setting's own limit, beyond which multiples could overflow.
    process.pause_target_ns.unwrap_or(DEFAULT_TARGET_NS).min(3_600_000_000_000)
}

fn too_many_stacks(process: &ProcessSummary) -> Case {
    let fibers = process.stacks_scanned.checked_div(process.work.minors)?;
    let marking_ns = process.minor_marking_ns / process.work.minors;
    let stacks = fibers.max(process.peak_threads);
    let (marking, target) = (duration(marking_ns), duration(target_ns(process)));
    let evidence = format!(
        "The mean minor scanned {} and marked for {marking}, against a target of {target}. There were up to {}.",
        counted(fibers, "fiber", "fibers"),
        counted(process.peak_threads, "thread", "threads"),
    );
    (stacks >= LEAST_STACKS && marking_ns > target_ns(process)).then_some((stacks as f64, evidence))
}

fn early_promotion(process: &ProcessSummary) -> Case {
    let (work, majors) = (&process.work, &process.majors_for_growth);
    let died = share(process.promoted_and_died_bytes, work.allocated_bytes);
    let cost = share(majors.cpu_ns, work.covered_ns);
    let evidence = format!(
        "{} were promoted and then died, {} of all that was allocated. The {} majors that this brought on took {} of \
         the time.",
        bytes(process.promoted_and_died_bytes),
        percent(died),
        majors.collections,
        percent(cost),
    );
    // A healthy server promotes a few percent, and any process needs a few majors to load.
    (died >= 0.15 && majors.collections >= 5 && cost >= NOTABLE_SHARE).then_some((cost, evidence))
}

fn descheduled(process: &ProcessSummary) -> Case {
    let all = process.automatic.plus(&process.forced);
    let (waited, own) = (duration(all.descheduled_ns), duration(all.cpu_ns));
    let (longest, own_longest) = (duration(process.pause_max_ns), duration(all.own_pause_max_ns));
    let evidence = format!(
        "Pauses spent {waited} descheduled, beside {own} of work. The longest was {longest}, and none had more than \
         {own_longest} of work."
    );
    // One unlucky pause is not a pattern.
    let matters = all.descheduled_ns >= (all.cpu_ns / 2).max(50 * target_ns(process));
    matters.then_some((share(all.descheduled_ns, all.cpu_ns), evidence))
}
