//! Replaces a profile on disk, whole or not at all, while other processes may do the same.
//!
//! The new contents go to a draft beside the file, `.<name>.tmp`, which is then renamed. The draft
//! is also the lock: whoever holds the file at that path may write. So the lock outlasts every
//! rename of the profile, leaves nothing behind, and a killed writer's draft is simply reused.
//! The same lock covers the wave data beside the profile.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gpupgo_format::profile::Profile;
use gpupgo_format::{profraw, waves};

use crate::log::error;
use crate::sys;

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

/// Writes `profile` to `path`, in place of what is there or, if it `merges`, added to it.
pub fn write(
    path: &Path,
    profile: &Profile,
    merges: bool,
    limit: Duration,
) -> Result<(), StoreError> {
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir)?;
    }
    let draft = Draft::lock(path, merges, limit)?;
    let old = if merges { read(path)? } else { None };
    let sum = match old {
        Some(mut sum) => {
            sum.merge(profile)?;
            Cow::Owned(sum)
        }
        None => Cow::Borrowed(profile),
    };
    // Both files are complete before either is replaced. The profile's rename gives up the lock.
    draft.fill(&profraw::write(&sum))?;
    let beside = waves::path_beside(path);
    if sum.waves.is_empty() {
        // An earlier run's would pass for this one's.
        fs::remove_file(beside).ok();
    } else {
        let draft = Draft::unshared(&beside)?;
        draft.fill(&waves::write(&sum.waves))?;
        draft.publish(&beside)?;
    }
    Ok(draft.publish(path)?)
}

fn read(path: &Path) -> Result<Option<Profile>, StoreError> {
    let Some(bytes) = contents(path)? else {
        return Ok(None);
    };
    let mut profile = profraw::read(&bytes)?;
    if let Some(bytes) = contents(&waves::path_beside(path))? {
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

struct Draft {
    file: File,
    path: PathBuf,
    published: bool,
}

impl Draft {
    fn lock(profile: &Path, merges: bool, limit: Duration) -> Result<Self, StoreError> {
        let path = draft_path(profile, "");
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
                        return Ok(Self {
                            file,
                            path,
                            published: false,
                        });
                    }
                    Err(TryLockError::Error(cause)) => {
                        if merges {
                            error!(
                                "cannot lock {}, so processes that end together may lose counts: {cause}",
                                profile.display()
                            );
                        }
                        fs::remove_file(&path).ok();
                        return Ok(Self::unshared(profile)?);
                    }
                    Err(TryLockError::WouldBlock) if start.elapsed() >= limit => {
                        return Err(StoreError::Locked(limit));
                    }
                    Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL),
                }
            }
        }
    }

    /// For a file system that has no locks, or a file that another lock covers.
    fn unshared(profile: &Path) -> io::Result<Self> {
        let host = String::from_utf8_lossy(&sys::host_name()).into_owned();
        let path = draft_path(profile, &format!(".{host}-{}", std::process::id()));
        Ok(Self {
            file: open(&path)?,
            path,
            published: false,
        })
    }

    fn fill(&self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > sys::file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        self.file.set_len(0)?;
        (&self.file).write_all(bytes)?;
        // A network file system may report a full disk only now.
        self.file.sync_data()
    }

    fn publish(mut self, profile: &Path) -> io::Result<()> {
        fs::rename(&self.path, profile)?;
        self.published = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.published {
            fs::remove_file(&self.path).ok();
        }
    }
}

fn draft_path(profile: &Path, owner: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(profile.file_name().unwrap_or_default());
    name.push(format!("{owner}.tmp"));
    profile.with_file_name(name)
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
