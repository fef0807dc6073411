//! Whose each process in a sandbox is, and how those that init started have ended.

use std::collections::{BTreeMap, VecDeque};

use crate::state::End;
use crate::trace::Tid;

/// A process belongs to the party of the one that made it, whoever its parent is or becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Party {
    Init,
    /// By its command's place among the target's.
    Server(usize),
    /// By the number of the run of a setup step.
    Backend(usize),
}

impl Party {
    pub fn is_server(self) -> bool {
        matches!(self, Self::Server(_))
    }

    pub fn is_backend(self) -> bool {
        matches!(self, Self::Backend(_))
    }
}

#[derive(Default)]
pub(crate) struct Census {
    /// The children that init has been asked for and has yet to make, in order.
    pub expected: VecDeque<Party>,
    pub processes: BTreeMap<Tid, Party>,
    /// Of init and its own children, the earliest first.
    pub ends: Vec<(Party, End)>,
    pub stopped: Option<End>,
}

impl Census {
    pub fn processes_of(&self, is_wanted: impl Fn(Party) -> bool) -> Vec<Tid> {
        self.processes.iter().filter(|(_, party)| is_wanted(**party)).map(|(process, _)| *process).collect()
    }

    pub fn end_of(&self, party: Party) -> Option<End> {
        self.ends.iter().find(|(ended, _)| *ended == party).map(|(_, end)| end.clone())
    }

    /// A launcher that exits with success may have left the real server running, so that alone is not death.
    pub fn death(&self) -> Option<&End> {
        let is_gone = |party: &Party| self.processes.values().all(|living| living != party);
        let death = self.target_ends().find(|(party, end)| *end != End::Exited(0) || is_gone(party));
        self.stopped.as_ref().or(death.map(|(_, end)| end))
    }

    pub fn end(&self) -> Option<&End> {
        self.death().or_else(|| self.target_ends().next().map(|(_, end)| end))
    }

    fn target_ends(&self) -> impl Iterator<Item = &(Party, End)> {
        self.ends.iter().filter(|(party, _)| !party.is_backend())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_death_of_any_server_counts_and_no_other_end_does() {
        let mut census = Census::default();
        census.processes.extend([(10, Party::Server(0)), (11, Party::Server(1))]);
        census.ends.push((Party::Backend(0), End::Exited(1)));
        assert_eq!(census.end(), None);
        census.ends.extend([(Party::Server(0), End::Exited(0)), (Party::Server(1), End::Exited(0))]);
        assert_eq!(census.death(), None);
        census.processes.remove(&11);
        assert_eq!(census.death(), Some(&End::Exited(0)));
        census.ends[2].1 = End::Signalled(11);
        assert_eq!(census.end(), Some(&End::Signalled(11)));
    }
}
