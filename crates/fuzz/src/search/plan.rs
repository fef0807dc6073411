//! What is still to be sent to one tool, the most promising first.
//!
//! A tool counts as tested once it has had its *first round*: the probes built for each sink that one of its arguments
//! was seen to reach, the first probe of every family for each text, one edge value for each other argument, the values
//! that its contract names, and a look at what a call sets going. Every run sends it anew, since the server may have
//! changed since the corpus was saved.

use std::collections::{BTreeSet, VecDeque};
use std::sync::OnceLock;

use super::bases::Bases;
use crate::generate::Priority;

/// Added to a rank, it puts a task after all those of the main base that are as urgent. No family is this long.
pub(super) const AFTER_MAIN: usize = 32;
/// How many of a family's probes are tried where there is no time for all.
pub(super) const BEST_FEW: usize = 2;
const FIRST_TASK: Task = Task::plain(0);

/// One input that is planned. It is made only when its turn comes, since a large server has very many.
///
/// Of tasks with the same priority and rank, those of an earlier kind go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    /// One payload at one injection point.
    Probe { point: usize, generator: usize },
    /// Links in the folders that a benign call walks.
    Walk { base: usize },
    /// Another benign call, which may become a base.
    Alternative { index: usize },
    /// An edge value of one argument.
    Edge { argument: usize, index: usize },
    /// An edge case of the arguments' structure.
    Structure { index: usize },
    /// The main base while outside hosts misbehave, which may become a base.
    Misbehaviour { index: usize },
    /// The main base while outside hosts redirect to the internal decoy.
    Redirect { argument: usize },
    /// The main base with a marker wherever one is accepted, to start chains from.
    ChainStart,
    /// A chain of the pool, and then this tool.
    Extend { chain: usize, guess: usize },
    /// Shows what a call sets going without waiting for it.
    Settle,
    /// Shows whether the tool needs the hosts that it talks to.
    CutOff,
    /// Shows whether it minds a certificate that it has no reason to trust.
    UntrustedCertificate,
    /// Shows what grows when a call is repeated.
    Repeat,
    /// A value that the contract names.
    Listed { index: usize },
    /// Another try at reaching the tool.
    Attempt { index: usize },
    /// For a tool whose programs are cut short: the main base, left to run to its end.
    AwaitReply,
    /// The same with a marker in each text, which shows what happens after those programs.
    AwaitEffects,
}

/// A queue of tasks, and the benign inputs that they are built on. The jobs fill it.
#[derive(Default)]
pub(super) struct Plan {
    pub bases: Bases,
    /// By priority and then rank, so that every position gets a probe before any gets the next.
    tasks: BTreeSet<(Priority, usize, Task)>,
    /// The answer of [`Self::first`], which every tool is asked for before each input.
    first: OnceLock<Option<(Priority, Task)>>,
    /// Tasks that an earlier run took, which wait for all others.
    pub postponed: VecDeque<Task>,
    /// The tasks of the first round that have not yet been run, nor found not to apply.
    pub first_round: BTreeSet<Task>,
    /// Whether those have been put ahead of the other tasks.
    is_hastened: bool,
}

impl Task {
    /// The plain marker at that point.
    pub const fn plain(point: usize) -> Self {
        Self::Probe { point, generator: 0 }
    }

    /// Whether it looks for a flaw, and not for more inputs.
    pub fn is_a_probe(self) -> bool {
        !matches!(
            self,
            Self::Alternative { .. }
                | Self::Misbehaviour { .. }
                | Self::ChainStart
                | Self::Extend { .. }
                | Self::Attempt { .. }
                | Self::AwaitReply
                | Self::AwaitEffects
        )
    }
}

impl Plan {
    fn tasks_mut(&mut self) -> &mut BTreeSet<(Priority, usize, Task)> {
        self.first.take();
        &mut self.tasks
    }

    pub fn add(&mut self, priority: Priority, rank: usize, task: Task) {
        self.tasks_mut().insert((priority, rank, task));
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, priority: Priority, rank: usize, task: Task) -> bool {
        self.tasks_mut().remove(&(priority, rank, task))
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Task) -> bool) {
        self.tasks_mut().retain(|(_, _, task)| is_kept(task));
        self.postponed.retain(&is_kept);
        self.first_round.retain(is_kept);
    }

    /// Like [`Self::retain`], for a plan that is about to get a new first round.
    pub fn start_over(&mut self, is_kept: impl Fn(&Task) -> bool) {
        self.retain(is_kept);
        self.is_hastened = false;
    }

    /// Puts the first round ahead of all but the survey and the traced probes.
    pub fn hasten_first_round(&mut self) {
        if self.is_hastened {
            return;
        }
        self.is_hastened = true;
        for (priority, rank, task) in std::mem::take(self.tasks_mut()) {
            let limit = if self.first_round.contains(&task) { Priority::FirstRound } else { priority };
            self.add(priority.min(limit), rank, task);
        }
    }

    /// A sink that has been traced gets its best few probes before any chain is built.
    fn foremost(&self) -> Option<(Priority, usize, Task)> {
        let first @ (_, _, task) = self.tasks.first()?;
        if task.is_a_probe() {
            return Some(*first);
        }
        let best_traced = (Priority::Traced, 0, FIRST_TASK)..(Priority::Traced, BEST_FEW, FIRST_TASK);
        Some(*self.tasks.range(best_traced).next().unwrap_or(first))
    }

    /// What [`Self::take`] would give.
    pub fn first(&self) -> Option<(Priority, Task)> {
        *self.first.get_or_init(|| self.foremost().map(|(priority, _, task)| (priority, task)))
    }

    pub fn take(&mut self) -> Option<(Priority, usize, Task)> {
        let (priority, rank, task) = self.foremost()?;
        self.remove(priority, rank, task);
        Some((priority, rank, task))
    }

    /// Puts off a task that an earlier run took. One of the first round waits only for the rest of that round.
    pub fn postpone(&mut self, task: Task) {
        if self.first_round.contains(&task) {
            self.add(Priority::Resent, 0, task);
        } else {
            self.postponed.push_back(task);
        }
    }

    pub fn is_done(&self) -> bool {
        self.tasks.is_empty() && self.postponed.is_empty()
    }

    pub fn tasks_left(&self) -> impl Iterator<Item = Task> {
        self.tasks.iter().map(|(_, _, task)| task).chain(&self.postponed).copied()
    }
}
