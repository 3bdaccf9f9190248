//! `tally doctor`: whether a Ruby started from this environment runs tally, and if not, what to do.
//!
//! The settings and the limit are asked of the loaded collector, so they cannot differ from what it does.

mod log;
mod variables;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use crate::host::{self, Host, LIBRARY_VARIABLE, NAME};
use crate::library::Library;
use crate::text::{bytes, counted, duration, printable};
use variables::Stranger;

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
}

/// Returns whether tally loads, with no problem found.
pub fn run(host: &Host, out: &mut impl Write) -> Result<bool> {
    let mut findings = Findings { out, problems: 0 };
    let mut loads = false;
    match host.library_path() {
        Err(error) => findings.problem("This Ruby cannot load tally.", &format!("{error}."))?,
        Ok(path) => {
            findings.good(&format!("Ruby {} at {} has modular GC.", host.version, host.ruby.display()))?;
            let loadable = examine_library(host, &path, &mut findings)? && try_loading(host, &mut findings)?;
            loads = examine_variable(&mut findings)? && loadable;
        }
    }
    let verdict = if loads { "runs" } else { "does not run" };
    let problems = counted(findings.problems, "problem", "problems");
    writeln!(findings.out, "\nRuby {verdict} tally when started from this environment. {problems}.")?;
    Ok(loads && findings.problems == 0)
}

/// Returns whether the library is worth trying.
fn examine_library(host: &Host, path: &Path, findings: &mut Findings<impl Write>) -> Result<bool> {
    const INSTALL: &str = "Run `tally install`, then restart your processes.";
    const REBUILD: &str = "Build it for this Ruby with `gem pristine tally-gc` or `bundle pristine tally-gc`, then run \
                           `tally install`. From a checkout, run `make install`.";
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
    let ours = env!("CARGO_PKG_VERSION");
    if !installed.suits(host) {
        let remedy = if shipped.is_some() { INSTALL } else { REBUILD };
        findings.problem(&stale(&format!("but this is Ruby {}", host.version)), remedy)?;
    } else if installed.version != ours {
        findings.problem(&stale(&format!("but this command is tally {ours}")), INSTALL)?;
    } else if shipped.is_some_and(|shipped| shipped.contents != installed.contents) {
        findings.problem(&stale("but not the build that came with this command"), INSTALL)?;
    } else {
        findings.good(&format!("{} is {installed}.", path.display()))?;
    }
    Ok(installed.suits(host))
}

/// Starts Ruby under tally, and returns whether that worked.
fn try_loading(host: &Host, findings: &mut Findings<impl Write>) -> Result<bool> {
    let output = host::evaluate(&host.ruby, Some(NAME), include_str!("questions.rb"))?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let answer: Vec<_> = answer.split('\0').collect();
    let (true, &[NAME, pause_target_ns, limit, limit_bytes, ref more @ ..]) = (output.status.success(), &answer[..])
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
            "No memory limit applies: it would be {limit} of the cgroup's, which has none. To have one, set \
             TALLY_MEMORY_LIMIT to a size."
        ),
        (_, size) if limit.ends_with('%') => {
            format!("The memory limit is {} for the whole cgroup, {limit} of the cgroup's own.", bytes(size))
        }
        (_, size) => format!("The memory limit is {} of RSS for each process.", bytes(size)),
    })?;
    if let &[rss, scanning, safe, known, log] = more {
        examine_limit(limit, limit_bytes.parse()?, rss.parse()?, findings)?;
        examine_scanning(host, scanning, safe.parse()?, findings)?;
        examine_names(&known.split(' ').collect::<Vec<_>>(), findings)?;
        examine_log(log, findings)?;
    }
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
        "all" => findings.good("tally scans objects inline."),
        "partial" => findings.note(&format!(
            "tally was not verified on Ruby {}, so it leaves internal objects, idle fibers and weak maps to Ruby.",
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
