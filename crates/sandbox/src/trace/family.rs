//! Keeps track of which process each thread belongs to, and which party each process.
//!
//! A parent can be chosen with `CLONE_PARENT`, so only the kernel's word on who made a thread is
//! believed. A new thread that stops before that word has come is held until it does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::ptrace::{self, Tid};
use crate::census::Party;
use crate::state::{End, State};

/// Whose a thread is when nothing says otherwise.
const IN_DOUBT: Party = Party::Server(0);

#[derive(Clone, Copy)]
struct Origin {
    party: Party,
    /// Whether init made it, so that its end is that of a command.
    is_command: bool,
}

pub(super) struct Family {
    init: Tid,
    state: Arc<State>,
    /// Each live thread's process and origin.
    threads: HashMap<Tid, (Tid, Origin)>,
    announced: HashMap<Tid, Origin>,
    held: HashSet<Tid>,
}

impl Family {
    pub fn new(init: Tid, state: Arc<State>) -> Self {
        let threads = HashMap::from([(init, (init, Origin { party: Party::Init, is_command: true }))]);
        Self { init, state, threads, announced: HashMap::new(), held: HashSet::new() }
    }

    pub fn process_of(&self, tid: Tid) -> Tid {
        self.threads.get(&tid).map_or(tid, |(process, _)| *process)
    }

    pub fn party_of(&self, tid: Tid) -> Party {
        self.threads.get(&tid).map_or(IN_DOUBT, |(_, origin)| origin.party)
    }

    pub fn spawned(&mut self, maker: Tid, child: Tid) {
        let origin = match self.party_of(maker) {
            Party::Init => Origin {
                party: self.state.census().expected.pop_front().unwrap_or(IN_DOUBT),
                is_command: true,
            },
            party => Origin { party, is_command: false },
        };
        if self.held.remove(&child) {
            self.admit(child, origin);
        } else if !self.threads.contains_key(&child) {
            self.announced.insert(child, origin);
        }
    }

    /// Resumes the thread, now or once its origin is known.
    pub fn attached(&mut self, tid: Tid) {
        if self.threads.contains_key(&tid) {
            ptrace::resume(tid, 0);
        } else if let Some(origin) = self.announced.remove(&tid) {
            self.admit(tid, origin);
        } else {
            self.held.insert(tid);
        }
    }

    /// A thread that replaces its program takes over its leader's id.
    pub fn renamed(&mut self, former: Tid) {
        self.threads.remove(&former);
    }

    pub fn ended(&mut self, tid: Tid, end: End) {
        self.held.remove(&tid);
        let unseen = self.announced.remove(&tid).map(|origin| (tid, origin));
        let Some((_, origin)) = self.threads.remove(&tid).or(unseen).filter(|(process, _)| *process == tid)
        else {
            return;
        };
        let mut census = self.state.census();
        census.processes.remove(&tid);
        if origin.is_command {
            census.ends.push((origin.party, end));
        }
        let init_is_idle = census.expected.is_empty();
        drop(census);
        // A maker that is killed in the act never reports its child, which falls to init.
        let is_orphan = |child: &Tid| init_is_idle && status_field(*child, "PPid:") == Some(self.init);
        for orphan in self.held.extract_if(is_orphan).collect::<Vec<_>>() {
            self.admit(orphan, Origin { party: IN_DOUBT, is_command: false });
        }
    }

    fn admit(&mut self, tid: Tid, origin: Origin) {
        let process = status_field(tid, "Tgid:").unwrap_or(tid);
        self.threads.insert(tid, (process, origin));
        if process == tid {
            self.state.census().processes.insert(tid, origin.party);
        }
        ptrace::resume(tid, 0);
    }
}

fn status_field(tid: Tid, name: &str) -> Option<Tid> {
    let status = std::fs::read(format!("/proc/{tid}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}
