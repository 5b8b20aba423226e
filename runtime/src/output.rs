//! Writes one account to its file, and says how that went.

use std::borrow::Cow;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use gpupgo_format::profile::Profile;

use crate::ledger::{Account, State};
use crate::log::{self, Level, error, info};
use crate::naming::{self, Naming};
use crate::store::{self, StoreError};
use crate::{Error, settings};

/// Whether written counts are out of a later reset's reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Final,
    /// The program did not ask for it. Counts that are merged into a file are final all the same.
    Provisional,
}

pub fn write(account: &mut Account, naming: &Naming, write: Write) -> Result<(), Error> {
    let host = naming.expand(account.kind());
    account.state = State::Failed;
    if host.path.as_os_str().is_empty() {
        return Err(error!(
            "cannot write the profile of {}: the file name is empty",
            account.prefix()
        ));
    }
    // LLVM_PROFILE_FILE=/dev/null is the usual way to ask for no profile.
    if host
        .path
        .metadata()
        .is_ok_and(|file| file.file_type().is_char_device())
    {
        account.state = State::Written;
        return Ok(());
    }
    let profile = if host.merges {
        Cow::Borrowed(account.unwritten())
    } else {
        account.whole()
    };
    let path = |infix| naming::with_prefix(&host.path, &(account.prefix() + infix));
    let (usual, spare) = (path(""), path(".rescued"));
    let result =
        match store(&usual, &profile, host.merges) {
            Ok(()) => Ok(()),
            // The directory can be written, so our counts need not be lost.
            Err(
                cause @ (StoreError::OldFile(_) | StoreError::OldWaves(_) | StoreError::Locked(_)),
            ) if store(&spare, &profile, host.merges).is_ok() => Err(error!(
                "cannot update {}, so wrote {}: {cause}",
                usual.display(),
                spare.display()
            )),
            Err(cause) => return Err(error!("cannot write {}: {cause}", usual.display())),
        };
    account.state = State::Written;
    if host.merges || write == Write::Final {
        account.commit();
    }
    result
}

fn store(path: &Path, profile: &Profile, merges: bool) -> Result<(), StoreError> {
    store::write(path, profile, merges, settings::get().timeout)?;
    let verb = if merges { "merged" } else { "wrote" };
    info!(
        "{verb} {} functions to {}",
        profile.functions().len(),
        path.display()
    );
    if log::enabled(Level::Dump) {
        for function in profile.functions() {
            let name = String::from_utf8_lossy(function.name);
            log::print(format_args!(
                "  {name} hash {:#x}: {:?}",
                function.hash, function.counters
            ));
        }
    }
    Ok(())
}
