//! `tally doctor`: whether a Ruby started from this environment runs tally, and if not, what to do.
//!
//! The settings and the limit are asked of the loaded collector, so they cannot differ from what it does.

mod huge_pages;
mod log;
mod platform;
mod variables;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::host::{self, Host, LIBRARY_VARIABLE, NAME};
use crate::library::Library;
use crate::text::{bytes, counted, duration, printable};
use variables::Stranger;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The checks that the gem also makes on a Ruby for which it has built no command.
const GEMFILE: &str = include_str!("../../../lib/tally/doctor/gemfile.rb");
const REBUILD: &str = include_str!("../../../lib/tally/doctor/rebuild.rb");

struct Findings<'a, W> {
    out: &'a mut W,
    problems: u64,
}

impl<W: Write> Findings<'_, W> {
    fn line(&mut self, label: &str, text: &str) -> io::Result<()> {
        writeln!(self.out, "{label:9}{}", printable(text))
    }

    fn good(&mut self, text: &str) -> io::Result<()> {
        self.line("ok", text)
    }

    fn note(&mut self, text: &str) -> io::Result<()> {
        self.line("note", text)
    }

    fn problem(&mut self, text: &str, remedy: &str) -> io::Result<()> {
        self.problems += 1;
        self.line("PROBLEM", text)?;
        self.line("", remedy)
    }

    /// Adds the findings that the Ruby expression `call` returns, once `sources` have been loaded.
    fn add_from_ruby(&mut self, host: &Host, sources: &[&str], call: &str) -> Result<()> {
        let script = format!(r#"{}print {call}.flatten.map(&:b).join("\0")"#, sources.concat());
        let output = host::evaluate(&host.ruby, None, &script)?;
        ensure!(output.status.success(), "{} failed: {}", host.ruby.display(), host::complaint(&output));
        let answer = String::from_utf8_lossy(&output.stdout);
        for finding in answer.split('\0').collect::<Vec<_>>().chunks_exact(2) {
            self.problems += u64::from(finding[0] == "PROBLEM");
            self.line(finding[0], finding[1])?;
        }
        Ok(())
    }
}

/// Returns whether tally loads, with no problem found.
pub fn run(host: &Host, out: &mut impl Write) -> Result<bool> {
    let mut findings = Findings { out, problems: 0 };
    let mut loads = false;
    match host.library_path() {
        Err(_) => findings.add_from_ruby(host, &[host::SUPPORT, REBUILD], "Tally::Doctor::Rebuild.new.findings")?,
        Ok(path) => {
            findings.good(&format!("Ruby {} at {} has modular GC.", host.version, host.ruby.display()))?;
            findings.add_from_ruby(host, &[host::SUPPORT, REBUILD], "Tally::Doctor::Rebuild.new.warnings")?;
            let loadable = examine_library(host, &path, &mut findings)? && try_loading(host, &mut findings)?;
            loads = examine_variable(&mut findings)? && loadable;
        }
    }
    findings.add_from_ruby(host, &[GEMFILE], &format!("Tally::Doctor::Gemfile.findings({VERSION:?})"))?;
    let verdict = if loads { "runs" } else { "does not run" };
    let problems = counted(findings.problems, "problem", "problems");
    writeln!(findings.out, "\nRuby {verdict} tally {VERSION} when started from this environment. {problems}.")?;
    Ok(loads && findings.problems == 0)
}

/// Returns whether the library is worth trying.
fn examine_library(host: &Host, path: &Path, findings: &mut Findings<impl Write>) -> Result<bool> {
    const INSTALL: &str = "Run `tally install`, then restart your processes.";
    const PRISTINE: &str = "Build it for this Ruby with `gem pristine tally-gc` or `bundle pristine tally-gc`, then \
                            run `tally install`. From a checkout, run `make install`.";
    let installed = match Library::read(path) {
        Ok(library) => library,
        Err(error) => {
            let text = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(io::ErrorKind::NotFound) => {
                    format!("The library is not installed: there is no {}.", path.display())
                }
                _ => format!("The library is unusable: {error:#}."),
            };
            findings.problem(&text, INSTALL)?;
            return Ok(false);
        }
    };
    let shipped = Library::read(&Library::shipped_path(host)?).ok().filter(|shipped| shipped.suits(host));
    let stale = |why: &str| format!("The library is stale: {} is {installed}, {why}.", path.display());
    if !installed.suits(host) {
        let remedy = if shipped.is_some() { INSTALL } else { PRISTINE };
        findings.problem(&stale(&format!("but this is Ruby {}", host.version)), remedy)?;
    } else if installed.version != VERSION {
        findings.problem(&stale(&format!("but this command is tally {VERSION}")), INSTALL)?;
    } else if shipped.is_some_and(|shipped| shipped.contents != installed.contents) {
        findings.problem(&stale("but not the build that came with this command"), INSTALL)?;
    } else {
        findings.good(&format!("{} is tally {VERSION}, and suits this Ruby.", path.display()))?;
    }
    Ok(installed.suits(host) && installed.version == VERSION)
}

