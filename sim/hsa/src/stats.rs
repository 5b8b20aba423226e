//! The JSON file of totals for each kernel, which many processes may share.
//!
//! Each launch is added before it completes, so an abrupt end loses nothing. That is cheap because
//! the numbers have a fixed width: only a kernel's first launch rewrites the whole file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use gpupgo_isa::Stats;
use serde_json::Value;

use crate::lock::Mutex;
use crate::pages::PAGE;

#[derive(Debug, thiserror::Error)]
#[error("cannot update {}: {cause}", path.display())]
pub struct StatsError {
    path: PathBuf,
    cause: io::Error,
}

pub struct StatsFile {
    path: PathBuf,
    /// Where each kernel's entry began when the file was last laid out. Others may have moved it.
    offsets: Mutex<BTreeMap<String, u64>>,
}

impl StatsFile {
    /// Creates the file if need be, and keeps what it holds.
    pub fn open(path: &Path) -> Result<Self, StatsError> {
        let open = || {
            drop(lock(path)?);
            // The program may change directory, and a rename must not replace a symbolic link.
            let stats = Self {
                path: path.canonicalize()?,
                offsets: Mutex::default(),
            };
            let file = lock(&stats.path)?;
            stats.replace(&read_all(&file)?)?;
            Ok(stats)
        };
        open().map_err(|cause| StatsError {
            path: path.to_owned(),
            cause,
        })
    }

    pub fn add(&self, kernel: &str, launch: Stats) -> Result<(), StatsError> {
        let add = || {
            let file = lock(&self.path)?;
            if let Some((offset, mut total)) = self.read_entry(&file, kernel) {
                total += launch;
                return file.write_all_at(numbers(total).as_bytes(), offset);
            }
            let mut totals = read_all(&file)?;
            *totals.entry(kernel.to_owned()).or_default() += launch;
            self.replace(&totals)
        };
        add().map_err(|cause| StatsError {
            path: self.path.clone(),
            cause,
        })
    }

    /// The place and values of a kernel's numbers, if its entry is where it was.
    fn read_entry(&self, file: &File, kernel: &str) -> Option<(u64, Stats)> {
        let offset = *self.offsets.lock().get(kernel)?;
        let key = key(kernel);
        let mut entry = vec![0; key.len() + numbers(Stats::default()).len()];
        file.read_exact_at(&mut entry, offset).ok()?;
        let total =
            parse_numbers(&serde_json::from_slice(entry.strip_prefix(key.as_bytes())?).ok()?)?;
        Some((offset + key.len() as u64, total))
    }

    /// Call this only while holding the file's lock.
    fn replace(&self, totals: &BTreeMap<String, Stats>) -> io::Result<()> {
        let mut text = String::from("{\"kernels\": {");
        let mut offsets = BTreeMap::new();
        for (kernel, &total) in totals {
            text += if offsets.is_empty() { "\n" } else { ",\n" };
            let (key, numbers) = (key(kernel), numbers(total));
            // SIGKILL can cut a write short, but only between pages.
            let room = PAGE as usize - (text.len() + key.len()) % PAGE as usize;
            if room < numbers.len() {
                text += &" ".repeat(room);
            }
            offsets.insert(kernel.clone(), text.len() as u64);
            text += &(key + &numbers);
        }
        text += "\n}}\n";
        let draft = self.path.with_added_extension("gpupgo-draft");
        fs::write(&draft, text)?;
        fs::rename(&draft, &self.path)?;
        *self.offsets.lock() = offsets;
        Ok(())
    }
}

/// An exclusive lock that ends even if a forked child holds the descriptor.
struct Locked(File);

impl std::ops::Deref for Locked {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Opens and locks the file that `path` names now; the last holder may have replaced it.
fn lock(path: &Path) -> io::Result<Locked> {
    loop {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let opened = file.metadata()?;
        if !opened.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        match file.lock() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        }
        let file = Locked(file);
        if fs::metadata(path).is_ok_and(|named| named.ino() == opened.ino()) {
            return Ok(file);
        }
    }
}

fn read_all(mut file: &File) -> io::Result<BTreeMap<String, Stats>> {
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    let parse = || -> Option<_> {
        let json: Value = serde_json::from_slice(&text).ok()?;
        let kernels = json.get("kernels")?.as_object()?.iter();
        kernels
            .map(|(name, total)| Some((name.clone(), parse_numbers(total)?)))
            .collect()
    };
    if text.is_empty() {
        return Ok(BTreeMap::new());
    }
    parse().ok_or_else(|| io::Error::other("it holds something other than kernel statistics"))
}

fn key(kernel: &str) -> String {
    format!("{}: ", Value::from(kernel))
}

fn numbers(total: Stats) -> String {
    let Stats {
        waves,
        instructions,
        lane_instructions,
        global_atomics,
        scratch_accesses,
        ..
    } = total;
    format!(
        "{{\"waves\": {waves:20}, \"instructions\": {instructions:20}, \
         \"lane_instructions\": {lane_instructions:20}, \
         \"global_atomics\": {global_atomics:20}, \"scratch_accesses\": {scratch_accesses:20}}}"
    )
}

fn parse_numbers(total: &Value) -> Option<Stats> {
    let number = |name| total.get(name)?.as_u64();
    Some(Stats {
        waves: number("waves")?,
        instructions: number("instructions")?,
        lane_instructions: number("lane_instructions").unwrap_or(0),
        global_atomics: number("global_atomics")?,
        scratch_accesses: number("scratch_accesses")?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LAUNCH: Stats = Stats {
        waves: 1,
        instructions: 20,
        lane_instructions: 50,
        global_atomics: 3,
        scratch_accesses: 4,
    };

    fn read(path: &Path) -> Value {
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    #[test]
    fn launches_add_up_under_their_escaped_name() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("stats.json");
        let stats = StatsFile::open(&path).unwrap();
        assert_eq!(read(&path), json!({"kernels": {}}));
        (0..3).for_each(|_| stats.add("a\"b", LAUNCH).unwrap());
        let total = json!({"waves": 3, "instructions": 60, "lane_instructions": 150, "global_atomics": 9, "scratch_accesses": 12});
        assert_eq!(read(&path), json!({"kernels": {"a\"b": total}}));
    }

    #[test]
    fn writers_that_move_each_others_entries_lose_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let path = &directory.path().join("stats.json");
        std::thread::scope(|scope| {
            for writer in 0..4 {
                scope.spawn(move || {
                    let stats = StatsFile::open(path).unwrap();
                    for launch in 0..120 {
                        stats
                            .add(&format!("k{}", (launch + writer * 7) % 40), LAUNCH)
                            .unwrap();
                    }
                });
            }
        });
        let json = read(path);
        for kernel in 0..40 {
            assert_eq!(json["kernels"][format!("k{kernel}")]["waves"], 4 * 3);
        }
    }

    #[test]
    fn another_file_is_refused_and_kept() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("notes.txt");
        fs::write(&path, "mine").unwrap();
        let message = StatsFile::open(&path).err().unwrap().to_string();
        assert!(
            message.contains("notes.txt: it holds something other"),
            "{message}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
    }
}
