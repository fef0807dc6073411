//! Keeps track of which process each thread belongs to, and whose each process is.
//!
//! A parent can be chosen with `CLONE_PARENT`, so only the kernel's word on who made a thread is
//! believed. A new thread that stops before that word has come is held until it does.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::ptrace;
use super::state::SharedState;
use crate::facilities::browser;
use crate::linux::processes::table::Owner;
use crate::linux::processes::{Tid, usage};
use crate::readings::Exit;

/// Whose a thread is when nothing says otherwise.
const IN_DOUBT: Owner = Owner::Server(0);

/// What a thread inherits from the one that made it.
#[derive(Clone, Copy)]
struct Lineage {
    owner: Owner,
    /// Whether init made it, so that its end is that of a command.
    is_command: bool,
    /// Whether it is the machine's browser, or a process of that.
    is_browser: bool,
}

/// The tracer's record of every thread in a sandbox.
pub(super) struct ProcessTree {
    init: Tid,
    state: Arc<SharedState>,
    /// Each live thread's process and lineage.
    threads: HashMap<Tid, (Tid, Lineage)>,
    announced: HashMap<Tid, Lineage>,
    held: HashSet<Tid>,
}

impl ProcessTree {
    pub fn new(init: Tid, state: Arc<SharedState>) -> Self {
        let threads = HashMap::from([(
            init,
            (init, Lineage { owner: Owner::Init, is_command: true, is_browser: false }),
        )]);
        Self { init, state, threads, announced: HashMap::new(), held: HashSet::new() }
    }

    pub fn process_of(&self, tid: Tid) -> Tid {
        self.threads.get(&tid).map_or(tid, |(process, _)| *process)
    }

    pub fn owner_of(&self, tid: Tid) -> Owner {
        self.threads.get(&tid).map_or(IN_DOUBT, |(_, lineage)| lineage.owner)
    }

    pub fn is_browser(&self, tid: Tid) -> bool {
        self.threads.get(&tid).is_some_and(|(_, lineage)| lineage.is_browser)
    }

    /// For a thread that has started this program. A browser starts its own processes as `/proc/self/exe`.
    pub fn executed(&mut self, tid: Tid, program: &Path) {
        if let Some((_, lineage)) = self.threads.get_mut(&tid) {
            let is_its_part =
                program == "/proc/self/exe" || program.parent().is_some_and(browser::is_its_folder);
            lineage.is_browser = browser::is_the_program(program) || lineage.is_browser && is_its_part;
            if lineage.is_browser {
                self.state.table.lock().note_browser(tid);
            }
        }
    }

    pub fn spawned(&mut self, maker: Tid, child: Tid) {
        let lineage = match self.owner_of(maker) {
            Owner::Init => {
                let owner = self.state.table.lock().expected.pop_front().unwrap_or(IN_DOUBT);
                Lineage { owner, is_command: true, is_browser: false }
            }
            owner => Lineage { owner, is_command: false, is_browser: self.is_browser(maker) },
        };
        if self.held.remove(&child) {
            self.admit(child, lineage);
        } else if !self.threads.contains_key(&child) {
            self.announced.insert(child, lineage);
            // Its maker may end before it first stops, and must not seem to have left nothing running.
            self.enter(child, lineage);
        }
    }

    /// Resumes the thread, now or once its lineage is known.
    pub fn attached(&mut self, tid: Tid) {
        if self.threads.contains_key(&tid) {
            ptrace::resume(tid, 0);
        } else if let Some(lineage) = self.announced.remove(&tid) {
            self.admit(tid, lineage);
        } else {
            self.held.insert(tid);
        }
    }

    /// A thread that replaces its program takes over its leader's id.
    pub fn renamed(&mut self, former: Tid) {
        self.threads.remove(&former);
    }

    pub fn ended(&mut self, tid: Tid, end: Exit) {
        self.held.remove(&tid);
        let unseen = self.announced.remove(&tid).map(|lineage| (tid, lineage));
        let Some((_, lineage)) = self.threads.remove(&tid).or(unseen).filter(|(process, _)| *process == tid)
        else {
            return;
        };
        if lineage.is_command && lineage.owner.is_server() {
            debug!(pid = tid, "the server {end}");
        }
        self.state.table.lock().remove(tid, lineage.is_command.then_some((lineage.owner, end)));
        let init_is_idle = self.state.table.lock().expected.is_empty();
        // A maker that is killed in the act never reports its child, which falls to init.
        let is_orphan = |child: &Tid| init_is_idle && usage::status_field(*child, "PPid:") == Some(self.init);
        for orphan in self.held.extract_if(is_orphan).collect::<Vec<_>>() {
            self.admit(orphan, Lineage { owner: IN_DOUBT, is_command: false, is_browser: false });
        }
    }

    fn admit(&mut self, tid: Tid, lineage: Lineage) {
        let process = self.enter(tid, lineage);
        self.threads.insert(tid, (process, lineage));
        ptrace::resume(tid, 0);
    }

    /// Puts a new process in the table. Returns the process that the thread belongs to.
    fn enter(&self, tid: Tid, lineage: Lineage) -> Tid {
        let process = usage::status_field(tid, "Tgid:").unwrap_or(tid);
        if process == tid {
            let mut table = self.state.table.lock();
            table.add(tid, lineage.owner);
            if lineage.is_browser {
                table.note_browser(tid);
            }
        }
        process
    }
}
