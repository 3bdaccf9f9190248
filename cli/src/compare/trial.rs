//! Runs the user's command once, and measures it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::host::{self, NAME};
use crate::text::printable;

const PROBE: &str = "tally_compare_probe";

/// How much of a failed command's output is shown.
const TAIL_BYTES: u64 = 2048;

pub struct Sample {
    pub wall_ns: u64,
    /// Of the command and the descendants that it waited for.
    pub cpu_ns: u64,
    /// Summed over the command's Ruby processes.
    pub gc_ns: u64,
    /// Of its largest process.
    pub peak_rss: u64,
    /// Ruby processes that started, and did not report their GC time.
    pub silent_processes: u64,
}

pub struct Trials<'a> {
    command: &'a [OsString],
    /// Holds the probe and its results.
    dir: TempDir,
}

impl<'a> Trials<'a> {
    pub fn new(command: &'a [OsString]) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("tally-compare").tempdir()?;
        fs::write(dir.path().join(format!("{PROBE}.rb")), include_str!("probe.rb"))?;
        Ok(Self { command, dir })
    }

    /// Runs under the named collector, or the built-in one.
    pub fn run(&self, collector: Option<&str>) -> Result<Sample> {
        let label = collector.unwrap_or("default");
        let results = self.dir.path().join("results");
        File::create(&results)?;
        let mut output = tempfile::tempfile()?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // RUBYOPT cannot quote a path, so the probe is found through RUBYLIB.
        command.env("RUBYLIB", ahead_of("RUBYLIB", self.dir.path().into(), ":"));
        command.env("RUBYOPT", ahead_of("RUBYOPT", format!("-r{PROBE}").into(), " "));
        host::select_collector(&mut command, collector);

        let start = Instant::now();
        let child = command.spawn().with_context(|| {
            format!("cannot run {} (to read a canary's log, put --samples before it)", self.command[0].display())
        })?;
        let (status, usage) = wait(child)?;
        let wall_ns = start.elapsed().as_nanos().try_into()?;
        if !status.success() {
            show_tail(&mut output)?;
            let hint = if collector.is_some() { "; `tally doctor` checks the installation" } else { "" };
            bail!("the command failed under the {label} collector ({status}){hint}");
        }

        let results = fs::read_to_string(results)?;
        let lines = results.lines().filter_map(|line| line.split_once(' '));
        let (started, processes): (Vec<_>, Vec<_>) = lines.partition(|&(_, what)| what == "started");
        ensure!(
            !processes.is_empty(),
            "no Ruby process reported its GC time; the command must run Ruby, keep RUBYOPT and RUBYLIB, and not be \
             killed"
        );
        // Ruby without modular GC ignores the variable, and a script may set or unset it.
        if let Some((actual, _)) = processes.iter().find(|(actual, _)| *actual != label) {
            bail!("the {label} run used the {actual} collector, so there is nothing to compare; see `{NAME} doctor`");
        }
        let gc_ns = processes.iter().map(|(_, ns)| ns.parse::<u64>()).sum::<Result<_, _>>()?;
        let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
        Ok(Sample {
            wall_ns,
            cpu_ns: ns(usage.ru_utime) + ns(usage.ru_stime),
            gc_ns,
            peak_rss: usage.ru_maxrss as u64 * 1024,
            silent_processes: started.len().saturating_sub(processes.len()) as u64,
        })
    }
}

/// `first`, followed by what the variable already holds.
fn ahead_of(variable: &str, mut first: OsString, separator: &str) -> OsString {
    if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
        first.push(separator);
        first.push(rest);
    }
    first
}

/// Returns the child's status, and what it and the descendants that it waited for have used.
fn wait(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: rusage holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child, which we own.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}

fn show_tail(output: &mut File) -> io::Result<()> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    output.take(TAIL_BYTES).read_to_end(&mut tail)?;
    String::from_utf8_lossy(&tail).lines().for_each(|line| eprintln!("| {}", printable(&line.replace('\t', "  "))));
    Ok(())
}
