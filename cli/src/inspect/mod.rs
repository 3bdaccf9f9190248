//! `tally inspect`: what a running process's memory is for, and what makes it grow.

mod target;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::breakdown::Breakdown;
use crate::leaks::{self, Leaks};
use crate::ledger::record::{Record, spelling};
use crate::process::Name;
use crate::profile;
use crate::text::{self, bytes, counted, duration, printable};
use target::Target;

const PROFILES: u32 = 8;
/// The process stops sampling if it is not asked for a minute.
const RENEWAL: Duration = Duration::from_secs(20);
const CLASSES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// A process that runs tally
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: i32,
    /// Also count the live objects by class, which stops the process for as long as two whole majors
    #[arg(long)]
    census: bool,
    /// Switch the heap profile on for this long, such as 5m, and then name what grew and what holds it
    #[arg(long, value_name = "TIME", value_parser = profile_time)]
    profile: Option<Duration>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

fn profile_time(text: &str) -> Result<Duration, &'static str> {
    let time = text.trim().parse::<SignedDuration>().ok().filter(|time| (1..=86_400).contains(&time.as_secs()));
    time.map(SignedDuration::unsigned_abs).ok_or("expected a time with its unit, from 1s to 24h, such as 90s or 5m")
}

#[derive(Deserialize, Serialize)]
struct Status {
    version: String,
    host: String,
    uptime_ns: u64,
    memory: Option<Breakdown>,
    memory_limit: u64,
    nursery: u64,
    pauses: Pauses,
    recent: Vec<Record>,
}

#[derive(Deserialize, Serialize)]
struct Pauses {
    count: u64,
    total_ns: u64,
    max_ns: u64,
}

#[derive(Deserialize, Serialize)]
struct Class {
    class: String,
    count: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct Inspection {
    pid: i32,
    #[serde(flatten)]
    status: Status,
    census: Option<Vec<Class>>,
    leaks: Option<Leaks>,
}

/// Returns false if the profile found growth.
pub fn run(options: &Options, out: &mut impl Write) -> Result<bool> {
    let (pid, target) = (options.pid, Target::find(options.pid)?);
    let status: Status = target.ask_for("status")?;
    let census: Option<Vec<Class>> = options.census.then(|| target.ask_for("census")).transpose()?;
    if !options.json {
        status.print(pid, out)?;
        census.iter().try_for_each(|classes| print_census(classes, out))?;
    }
    let leaks = options.profile.map(|time| watch(&target, time)).transpose()?;
    let is_level = leaks.as_ref().is_none_or(Leaks::is_level);
    if options.json {
        text::json(out, &Inspection { pid, status, census, leaks })?;
    } else if let Some(leaks) = leaks {
        writeln!(out)?;
        leaks.print(out)?;
    }
    Ok(is_level)
}

fn watch(target: &Target, time: Duration) -> Result<Leaks> {
    // The answer says whether profiling was switched on only for this command.
    let (start, is_lent) = (Instant::now(), target.ask_for("sample")?);
    eprintln!("Profiling for {}...", duration(time.as_nanos() as u64));
    let take = |number: u32| {
        while let Some(left) = (time * number / PROFILES).checked_sub(start.elapsed()) {
            std::thread::sleep(left.min(RENEWAL));
            target.ask("sample")?;
        }
        profile::parse(&target.ask("profile")?[..])
    };
    let leaks = leaks::compare((1..=PROFILES).map(take));
    // The process stops by itself if this fails.
    _ = target.ask("stop");
    Ok(Leaks { sees_only_new_objects: is_lent, ..leaks? })
}

impl Status {
    fn print(&self, pid: i32, out: &mut impl Write) -> io::Result<()> {
        let (name, version) = (Name::new(pid as u64, Some(&self.host)), printable(&self.version));
        writeln!(out, "Process {name} has run tally {version} for {}.\n", duration(self.uptime_ns))?;
        match &self.memory {
            Some(memory) => text::table(out, &memory.rows())?,
            None => writeln!(out, "It cannot read /proc, and so cannot measure its memory.")?,
        }
        let limit = if self.memory_limit == 0 { "none".into() } else { bytes(self.memory_limit) };
        writeln!(out, "\nMemory limit: {limit}. Nursery: {}.", bytes(self.nursery))?;
        if let Some(promise) = self.recent.iter().rev().find_map(|record| record.promise) {
            let [budget, live, footprint] = [promise.budget, promise.live, promise.footprint].map(bytes);
            writeln!(out, "Budget: {budget}, beside {live} that is live. Footprint: {footprint}.")?;
        }
        let Pauses { count, total_ns, max_ns } = self.pauses;
        let (pauses, total, longest) = (counted(count, "pause", "pauses"), duration(total_ns), duration(max_ns));
        writeln!(out, "Since boot: {pauses}, {total} in all, the longest {longest}.\n")?;
        let row = |record: &Record| {
            vec![
                format!("{} {}", spelling(record.kind), record.sequence),
                duration(self.uptime_ns.saturating_sub(record.end_uptime_ns)),
                record.pauses.to_string(),
                duration(record.pause_max_ns),
                bytes(record.mark_end.live.unwrap_or(0)),
            ]
        };
        let headings = ["collection", "ago", "pauses", "longest", "slots kept"].map(String::from).to_vec();
        text::table(out, &std::iter::once(headings).chain(self.recent.iter().map(row)).collect::<Vec<_>>())
    }
}

fn print_census(classes: &[Class], out: &mut impl Write) -> io::Result<()> {
    let row = |it: &Class| vec![printable(&it.class), it.count.to_string(), bytes(it.bytes)];
    let headings = ["class", "objects", "size"].map(String::from).to_vec();
    writeln!(out)?;
    text::table(out, &std::iter::once(headings).chain(classes.iter().take(CLASSES_SHOWN).map(row)).collect::<Vec<_>>())
}
