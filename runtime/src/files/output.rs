//! Writes one account to its file, and says how that went.

use std::fs;
use std::path::Path;

use gpupgo_format::profile::Profile;
use gpupgo_format::waves;

use super::claims;
use super::naming::{self, Naming};
use super::store::{Draft, StoreError};
use crate::ledger::{Account, Commit};
use crate::os::log::{self, Level, error, info};
use crate::os::{Error, settings};

pub fn write(account: &mut Account, naming: &Naming, commit: Commit) -> Result<(), Error> {
    let host = naming.expand(account.kind());
    account.fail();
    if host.path.as_os_str().is_empty() {
        let prefix = account.prefix();
        return Err(error!(
            "cannot write the profile of {prefix}: the file name is empty"
        ));
    }
    if host.is_discarded() {
        account.commit(commit);
        return Ok(());
    }
    let path = |infix| naming::with_prefix(&host.path, &(account.prefix() + infix));
    let (usual, spare) = (path(""), path(".rescued"));
    let lock = |path| Draft::lock(path, settings::get().timeout);
    let draft = lock(&usual);
    let stored = if !host.merges && claims::may_replace(&usual) {
        replace(draft, &usual, &spare, &account.whole())
    } else {
        add(draft, &usual, account.unwritten())
    };
    let result = match stored {
        Ok(()) => Ok(()),
        Err(StoreError::Io(cause)) => {
            return Err(error!("cannot write {}: {cause}", usual.display()));
        }
        // The directory can be written, so our counts need not be lost.
        Err(cause) => match add(lock(&spare), &spare, account.unwritten()) {
            Ok(()) => Err(error!(
                "cannot update {}, so wrote {}: {cause}",
                usual.display(),
                spare.display()
            )),
            Err(_) => return Err(error!("cannot write {}: {cause}", usual.display())),
        },
    };
    account.commit(commit);
    claims::note_written();
    result
}

fn replace(
    draft: Result<Draft, StoreError>,
    path: &Path,
    spare: &Path,
    profile: &Profile,
) -> Result<(), StoreError> {
    // Nothing of the old file is kept, so its lock is not worth a rescue.
    let draft = match draft {
        Err(StoreError::Locked(_)) => Draft::unshared(path)?,
        other => other?,
    };
    draft.replace(profile)?;
    // An earlier run's would be summed with this one's.
    if fs::remove_file(spare).is_ok() {
        fs::remove_file(waves::path_beside(spare)).ok();
    }
    describe("wrote", path, profile);
    Ok(())
}

fn add(draft: Result<Draft, StoreError>, path: &Path, profile: &Profile) -> Result<(), StoreError> {
    draft?.add(profile)?;
    describe("merged", path, profile);
    Ok(())
}

fn describe(verb: &str, path: &Path, profile: &Profile) {
    let count = profile.functions().len();
    info!("{verb} {count} functions to {}", path.display());
    let is_dumped = log::enabled(Level::Dump);
    for function in profile.functions().take_while(|_| is_dumped) {
        let name = String::from_utf8_lossy(function.name);
        let (hash, counters) = (function.hash, function.counters);
        log::print(format_args!("  {name} hash {hash:#x}: {counters:?}"));
    }
}
