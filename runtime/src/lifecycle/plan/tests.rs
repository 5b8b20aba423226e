//! Plays random lives of a process on a model of a GPU and of a file, with the real plan and
//! ledger. What the file should hold follows from the program's actions alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::files::claims::Claim;
use crate::ledger::tests::{count_in, id, module, totals};
use crate::ledger::{Described, Ledger};

/// Few, so that a load often gets the handle of an earlier one.
const IMAGES: u64 = 3;

#[derive(Clone, Debug)]
enum Action {
    /// Loads the module too, if it is not loaded.
    Launch(u64),
    Synchronise,
    Unload(u64),
    ShutDown {
        is_last: bool,
    },
    AddTable,
    Call(Event),
    /// A write in which the listing of the tables fails, or else the file does.
    FailedWrite {
        in_listing: bool,
    },
    FailedExec,
    Fork(Box<Life>),
}

#[derive(Clone, Debug)]
enum End {
    /// The destructors launch these modules.
    Exit(Vec<u64>),
    Sudden,
    /// A signal comes while the destructors run.
    SuddenInExit(u64),
}

#[derive(Clone, Debug)]
struct Life {
    is_hooked: bool,
    actions: Vec<Action>,
    end: End,
}

#[derive(Default)]
struct Disk {
    merges: bool,
    claim: Claim,
    holds: u64,
    processes: u32,
}

#[derive(Clone, Copy, Default)]
struct Table {
    finished: u64,
    running: u64,
}

struct World<'a> {
    disk: &'a mut Disk,
    pid: u32,
    described: Arc<Described>,
    state: State,
    ledger: Ledger,
    is_hooked: bool,
    gpu: BTreeMap<u64, Table>,
    /// What the hook's call frees.
    going: Vec<u64>,
    listing_fails: bool,
    file_fails: bool,
    oracle: Oracle,
}

/// The documented meaning of the calls.
#[derive(Default)]
struct Oracle {
    /// The file must have these, and may have those of periodic writes that a reset came after.
    kept: u64,
    perhaps: u64,
    since_write: u64,
    had_period: bool,
    dumped: bool,
}

impl Oracle {
    fn write(&mut self) {
        self.kept += std::mem::take(&mut self.since_write);
    }

    fn call(&mut self, event: Event) {
        match event {
            Event::Write => self.write(),
            Event::Period => self.had_period |= !self.dumped,
            Event::Reset => {
                self.perhaps += self.since_write * u64::from(self.had_period);
                (self.since_write, self.dumped, self.had_period) = (0, false, false);
            }
            _ if self.dumped => {}
            _ => self.write(),
        }
        self.dumped |= event == Event::Dump;
    }
}

impl World<'_> {
    fn happen(&mut self, event: Event) {
        for step in self.state.next(event) {
            match step {
                Step::Wait(_) => self.synchronise(),
                Step::Read(_) if self.listing_fails => {}
                Step::Read(_) => {
                    let loaded = Vec::from_iter(self.gpu.keys().copied());
                    self.read(&loaded);
                    (self.ledger).forget_all_but(loaded.into_iter().map(id).collect());
                }
                Step::ReadGoing => self.read(&self.going.clone()),
                Step::Free => self.going.drain(..).for_each(|image| {
                    self.gpu.remove(&image);
                    self.ledger.forget_images(image..=image);
                }),
                Step::Discard => self.ledger.reset(),
                Step::Store(due, commit) => self.store(due, commit),
            }
        }
    }

    fn synchronise(&mut self) {
        for table in self.gpu.values_mut() {
            table.finished += std::mem::take(&mut table.running);
        }
    }

    fn read(&mut self, images: &[u64]) {
        for &image in images {
            let totals = totals(&self.described, self.gpu[&image].finished, 0);
            (self.ledger).update(id(image), Arc::clone(&self.described), totals);
        }
    }

    fn store(&mut self, due: Due, commit: Commit) {
        for account in self.ledger.accounts(due) {
            account.fail();
            if self.file_fails {
                continue;
            }
            if !self.disk.merges && self.disk.claim.take(self.pid) {
                self.disk.holds = count_in(&account.whole());
            } else {
                self.disk.holds += count_in(account.unwritten());
            }
            account.commit(commit);
        }
    }

    fn launch(&mut self, image: u64) {
        if !self.gpu.contains_key(&image) {
            self.happen(Event::Constructed);
        }
        self.gpu.entry(image).or_default().running += 1;
        self.oracle.since_write += 1;
    }

    fn unload(&mut self, image: u64) {
        if !self.gpu.contains_key(&image) {
            return;
        }
        self.happen(Event::Unregistering);
        // HIP waits for a module's kernels before it destroys it.
        self.synchronise();
        if self.is_hooked {
            self.going = vec![image];
            self.happen(Event::Unloading);
        }
        self.gpu.remove(&image);
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::Launch(image) => self.launch(image),
            Action::Synchronise => self.synchronise(),
            Action::Unload(image) => self.unload(image),
            Action::ShutDown { is_last } => {
                if is_last {
                    self.synchronise();
                    self.going = self.gpu.keys().copied().collect();
                }
                self.happen(Event::ShuttingDown);
            }
            Action::AddTable => {
                (self.ledger).add(&self.described, &totals(&self.described, 1, 0));
                self.oracle.since_write += 1;
                self.happen(Event::TableAdded);
            }
            Action::Call(event) => self.call(event),
            Action::FailedExec => self.call(Event::Ending),
            Action::FailedWrite { in_listing } => {
                // It writes whatever had been read before.
                self.oracle.perhaps += self.oracle.since_write * u64::from(in_listing);
                (self.listing_fails, self.file_fails) = (in_listing, !in_listing);
                self.happen(Event::Write);
                (self.listing_fails, self.file_fails) = (false, false);
            }
            // After a GPU has started, a child does nothing at all.
            Action::Fork(ref child) if self.gpu.is_empty() => {
                let child = live(child, self.disk, &self.described);
                self.oracle.kept += child.kept;
                self.oracle.perhaps += child.perhaps;
            }
            Action::Fork(_) => {}
        }
    }

    fn call(&mut self, event: Event) {
        self.happen(event);
        self.oracle.call(event);
    }

    fn end(&mut self, end: &End) {
        if !matches!(end, End::Sudden) {
            self.happen(Event::Exit);
            self.call(Event::Finish);
        }
        match *end {
            End::Exit(ref launches) => {
                launches.iter().for_each(|&image| self.launch(image));
                (0..IMAGES).for_each(|image| self.unload(image));
                self.call(Event::Finish);
            }
            End::SuddenInExit(image) if self.is_hooked => {
                self.launch(image);
                self.synchronise();
                self.call(Event::Ending);
            }
            _ => self.call(Event::Ending),
        }
    }
}

