//! `tally install` and `tally uninstall`.
//!
//! Running processes have the library mapped, and writing into it would crash them. So the file is only ever
//! replaced by a rename or unlinked, and they keep the one that they opened.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::host::{Host, LIBRARY_VARIABLE, NAME};
use crate::library::Library;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Destination {
    /// Work under this directory instead of /, for an image or a package
    #[arg(long, value_name = "DIR")]
    destdir: Option<PathBuf>,
}

impl Destination {
    fn path(&self, host: &Host) -> Result<PathBuf> {
        let path = host.library_path()?;
        Ok(match &self.destdir {
            Some(root) => root.join(path.strip_prefix("/")?),
            None => path,
        })
    }
}

pub fn install(host: &Host, source: Option<PathBuf>, destination: &Destination, out: &mut impl Write) -> Result<()> {
    let path = destination.path(host)?;
    let library = match source {
        Some(source) => Library::read(&source)?,
        None => Library::read(&Library::shipped_path(host)?)
            .context("no library came with this command, so name one with --library")?,
    };
    ensure!(
        library.suits(host),
        "the library is {library}, but {} is Ruby {}; build it again with that Ruby",
        host.ruby.display(),
        host.version
    );
    replace(&path, &library.contents).map_err(|error| unwritable(&path, error))?;
    writeln!(out, "{}", printable(&format!("Installed {library} as {}", path.display())))?;
    writeln!(out, "Ruby loads it when started with {LIBRARY_VARIABLE}={NAME}. `tally doctor` checks that.")?;
    Ok(())
}

pub fn uninstall(host: &Host, destination: &Destination, out: &mut impl Write) -> Result<()> {
    let path = destination.path(host)?;
    let name = printable(&path.to_string_lossy());
    match fs::remove_file(&path) {
        Ok(()) => writeln!(out, "Removed {name}")?,
        Err(error) if error.kind() == ErrorKind::NotFound => writeln!(out, "Nothing to remove at {name}")?,
        Err(error) => return Err(unwritable(&path, error)),
    }
    writeln!(out, "Unset {LIBRARY_VARIABLE} wherever it is set: Ruby cannot start while it names a missing library.")?;
    Ok(())
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let dir = path.parent().expect("a library's path has a directory");
    // The server seldom runs as the user who installs, so the umask must not hide the library from it.
    let public = Permissions::from_mode(0o755);
    let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).collect();
    fs::create_dir_all(dir)?;
    missing.into_iter().try_for_each(|dir| fs::set_permissions(dir, public.clone()))?;
    let mut file = tempfile::Builder::new().prefix(".tally").tempfile_in(dir)?;
    file.write_all(contents)?;
    file.as_file().set_permissions(public)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn unwritable(path: &Path, error: io::Error) -> anyhow::Error {
    let hint =
        if error.kind() == ErrorKind::PermissionDenied { " (run this as the owner of that directory)" } else { "" };
    anyhow::Error::new(error).context(format!("cannot change {}{hint}", path.display()))
}
