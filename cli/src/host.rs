//! A Ruby, and what it says about itself.
//!
//! A modular Ruby exits at once when `RUBY_GC_LIBRARY` names a library that it cannot load, so it is always asked
//! with that variable under our control.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

pub const LIBRARY_VARIABLE: &str = "RUBY_GC_LIBRARY";

/// The value of `RUBY_GC_LIBRARY` that selects tally.
pub const NAME: &str = "tally";

/// The source of `Tally::Support`, for scripts that must run where the gem is not installed.
pub const SUPPORT: &str = include_str!("../../lib/tally/support.rb");

pub struct Host {
    pub ruby: PathBuf,
    pub version: String,
    /// Where it looks for collectors, if it is modular.
    gc_dir: Option<PathBuf>,
}

impl Host {
    pub fn ask(ruby: &Path) -> Result<Self> {
        let output = evaluate(ruby, None, &[SUPPORT, include_str!("host.rb")].concat())?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let [path, version, gc_dir] = answer.split('\0').collect::<Vec<_>>()[..] else {
            bail!("{} does not answer as Ruby does: {}", ruby.display(), complaint(&output));
        };
        Ok(Self { ruby: path.into(), version: version.into(), gc_dir: (!gc_dir.is_empty()).then(|| gc_dir.into()) })
    }

    /// The file that `RUBY_GC_LIBRARY=tally` loads.
    pub fn library_path(&self) -> Result<PathBuf> {
        let dir = self.gc_dir.as_ref().with_context(|| {
            format!(
                "Ruby {} at {} was built without modular GC, so it ignores {LIBRARY_VARIABLE}. `tally doctor` prints \
                 the command that builds it again",
                self.version,
                self.ruby.display()
            )
        })?;
        Ok(dir.join(format!("librubygc.{NAME}.so")))
    }
}

/// Runs `script` under the named collector, or the built-in one, with none of the application's code loaded.
pub fn evaluate(ruby: &Path, collector: Option<&str>, script: &str) -> Result<Output> {
    let mut command = Command::new(ruby);
    command.args(["--disable=gems,rubyopt", "-e", script]).stdin(Stdio::null());
    // Its collections do not belong in the application's log, so it gets that setting as an argument.
    command.env_remove("TALLY_LOG").arg("--").args(std::env::var_os("TALLY_LOG"));
    select_collector(&mut command, collector);
    command.output().with_context(|| format!("cannot run {}; name a Ruby with --ruby", ruby.display()))
}

pub fn select_collector(command: &mut Command, collector: Option<&str>) {
    match collector {
        Some(name) => command.env(LIBRARY_VARIABLE, name),
        None => command.env_remove(LIBRARY_VARIABLE),
    };
}

/// Why a Ruby failed: the first line that it wrote, and how it ended.
pub fn complaint(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    format!("{} ({})", stderr.lines().next().unwrap_or("it printed no error"), output.status)
}