/// Starts Ruby under tally, and returns whether that worked.
fn try_loading(host: &Host, findings: &mut Findings<impl Write>) -> Result<bool> {
    let output = host::evaluate(&host.ruby, Some(NAME), include_str!("questions.rb"))?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let answer: Vec<_> = answer.split('\0').collect();
    let (true, &[NAME, pause_target_ns, limit, limit_bytes, rss, scanning, safe, known, log]) =
        (output.status.success(), &answer[..])
    else {
        let why = match output.status.success() {
            true => format!("it runs the collector `{}`", answer[0]),
            false => host::complaint(&output),
        };
        let remedy = "Build the library on this system, for this Ruby, and run `tally install`.";
        findings.problem(&format!("Ruby does not load the library: {why}."), remedy)?;
        return Ok(false);
    };
    findings.good(&format!("Ruby loads the library. The pause target is {}.", duration(pause_target_ns.parse()?)))?;
    findings.good(&match (limit, limit_bytes.parse()?) {
        ("off", _) => "No memory limit applies: TALLY_MEMORY_LIMIT is off.".into(),
        (_, 0) => format!(
            "No memory limit applies: it would be {limit} of the cgroup's, which shows none. To have one, set \
             TALLY_MEMORY_LIMIT to a size."
        ),
        (_, size) if limit.ends_with('%') => {
            format!("The memory limit is {} for the whole cgroup, {limit} of the cgroup's own.", bytes(size))
        }
        (_, size) => format!("The memory limit is {} of RSS for each process.", bytes(size)),
    })?;
    if limit.ends_with('%') {
        platform::caveat(limit_bytes != "0").iter().try_for_each(|caveat| findings.note(caveat))?;
    }
    examine_limit(limit, limit_bytes.parse()?, rss.parse()?, findings)?;
    match huge_pages::caveat(&platform::root()) {
        None => findings.good("Huge pages are in effect for a large heap.")?,
        Some(caveat) => findings.note(&format!("{caveat}. tally works without them."))?,
    }
    examine_scanning(host, scanning, safe.parse()?, findings)?;
    examine_names(&known.split(' ').collect::<Vec<_>>(), findings)?;
    examine_log(log, findings)?;
    for warning in String::from_utf8_lossy(&output.stderr).lines().filter_map(|line| line.strip_prefix("tally: ")) {
        findings.problem(&format!("tally warns: {warning}"), "Correct that, as docs/settings.md describes.")?;
    }
    Ok(true)
}

/// `rss` is that of a Ruby that has loaded nothing.
fn examine_limit(setting: &str, limit: u64, rss: u64, findings: &mut Findings<impl Write>) -> io::Result<()> {
    if limit == 0 || limit >= rss {
        return Ok(());
    }
    let remedy = match setting.ends_with('%') {
        true => "Raise TALLY_MEMORY_LIMIT, or the container's limit.",
        false => "A size with no unit is in bytes. Give TALLY_MEMORY_LIMIT a larger one, such as 512M.",
    };
    let text = format!("No process can keep to a limit of {}: Ruby takes {} to start.", bytes(limit), bytes(rss));
    findings.problem(&text, remedy)
}

fn examine_scanning(host: &Host, scanning: &str, safe: bool, findings: &mut Findings<impl Write>) -> io::Result<()> {
    match scanning {
        "all" => findings.good("tally knows how this Ruby lays out its objects, and reads them at full speed."),
        "partial" => findings.note(&format!(
            "tally was not verified on Ruby {}, so it scans idle fibers and large weak maps as the default collector does.",
            host.version
        )),
        _ if safe => findings.note("TALLY_SAFE is on, so scanning is slow and majors are not sliced."),
        _ => findings.problem(
            "tally has fallen back to slow scanning: this Ruby's objects are not laid out as the library expects.",
            "Build the library against this very Ruby, and run `tally install`. If that does not help, report it.",
        ),
    }
}

fn examine_names(known: &[&str], findings: &mut Findings<impl Write>) -> io::Result<()> {
    let mut names: Vec<_> = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
    names.sort();
    names.iter().try_for_each(|name| match variables::examine(name, known) {
        Some(Stranger::Misspelt(setting)) => findings
            .problem(&format!("{name:?} is not a setting, so tally ignores it."), &format!("Did you mean {setting}?")),
        Some(Stranger::Unknown) => findings.note(&format!("{name:?} is not one of tally's settings.")),
        None => Ok(()),
    })
}

fn examine_log(setting: &str, findings: &mut Findings<impl Write>) -> io::Result<()> {
    if setting.is_empty() {
        return Ok(());
    }
    match log::try_writing(setting) {
        Ok(()) => findings.good(&format!("The ledger can be written to {setting}.")),
        Err(error) => findings.problem(
            &format!("The ledger cannot be written to {setting}: {error}."),
            "Point TALLY_LOG at a file in a directory that exists, and that this user may write to; or at stderr.",
        ),
    }
}

/// Returns whether the environment selects tally.
fn examine_variable(findings: &mut Findings<impl Write>) -> io::Result<bool> {
    let value = std::env::var_os(LIBRARY_VARIABLE).map(|value| value.to_string_lossy().into_owned());
    let what = match value.as_deref() {
        Some(NAME) => return findings.good(&format!("{LIBRARY_VARIABLE} is {NAME}.")).map(|()| true),
        None => "is not set, so Ruby uses its built-in collector".into(),
        Some("") => "is set but empty, which stops Ruby from starting".into(),
        Some(other) => format!("is {other:?}, not {NAME:?}"),
    };
    let remedy = format!("Set {LIBRARY_VARIABLE}={NAME} before Ruby starts. For the built-in collector, unset it.");
    findings.problem(&format!("{LIBRARY_VARIABLE} {what}."), &remedy).map(|()| false)
}
