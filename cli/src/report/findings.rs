//! What a report concludes: each finding in a sentence, with its evidence and what to do.

use serde::Serialize;

use super::summary::ProcessSummary;
use super::trend::{Trends, Verdict};
use crate::slope::Trend;
use crate::text::{bytes, counted, duration, percent, signed_rate};

/// A process may take this long to load, and looks like a leak meanwhile.
const LONGEST_BOOT_NS: u64 = 120_000_000_000;
/// Less of a process's time than this is not worth acting on.
const NOTABLE_SHARE: f64 = 0.02;
/// Fewer forced collections than this are a boot's `Process.warmup` or `GC.compact`.
const LEAST_FORCED: u64 = 3;
/// Each stack takes some microseconds, so fewer than this cannot use up a pause.
const LEAST_STACKS: u64 = 100;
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
        advice: "Switch the heap profile on, and `tally leaks` will name the line and what holds it; see docs/leaks.md.",
        examine: leak,
    },
    Rule {
        kind: "growth_outside",
        conclusion: "keeps growing outside Ruby's heap",
        advice: "Look for a leak in a C library, with a malloc profiler such as heaptrack. Compiled code, threads and \
                 malloc's fragmentation also grow here, but level off.",
        examine: growth_outside,
    },
    Rule {
        kind: "memory_limit",
        conclusion: "presses against its memory limit, and pays for that in CPU time",
        advice: "Raise the container's limit or TALLY_MEMORY_LIMIT, or run fewer workers under it.",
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
        let mut cases: Vec<_> = processes.iter().filter_map(|p| Some((p.pid, (rule.examine)(p)?))).collect();
        cases.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
        let (pid, (_, evidence)) = cases.first()?;
        let others = match cases.len() as u64 - 1 {
            0 => String::new(),
            others => format!(" The same goes for {}.", counted(others, "other process", "other processes")),
        };
        Some(Finding {
            kind: rule.kind,
            pids: cases.iter().map(|&(pid, _)| pid).collect(),
            conclusion: format!("Process {pid} {}.{others}", rule.conclusion),
            evidence: evidence.clone(),
            advice: rule.advice,
        })
    };
    RULES.iter().filter_map(apply).collect()
}

/// What there is to say of the processes in which no growth was found.
pub fn absences(processes: &[ProcessSummary]) -> Vec<String> {
    let sentences = [
        (Verdict::Level, "No leak in", "what is alive does not grow after warm-up"),
        (Verdict::TooFewMajors, "Cannot rule out a leak in", "the heap grew, but too few majors ran to judge it"),
        (Verdict::TooShort, "Cannot rule out a leak in", "the log has too few collections after warm-up"),
    ];
    let say = |(verdict, opening, reason)| {
        let mut some = processes.iter().filter(|process| process.trends.verdict == verdict);
        let whom = match (some.next()?.pid, some.count()) {
            (pid, 0) => format!("process {pid}"),
            (_, others) => format!("{} processes", others + 1),
        };
        Some(format!("{opening} {whom}: {reason}."))
    };
    sentences.into_iter().filter_map(say).collect()
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

fn course(name: &str, trend: Option<Trend>) -> Option<String> {
    let Trend { first_bytes, last_bytes, bytes_per_second, .. } = trend?;
    let [first, last] = [first_bytes, last_bytes].map(|level| bytes(level.max(0) as u64));
    Some(format!("{name} went from {first} to {last} ({})", signed_rate(bytes_per_second)))
}

fn growth_case(trends: &Trends, verdict: Verdict) -> Case {
    if trends.verdict != verdict {
        return None;
    }
    let parts = [("live slots", trends.slots), ("buffers", trends.believed_buffers()), ("RSS", trends.rss)];
    let fastest = parts.iter().filter_map(|(_, trend)| trend.map(|trend| trend.bytes_per_second)).max()?;
    let courses: Vec<_> = parts.into_iter().filter_map(|(name, trend)| course(name, trend)).collect();
    let (from, to) = (duration(trends.from_ns), duration(trends.to_ns));
    let doubt = if trends.to_ns < LONGEST_BOOT_NS { " A process that is still loading looks the same." } else { "" };
    Some((fastest as f64, format!("Between {from} and {to} of uptime, {}.{doubt}", courses.join(", "))))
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
    let (limit, peak) = (bytes(process.memory_limit_bytes), bytes(process.peak_rss_bytes));
    let (time, in_gc) = (percent(limited), percent(process.work.gc_share?));
    let evidence =
        format!("The limit of {limit} pressed for {time} of the time. RSS reached {peak}, and GC took {in_gc}.");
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
