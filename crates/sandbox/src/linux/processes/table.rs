//! Whose each process in a sandbox is, and how those that init started have ended.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::Tid;
use crate::readings::Exit;

/// Whose a process is. It has the owner of the process that made it, whoever its parent is or becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Init,
    /// By its command's place among the target's.
    Server(usize),
    /// By the number of the run of a setup step.
    Backend(usize),
}

impl Owner {
    pub fn is_server(self) -> bool {
        matches!(self, Self::Server(_))
    }

    pub fn is_backend(self) -> bool {
        matches!(self, Self::Backend(_))
    }
}

/// The living processes of a sandbox by owner, and how its commands have ended.
#[derive(Default)]
pub(crate) struct ProcessTable {
    /// The children that init has been asked for and has yet to make, in order.
    pub expected: VecDeque<Owner>,
    /// Each with when it was started, unless it is a browser's, which serves all calls and belongs to none.
    processes: BTreeMap<Tid, (Owner, Option<Instant>)>,
    /// Of init and its own children, the earliest first.
    ends: Vec<(Owner, Exit)>,
    /// Set when the sandbox ends everything inside.
    pub stopped: Option<Exit>,
}

impl ProcessTable {
    pub fn add(&mut self, process: Tid, owner: Owner) {
        self.processes.insert(process, (owner, Some(Instant::now())));
    }

    pub fn note_browser(&mut self, process: Tid) {
        self.processes.entry(process).and_modify(|(_, started)| *started = None);
    }

    /// `command_end` is given for init and its own children.
    pub fn remove(&mut self, process: Tid, command_end: Option<(Owner, Exit)>) {
        self.processes.remove(&process);
        self.ends.extend(command_end);
    }

    pub fn processes_of(&self, is_wanted: impl Fn(Owner) -> bool) -> Vec<Tid> {
        self.processes
            .iter()
            .filter(|(_, (owner, _))| is_wanted(*owner))
            .map(|(process, _)| *process)
            .collect()
    }

    /// The target's processes that were started after that moment.
    pub fn started_since(&self, moment: Instant) -> Vec<Tid> {
        let young = self
            .processes
            .iter()
            .filter(|(_, (owner, started))| owner.is_server() && *started > Some(moment));
        young.map(|(process, _)| *process).collect()
    }

    pub fn end_of(&self, owner: Owner) -> Option<Exit> {
        self.ends.iter().find(|(ended, _)| *ended == owner).map(|(_, end)| end.clone())
    }

    /// A launcher that exits with success may have left the real server running, so that alone is not death.
    pub fn death(&self) -> Option<&Exit> {
        let is_gone = |owner: &Owner| self.processes.values().all(|(living, _)| living != owner);
        let death = self.target_ends().find(|(owner, end)| *end != Exit::Exited(0) || is_gone(owner));
        self.stopped.as_ref().or(death.map(|(_, end)| end))
    }

    pub fn end(&self) -> Option<&Exit> {
        self.death().or_else(|| self.target_ends().next().map(|(_, end)| end))
    }

    fn target_ends(&self) -> impl Iterator<Item = &(Owner, Exit)> {
        self.ends.iter().filter(|(owner, _)| !owner.is_backend())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_death_of_any_server_counts_and_no_other_end_does() {
        let mut table = ProcessTable::default();
        table.add(10, Owner::Server(0));
        table.add(11, Owner::Server(1));
        table.ends.push((Owner::Backend(0), Exit::Exited(1)));
        assert_eq!(table.end(), None);
        table.ends.extend([(Owner::Server(0), Exit::Exited(0)), (Owner::Server(1), Exit::Exited(0))]);
        assert_eq!(table.death(), None);
        table.processes.remove(&11);
        assert_eq!(table.death(), Some(&Exit::Exited(0)));
        table.ends[2].1 = Exit::Signalled(11);
        assert_eq!(table.end(), Some(&Exit::Signalled(11)));
    }
}
