//! A build of the collector, known by the stamp inside it, so that it never has to be loaded.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;

use crate::host::Host;

const STAMP: &str = "tally-build: version=";

pub struct Library {
    pub contents: Vec<u8>,
    pub version: String,
    /// The version of the Ruby that it was built for.
    pub ruby: String,
}

impl Library {
    pub fn read(path: &Path) -> Result<Self> {
        let contents = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (version, ruby) = memmem::find_iter(&contents, STAMP)
            .find_map(|start| {
                let rest = &contents[start + STAMP.len()..];
                let (version, ruby) = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?.split_once(" ruby=")?;
                Some((version.to_string(), ruby.to_string()))
            })
            .with_context(|| format!("{} is not a build of tally for Ruby", path.display()))?;
        Ok(Self { contents, version, ruby })
    }

    /// The library that came with this program. Cargo and the source gem put it alongside, and a platform gem has a
    /// directory there for each series.
    pub fn shipped_path(host: &Host) -> Result<PathBuf> {
        let (program, name) = (std::env::current_exe()?, "libtally.so");
        let directory = program.with_file_name(series(&host.version));
        Ok(if directory.is_dir() { directory.join(name) } else { program.with_file_name(name) })
    }

    /// Whether it was built for the host's series, such as 3.4. A Ruby of another series exits when it loads it.
    pub fn suits(&self, host: &Host) -> bool {
        series(&self.ruby) == series(&host.version)
    }
}

fn series(version: &str) -> &str {
    version.rsplit_once('.').map_or(version, |(series, _)| series)
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "tally {} for Ruby {}", self.version, self.ruby)
    }
}
