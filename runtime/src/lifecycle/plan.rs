//! What each event in the life of a process calls for. It has no I/O, no clock and no lock.

#[cfg(test)]
mod tests;

use crate::ledger::{Commit, Due};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// HSA's unloads reach our hooks from now on.
    Hooked,
    /// A module with GPU code has been constructed.
    Constructed,
    /// Such a module is about to take its kernels from HIP.
    Unregistering,
    /// A hook has a call that may free some tables.
    Unloading,
    /// A hook has a call of `hsa_shut_down`, which frees all tables if it is the last.
    ShuttingDown,
    /// `gpupgo_add_table` has entered counts.
    TableAdded,
    Write,
    /// `__llvm_profile_write_file`.
    WriteFile,
    /// `__llvm_profile_dump`.
    Dump,
    Reset,
    /// `GPUPGO_PERIOD` has passed.
    Period,
    /// An exit handler runs. [`Event::Finish`] follows.
    Exit,
    /// The process is exiting, although its destructors may still launch kernels.
    Finish,
    /// It is about to end with no exit handlers, or to be replaced, which may fail.
    Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Wait for running kernels.
    Wait(Wait),
    /// Enter what every loaded table has counted since it was last read.
    Read(Read),
    /// The same for the tables that the hook's call may free.
    ReadGoing,
    /// Make the hook's call, and forget the tables that it has freed.
    Free,
    /// Drop the counts that have not been written.
    Discard,
    Store(Due, Commit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The program goes on, and may be capturing a graph.
    InMidRun,
    AtExit,
    /// The program would not have waited at all, and a kernel's hang may be why it ends.
    Briefly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Plain,
    /// Kernels may be running, and leave no room for a kernel that copies.
    WhileBusy,
    /// Then zero MC/DC's bitmaps, in which a bit that is set again would look the same.
    AndClear,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    /// Each module is read as it goes.
    hooked: bool,
    /// A module has gone unseen, so the next may get its addresses.
    unloaded_unseen: bool,
    /// Any chance to write may be the last.
    exiting: bool,
    /// HSA lost a user during the exit, so HIP may be half destroyed.
    torn_down: bool,
    /// The last profile has been written, unless there is a reset.
    dumped: bool,
}

impl State {
    pub fn next(&mut self, event: Event) -> Vec<Step> {
        use Step::{Discard, Free, ReadGoing};
        let before = *self;
        self.note(event);
        let may_write = !before.dumped;
        let read = Some(Step::Read(Read::Plain));
        let store = |due| may_write.then_some(Step::Store(due, Commit::Final));
        let store_if_late = store(Due::Changed).filter(|_| before.exiting);
        let wait = (!before.torn_down).then_some(Step::Wait(match event {
            Event::Ending => Wait::Briefly,
            _ if event == Event::Exit || before.exiting => Wait::AtExit,
            _ => Wait::InMidRun,
        }));
        let write = [wait, read, Some(Step::Store(Due::All, Commit::Final))];
        let read_busy = Some(Step::Read(Read::WhileBusy));

        let steps: &[Option<Step>] = match event {
            Event::Constructed if before.unloaded_unseen => &[read],
            // HIP destroys an executable only after its kernels, but may shut down before them.
            Event::Unregistering if before.hooked => &[wait.filter(|_| before.exiting)],
            Event::Unregistering => &[wait, read, store_if_late],
            Event::Unloading => &[Some(ReadGoing), store_if_late, Some(Free)],
            Event::ShuttingDown => &[read, store_if_late, Some(Free)],
            Event::TableAdded => &[store_if_late],
            Event::Write => &write,
            Event::WriteFile | Event::Dump if may_write => &write,
            Event::Reset => &[wait, Some(Step::Read(Read::AndClear)), Some(Discard)],
            // HSA may shut down unseen once the exit handler is done.
            Event::Period if may_write && !before.exiting => &[
                read_busy,
                Some(Step::Store(Due::Unwritten, Commit::Provisional)),
            ],
            Event::Exit if may_write => &[wait],
            Event::Finish if may_write && before.exiting => &[read, store(Due::Unwritten)],
            Event::Finish if may_write => &[read, store(Due::All)],
            Event::Ending if before.exiting => &[
                read_busy.filter(|_| may_write && before.hooked),
                store(Due::Unwritten),
            ],
            // Finished kernels' counts are safe before the wait, which the dying thread may block.
            Event::Ending if may_write => &[
                read_busy,
                store(Due::Unwritten),
                wait,
                read,
                store(Due::Changed),
            ],
            _ => &[],
        };
        steps.iter().flatten().copied().collect()
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Hooked => self.hooked = true,
            Event::Constructed => self.unloaded_unseen = false,
            Event::Unregistering => self.unloaded_unseen = !self.hooked,
            Event::ShuttingDown => self.torn_down = self.exiting,
            Event::Dump => self.dumped = true,
            Event::Reset => self.dumped = false,
            Event::Finish => self.exiting = true,
            _ => {}
        }
    }
}
