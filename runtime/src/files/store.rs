//! Replaces a profile on disk, whole or not at all, while other processes may do the same.
//!
//! The new contents go to a draft beside the file, `.<name>.tmp`, which is then renamed. The draft
//! is also the lock: whoever holds the file at that path may write. So the lock outlasts every
//! rename of the profile, leaves nothing behind, and a killed writer's draft is simply reused.
//!
//! The wave data beside the profile is replaced first, under the same lock. Its old contents are
//! kept until the draft has gone, and [stand for it](waves::Sidecars) if the writer is killed.

#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gpupgo_format::profile::Profile;
use gpupgo_format::profraw;
use gpupgo_format::waves::{self, Sidecars, Waves};

use crate::os::log::error;
use crate::os::sys;

const LOCK_POLL: Duration = Duration::from_millis(2);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// What is there is not a profile that ours can be added to.
    #[error(transparent)]
    OldFile(#[from] gpupgo_format::Error),
    #[error("the wave data beside it: {0}")]
    OldWaves(gpupgo_format::Error),
    #[error("another process has held its lock for {0:?} (GPUPGO_TIMEOUT)")]
    Locked(Duration),
}

/// The right to write one file.
pub struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
    /// Why the file system has given no lock.
    unlocked: Option<io::Error>,
    published: bool,
}

impl Draft {
    pub fn lock(target: &Path, limit: Duration) -> Result<Self, StoreError> {
        if let Some(dir) = target.parent() {
            fs::create_dir_all(dir)?;
        }
        let path = Sidecars::of(target).draft;
        loop {
            let file = open(&path)?;
            // The limit is on each holder, so a long queue that moves is no failure.
            let start = Instant::now();
            loop {
                let locked = file.try_lock();
                if !is_at(&file, &path)? {
                    break;
                }
                match locked {
                    Ok(()) => {
                        undo_waves(target)?;
                        return Ok(Self::new(file, path, target));
                    }
                    Err(TryLockError::Error(cause)) => {
                        fs::remove_file(&path).ok();
                        let mut draft = Self::unshared(target)?;
                        draft.unlocked = Some(cause);
                        return Ok(draft);
                    }
                    Err(TryLockError::WouldBlock) if start.elapsed() >= limit => {
                        return Err(StoreError::Locked(limit));
                    }
                    Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL),
                }
            }
        }
    }

    /// For a file that needs no lock, cannot have one, or is covered by another's.
    pub fn unshared(target: &Path) -> io::Result<Self> {
        let owner = format!("{}-{}.tmp", sys::host_name(), std::process::id());
        let path = Sidecars::of(target).draft.with_extension(owner);
        Ok(Self::new(open(&path)?, path, target))
    }

    fn new(file: File, path: PathBuf, target: &Path) -> Self {
        Self {
            file,
            path,
            target: target.to_owned(),
            unlocked: None,
            published: false,
        }
    }

    pub fn add(self, profile: &Profile) -> Result<(), StoreError> {
        if let Some(cause) = &self.unlocked {
            let path = self.target.display();
            error!("cannot lock {path}, so processes that end together may lose counts: {cause}");
        }
        match read(&self.target)? {
            Some(mut sum) => {
                sum.merge(profile)?;
                self.replace(&sum)
            }
            None => self.replace(profile),
        }
    }

    pub fn replace(self, profile: &Profile) -> Result<(), StoreError> {
        let undo = self.prepare(profile)?;
        // The rename gives up the lock.
        self.publish()?;
        undo.map(fs::remove_file);
        Ok(())
    }

    /// Does all but the profile's rename, and says where the old wave data is kept.
    fn prepare(&self, profile: &Profile) -> io::Result<Option<PathBuf>> {
        self.fill(&profraw::write(profile))?;
        let beside = waves::path_beside(&self.target);
        if profile.waves.is_empty() && !beside.exists() {
            return Ok(None);
        }
        let undo = Sidecars::of(&self.target).old_waves;
        match fs::rename(&beside, &undo) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => put(&undo, &Waves::default())?,
            other => other?,
        }
        if !profile.waves.is_empty() {
            put(&beside, &profile.waves)?;
        }
        Ok(Some(undo))
    }

    fn fill(&self, bytes: &[u8]) -> io::Result<()> {
        sys::check_file_size(bytes.len() as u64)?;
        self.file.set_len(0)?;
        (&self.file).write_all(bytes)?;
        // A network file system may report a full disk only now.
        self.file.sync_data()
    }

    fn publish(mut self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)?;
        self.published = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.published {
            let is_lock = self.path == Sidecars::of(&self.target).draft;
            if !is_lock || undo_waves(&self.target).is_ok() {
                fs::remove_file(&self.path).ok();
            }
        }
    }
}

fn put(path: &Path, waves: &Waves) -> io::Result<()> {
    let draft = Draft::unshared(path)?;
    draft.fill(&waves::write(waves))?;
    draft.publish()
}

/// Puts back the wave data of a write that did not finish, or clears up after one that did.
fn undo_waves(profile: &Path) -> io::Result<()> {
    let sidecars = Sidecars::of(profile);
    if sidecars.write_is_unfinished() {
        return fs::rename(sidecars.old_waves, waves::path_beside(profile));
    }
    fs::remove_file(sidecars.old_waves).ok();
    Ok(())
}

fn read(path: &Path) -> Result<Option<Profile>, StoreError> {
    let Some(bytes) = contents(path)? else {
        return Ok(None);
    };
    let mut profile = profraw::read(&bytes)?;
    if let Some(bytes) = contents(&waves::path_to_read(path))? {
        profile.waves = waves::read(&bytes).map_err(StoreError::OldWaves)?;
    }
    Ok(Some(profile))
}

fn contents(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes).filter(|bytes| !bytes.is_empty())),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause),
    }
}

fn open(path: &Path) -> io::Result<File> {
    // The name is predictable, and the directory may be shared.
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path)
}

/// Whether `file` has not been renamed or removed since it was opened.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    match fs::symlink_metadata(path) {
        Ok(there) => Ok(identity(there) == identity(file.metadata()?)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(cause),
    }
}