fn live(life: &Life, disk: &mut Disk, described: &Arc<Described>) -> Oracle {
    disk.processes += 1;
    let mut world = World {
        pid: disk.processes,
        disk,
        described: Arc::clone(described),
        state: State::default(),
        ledger: Ledger::default(),
        is_hooked: life.is_hooked,
        gpu: BTreeMap::new(),
        going: Vec::new(),
        listing_fails: false,
        file_fails: false,
        oracle: Oracle::default(),
    };
    if life.is_hooked {
        world.happen(Event::Hooked);
    }
    life.actions.iter().for_each(|action| world.act(action));
    world.end(&life.end);
    world.oracle
}

fn life(depth: u32) -> BoxedStrategy<Life> {
    use Event::{Dump, Period, Reset, Write, WriteFile};
    let fork = match depth {
        0 => Just(Action::Synchronise).boxed(),
        _ => (life(depth - 1).prop_map(|child| Action::Fork(child.into()))).boxed(),
    };
    let calls = prop::sample::select(&[Write, WriteFile, Dump, Reset, Period][..]);
    let action = prop_oneof![
        6 => (0..IMAGES).prop_map(Action::Launch),
        1 => Just(Action::Synchronise),
        3 => (0..IMAGES).prop_map(Action::Unload),
        1 => any::<bool>().prop_map(|is_last| Action::ShutDown { is_last }),
        1 => Just(Action::AddTable),
        4 => calls.prop_map(Action::Call),
        1 => any::<bool>().prop_map(|in_listing| Action::FailedWrite { in_listing }),
        1 => Just(Action::FailedExec),
        2 => fork,
    ];
    let end = prop_oneof![
        prop::collection::vec(0..IMAGES, 0..3).prop_map(End::Exit),
        Just(End::Sudden),
        (0..IMAGES).prop_map(End::SuddenInExit),
    ];
    let parts = (any::<bool>(), prop::collection::vec(action, 0..16), end);
    let life = |(is_hooked, actions, end)| Life {
        is_hooked,
        actions,
        end,
    };
    parts.prop_map(life).boxed()
}

proptest! {
    #![proptest_config(Config {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_count_reaches_the_file_exactly_once(life in life(2), merges: bool) {
        let mut disk = Disk { merges, ..Disk::default() };
        let Oracle { kept, perhaps, .. } = live(&life, &mut disk, &module("gfx942"));
        prop_assert!((kept..=kept + perhaps).contains(&disk.holds), "{} for {kept}", disk.holds);
    }
}

#[test]
fn only_a_shutdown_during_the_exit_ends_the_waits() {
    let mut state = State::default();
    state.next(Event::ShuttingDown);
    assert_eq!(state.next(Event::Exit), [Step::Wait(Wait::AtExit)]);
    state.next(Event::Finish);
    state.next(Event::ShuttingDown);
    assert_eq!(state.next(Event::Exit), []);
}
