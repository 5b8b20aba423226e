//! Keeps account of counts, from a module's totals to the files, so that each is added once.

#[cfg(test)]
pub mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use gpupgo_format::kind::Kind;
use gpupgo_format::module::{Counts, Module};
use gpupgo_format::profile::Profile;

/// Tells one load of a module from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableId {
    /// The library's handle of what it loads and unloads as one.
    pub image: u64,
    pub symbol: u64,
    /// The table's address on the device.
    pub address: u64,
}

/// Which accounts a write is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    All,
    Unwritten,
    /// As above, but not those that would only fail again.
    Changed,
}

/// Whether written counts are out of a later reset's reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    Final,
    /// The program did not ask for the write. A file that is added to keeps them all the same.
    Provisional,
}

/// A module, and the processor that it was compiled for.
pub struct Described {
    pub module: Module,
    pub target: String,
}

/// What is known of a loaded table.
pub enum Known {
    Nothing,
    Refused,
    Module(Arc<Described>),
}

struct Tracked {
    described: Arc<Described>,
    /// The totals at the last reading, all of which have been entered in an account.
    baseline: Counts,
}

#[derive(Default)]
pub struct Ledger {
    /// `None` stands for a table that was refused.
    tables: BTreeMap<TableId, Option<Tracked>>,
    accounts: Vec<Account>,
    has_counted: bool,
}

impl Ledger {
    pub fn known(&self, id: TableId) -> Known {
        match self.tables.get(&id) {
            None => Known::Nothing,
            Some(None) => Known::Refused,
            Some(Some(tracked)) => Known::Module(Arc::clone(&tracked.described)),
        }
    }

    pub fn refuse(&mut self, id: TableId) {
        self.tables.insert(id, None);
    }

    /// Enters what a table has counted since its last reading.
    pub fn update(&mut self, id: TableId, described: Arc<Described>, totals: Counts) {
        match self.tables.get(&id) {
            Some(Some(Tracked { baseline, .. })) if *baseline == totals => return,
            Some(Some(Tracked { baseline, .. })) => {
                self.add(&described, &totals.since(baseline));
            }
            _ => self.add(&described, &totals),
        }
        let tracked = Tracked {
            described,
            baseline: totals,
        };
        self.tables.insert(id, Some(tracked));
    }

    /// Enters `counts`, which were read from the described module.
    pub fn add(&mut self, described: &Described, counts: &Counts) {
        self.has_counted |= counts.counters.iter().any(|&count| count != 0);
        let account = self.account(&described.target, described.module.kind());
        account.state = State::Changed;
        let added = described.module.add_to(&mut account.unwritten, counts);
        debug_assert_eq!(added, Ok(()));
    }

    /// The table's bitmaps have been zeroed on the device.
    pub fn note_cleared(&mut self, id: TableId) {
        if let Some(Some(tracked)) = self.tables.get_mut(&id) {
            tracked.baseline.bitmaps.fill(0);
        }
    }

    /// Drops images' baselines, as the next to be loaded may get the same handles and addresses.
    pub fn forget_images(&mut self, images: RangeInclusive<u64>) {
        let id = |image, rest| TableId {
            image,
            symbol: rest,
            address: rest,
        };
        let ids = id(*images.start(), 0)..=id(*images.end(), u64::MAX);
        self.tables.extract_if(ids, |_, _| true).for_each(drop);
    }

    /// Drops the baselines of tables that have gone.
    pub fn forget(&mut self, gone: &[TableId]) {
        for id in gone {
            self.tables.remove(id);
        }
    }

    /// Drops the baselines of all tables but these.
    pub fn forget_all_but(&mut self, mut loaded: Vec<TableId>) {
        loaded.sort_unstable();
        self.tables.retain(|id, _| loaded.binary_search(id).is_ok());
    }

    pub fn accounts(&mut self, due: Due) -> impl Iterator<Item = &mut Account> {
        self.accounts.iter_mut().filter(move |account| match due {
            Due::All => true,
            Due::Unwritten => account.state != State::Written,
            Due::Changed => account.state == State::Changed,
        })
    }

    /// Drops the counts that no write has made final.
    pub fn reset(&mut self) {
        self.accounts.iter_mut().for_each(Account::reset);
    }

    /// As in LLVM, a file of a new name gets all that was counted since the last reset.
    pub fn start_new_files(&mut self) {
        self.accounts.iter_mut().for_each(Account::start_new_file);
    }

    pub fn has_accounts(&self) -> bool {
        !self.accounts.is_empty()
    }

    pub fn has_counted(&self) -> bool {
        self.has_counted
    }

    pub fn has_failed(&self) -> bool {
        self.accounts.iter().any(|it| it.state == State::Failed)
    }

    fn account(&mut self, target: &str, kind: Kind) -> &mut Account {
        let is_it = |account: &Account| account.target == target && account.kind() == kind;
        let index = self.accounts.iter().position(is_it).unwrap_or_else(|| {
            let alike = self.accounts.iter().filter(|it| it.target == target);
            let ordinal = alike.count();
            self.accounts.push(Account::new(target, ordinal, kind));
            self.accounts.len() - 1
        });
        &mut self.accounts[index]
    }
}

/// How an account stands to its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Changed,
    /// Nothing has changed since a write failed.
    Failed,
    Written,
}

/// The counts for one target and kind of profile, which share a file.
pub struct Account {
    target: String,
    /// How many kinds of profile the target had before this one.
    ordinal: usize,
    state: State,
    unwritten: Profile,
    /// In the file, although a reset may yet drop it.
    provisional: Profile,
    /// In the file, and counted since the last reset.
    written: Profile,
    /// In the file, and counted before the last reset.
    settled: Profile,
}

impl Account {
    fn new(target: &str, ordinal: usize, kind: Kind) -> Self {
        let [unwritten, provisional, written, settled] = [kind; 4].map(Profile::new);
        Self {
            target: target.to_owned(),
            ordinal,
            state: State::Changed,
            unwritten,
            provisional,
            written,
            settled,
        }
    }

    pub fn kind(&self) -> Kind {
        self.unwritten.kind()
    }

    /// What goes before the base name of the file.
    pub fn prefix(&self) -> String {
        match self.ordinal {
            0 => self.target.clone(),
            ordinal => format!("{}.{ordinal}", self.target),
        }
    }

    /// What to add to a file that is merged into.
    pub fn unwritten(&self) -> &Profile {
        &self.unwritten
    }

    /// What to put in a file that is replaced.
    pub fn whole(&self) -> Cow<'_, Profile> {
        let mut whole = Cow::Borrowed(&self.unwritten);
        for part in [&self.provisional, &self.written, &self.settled] {
            if !part.is_empty() {
                add(whole.to_mut(), part);
            }
        }
        whole
    }

    /// A write begins, and has failed unless a commit follows.
    pub fn fail(&mut self) {
        self.state = State::Failed;
    }

    /// The unwritten counts are now in the file.
    pub fn commit(&mut self, commit: Commit) {
        transfer(&mut self.unwritten, &mut self.provisional);
        if commit == Commit::Final {
            transfer(&mut self.provisional, &mut self.written);
        }
        self.state = State::Written;
    }

    fn reset(&mut self) {
        // The functions stay, so that a later file lists them with counts of zero.
        transfer(&mut self.provisional, &mut self.unwritten);
        add(&mut self.unwritten, &self.written);
        self.unwritten.clear_counts();
        transfer(&mut self.written, &mut self.settled);
        self.state = State::Changed;
    }

    fn start_new_file(&mut self) {
        transfer(&mut self.provisional, &mut self.unwritten);
        transfer(&mut self.written, &mut self.unwritten);
        self.settled = Profile::new(self.kind());
        self.state = State::Changed;
    }
}

fn transfer(from: &mut Profile, to: &mut Profile) {
    let moved = mem::replace(from, Profile::new(from.kind()));
    if to.is_empty() {
        *to = moved
    } else {
        add(to, &moved)
    }
}

fn add(sum: &mut Profile, part: &Profile) {
    let merged = sum.merge(part);
    debug_assert_eq!(merged, Ok(()), "an account has one kind");
}
