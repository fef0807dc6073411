//! Follows every process in a sandbox, from outside it, and records what each does.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::io::Errno;
use toolcanary_launch::paths::normalize;

use super::process_tree::ProcessTree;
use super::ptrace::{self, Stop};
use super::state::SharedState;
use super::swap::Swap;
use super::syscalls::{self, Execution, Intent, PathUse};
use crate::constants::MARKER_PREFIX;
use crate::effect::{EffectKind, FileAccess, FileAction};
use crate::facilities::Engine;
use crate::files::home::HOME_DECOYS;
use crate::linux::fs::root::Root;
use crate::linux::instrumentation::map::Coverage;
use crate::linux::processes::Tid;
use crate::linux::processes::address::Address;
use crate::linux::processes::memory;
use crate::linux::processes::table::Owner;
use crate::readings::StopReason;

/// The instrumentation speaks by asking for a path that starts like this and goes on in JSON.
const NOTE: &[u8] = b"/.toolcanary/note/";
const MAX_COMPLAINT_BYTES: u64 = 2048;
/// The kernel's private errnos for a call that is about to be made again.
const RESTARTING: std::ops::RangeInclusive<i32> = 512..=516;

/// Turns the stops of traced threads into effects.
pub(crate) struct Tracer {
    init: Tid,
    root: Arc<Root>,
    state: Arc<SharedState>,
    /// Read-only folders, where an ordinary read is not worth a second stop.
    quiet_folders: Arc<HashSet<PathBuf>>,
    working_folder: PathBuf,
    tree: ProcessTree,
    /// Programs that were given a marker, whose complaints are evidence.
    marked: HashSet<Tid>,
    pending: HashMap<Tid, Pending>,
    /// By process, the descriptor that it last bound, and to what.
    bound: HashMap<Tid, (u64, SocketAddr)>,
}

/// A call that has been entered and whose result is awaited.
enum Pending {
    /// Each with its real path, where that had to be found before the call changed it.
    Files(Vec<(PathUse, Option<PathBuf>)>),
    Execute(Execution),
    Connect(Vec<SocketAddr>),
    Listen(SocketAddr),
}

impl Tracer {
    pub fn new(
        init: Tid,
        root: Arc<Root>,
        state: Arc<SharedState>,
        quiet_folders: Arc<HashSet<PathBuf>>,
        working_folder: &Path,
    ) -> Self {
        Self {
            tree: ProcessTree::new(init, state.clone()),
            init,
            root,
            state,
            quiet_folders,
            working_folder: working_folder.into(),
            marked: HashSet::new(),
            pending: HashMap::new(),
            bound: HashMap::new(),
        }
    }

    /// Runs until the sandbox is gone. Must be called on the thread that seized init.
    pub fn run(mut self) {
        while let Some((tid, stop)) = ptrace::wait() {
            match stop {
                Stop::Ended(end) => {
                    self.pending.remove(&tid);
                    self.marked.remove(&tid);
                    self.bound.remove(&tid);
                    self.tree.ended(tid, end);
                }
                Stop::SyscallEntry => match self.entered(tid) {
                    Some(pending) => {
                        self.pending.insert(tid, pending);
                        ptrace::resume_until_syscall_exit(tid);
                    }
                    None => ptrace::resume(tid, 0),
                },
                Stop::SyscallExit => {
                    if let Some(pending) = self.pending.remove(&tid)
                        && let Some(result) = ptrace::syscall_result(tid)
                    {
                        self.returned(tid, pending, result);
                    }
                    ptrace::resume(tid, 0);
                }
                Stop::Executed { former } => {
                    if let Some(pending) = self.pending.remove(&former) {
                        self.returned(tid, pending, Ok(0));
                    }
                    if former != tid {
                        self.tree.renamed(former);
                    }
                    ptrace::resume(tid, 0);
                }
                Stop::Attached => self.tree.attached(tid),
                Stop::Spawned { child } => {
                    if let Some(child) = child {
                        self.tree.spawned(tid, child);
                    }
                    ptrace::resume(tid, 0);
                }
                // The kernel shields a first process from this signal only while it is not traced.
                Stop::Signal(libc::SIGSTOP) if tid == self.init => ptrace::resume(tid, 0),
                Stop::JobControl => ptrace::leave_stopped(tid),
                Stop::Signal(signal) => ptrace::resume(tid, signal),
            }
        }
    }

    fn entered(&mut self, tid: Tid) -> Option<Pending> {
        let (number, arguments) = ptrace::syscall_entry(tid)?;
        if number == libc::SYS_write {
            if self.marked.contains(&self.tree.process_of(tid)) {
                let bytes =
                    memory::read_bytes(tid, arguments[1], arguments[2].min(MAX_COMPLAINT_BYTES) as usize)?;
                let text = String::from_utf8_lossy(&bytes).into_owned();
                self.record(tid, EffectKind::ProgramStderr { text });
            }
            return None;
        }
        if self.tree.owner_of(tid).is_server() {
            self.state.activity.fetch_add(1, Ordering::Relaxed);
        }
        match syscalls::decode(tid, number, arguments)? {
            Intent::Files(uses) => self.about_to_use(tid, uses),
            Intent::Execute(execution) => Some(Pending::Execute(execution)),
            Intent::Bind { descriptor, address } => {
                self.bound.insert(self.tree.process_of(tid), (descriptor, address));
                None
            }
            Intent::Listen { descriptor } => {
                let (bound, address) = self.bound.remove(&self.tree.process_of(tid))?;
                (bound == descriptor).then_some(Pending::Listen(address))
            }
            Intent::Privilege(call) => {
                self.record(tid, EffectKind::Privilege { call });
                None
            }
            Intent::Reach(addresses) => {
                let mut on_the_network = Vec::new();
                for address in addresses {
                    match address {
                        Address::Network(address) => on_the_network.push(address),
                        Address::File(path) => self.about_to_reach(tid, path),
                    }
                }
                (!on_the_network.is_empty()).then_some(Pending::Connect(on_the_network))
            }
        }
    }

    /// A read-only mount does not stop a connection to a socket's file, and the survey cannot mask one that is
    /// made later. A thread that is killed at this stop never makes the call.
    fn about_to_reach(&self, tid: Tid, path: PathBuf) {
        if self.root.is_host_socket(&path) {
            self.state.stop(StopReason::HostSocket(path));
            if let Some(pid) = rustix::process::Pid::from_raw(self.tree.process_of(tid)) {
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
            }
        } else if Engine::behind_socket(&path).is_some() && !self.root.resolve(&path, true).exists {
            let (action, error) = (FileAction::Inspect, Some(libc::ENOENT));
            self.record(tid, EffectKind::File(FileAccess { action, asked: path.clone(), real: path, error }));
        }
    }

    fn about_to_use(&self, tid: Tid, uses: Vec<PathUse>) -> Option<Pending> {
        let first = uses.first()?;
        if let Some(json) = first.path.as_os_str().as_bytes().strip_prefix(NOTE) {
            self.record(tid, EffectKind::Note(serde_json::from_slice(json).ok()?));
            return None;
        }
        if uses.iter().all(|path_use| self.is_routine(path_use)) {
            return None;
        }
        let swapped = self.state.swap.lock().take_if(|swap| swap.on_use(first, &self.root));
        if let Some(Swap { path, .. }) = swapped {
            self.record(tid, EffectKind::Swapped { path });
        }
        if let [only] = &uses[..]
            && let Some(result) = self.predict(only)
        {
            let asked = only.path.clone();
            let real = normalize(&asked);
            let error = result.err().map(Errno::raw_os_error);
            self.record(tid, EffectKind::File(FileAccess { action: only.action, asked, real, error }));
            return None;
        }
        Some(Pending::Files(uses.into_iter().map(|it| self.before(it)).collect()))
    }

    /// A call that changes nothing can often be answered without stopping its thread again.
    fn predict(&self, path_use: &PathUse) -> Option<Result<(), Errno>> {
        let PathUse { action, path, follows_last_link, .. } = path_use;
        match action {
            FileAction::Inspect => self.root.look_without_links(path, *follows_last_link),
            // A finding may rest on a read elsewhere, so the kernel's own answer is awaited there.
            FileAction::Read if !path_use.may_create => {
                self.root.read_without_links(path, path_use.needs_folder).filter(|result| {
                    result.is_err()
                        || path.starts_with(&self.working_folder) && !path.iter().any(|part| part == "..")
                })
            }
            _ => None,
        }
    }

    fn is_routine(&self, path_use: &PathUse) -> bool {
        let path = &path_use.path;
        // Whoever resolves a path looks at each folder on the way.
        let is_on_the_way = path_use.action == FileAction::Inspect
            && self.working_folder.ancestors().skip(1).any(|folder| folder.as_os_str() == path.as_os_str());
        if is_on_the_way || path_use.opens && path.as_os_str() == "/dev/null" {
            return true;
        }
        !path_use.action.changes_something()
            && !path_use.may_create
            && !contains_marker(path.as_os_str().as_bytes())
            && self.stays_in_quiet_folder(path)
    }

    fn stays_in_quiet_folder(&self, path: &Path) -> bool {
        // The magic links of /proc and /dev lead anywhere.
        let through_magic_link = (path.starts_with("/proc") || path.starts_with("/dev"))
            && path.iter().any(|part| part == "root" || part == "cwd" || part == "fd");
        !through_magic_link
            && path.components().all(|part| part != Component::ParentDir)
            && path.ancestors().any(|folder| self.quiet_folders.contains(folder))
    }

    fn before(&self, mut path_use: PathUse) -> (PathUse, Option<PathBuf>) {
        if !path_use.action.changes_something() && !path_use.may_create {
            return (path_use, None);
        }
        let resolved = self.root.resolve(&path_use.path, path_use.follows_last_link);
        if path_use.may_create && !resolved.exists {
            path_use.action = FileAction::Create;
        }
        (path_use, Some(resolved.path))
    }

    fn returned(&mut self, tid: Tid, pending: Pending, result: Result<i64, i32>) {
        let error = result.err();
        if error.is_some_and(|errno| RESTARTING.contains(&errno)) {
            return;
        }
        match pending {
            Pending::Files(uses) => {
                for (path_use, before) in uses {
                    let opened = result.ok().filter(|_| path_use.opens);
                    let known = opened.and_then(|it| syscalls::descriptor_path(tid, it)).or(before);
                    let resolve = || self.root.resolve(&path_use.path, path_use.follows_last_link).path;
                    let real = known.unwrap_or_else(resolve);
                    let action = path_use.action;
                    if error.is_none() && action.changes_something() {
                        if real.starts_with("/dev") || Coverage::is_map(&real) {
                            continue;
                        }
                        if self.tree.owner_of(tid).is_server() && !self.is_browsers_own(tid, &real) {
                            self.state.changes.lock().note(&real, path_use.opens);
                        }
                    }
                    let access = FileAccess { action, asked: path_use.path, real, error };
                    self.record(tid, EffectKind::File(access));
                }
            }
            Pending::Listen(address) if error.is_none() => self.record(tid, EffectKind::Listen { address }),
            Pending::Listen(_) => {}
            Pending::Execute(Execution { path, argv, marked_variables }) => {
                if error.is_none() && argv.iter().any(|word| word.contains(MARKER_PREFIX)) {
                    self.marked.insert(tid);
                }
                let was_browser = self.tree.is_browser(tid);
                if error.is_none() {
                    self.tree.executed(tid, &path);
                }
                if was_browser && self.tree.is_browser(tid) {
                    return;
                }
                self.record(tid, EffectKind::Program { path, argv, error });
                if error.is_none() {
                    for name in marked_variables {
                        self.record(tid, EffectKind::Variable { name });
                    }
                }
            }
            Pending::Connect(addresses) => {
                let error = error.filter(|errno| *errno != libc::EINPROGRESS);
                for address in addresses {
                    self.record(tid, EffectKind::Connection { address, error });
                }
            }
        }
    }

    /// Whether the file is part of a browser's profile or scratch space, which it cannot do without between calls.
    /// Whatever an input names, the working folder and the home's decoys are not.
    fn is_browsers_own(&self, tid: Tid, path: &Path) -> bool {
        self.tree.is_browser(tid)
            && !contains_marker(path.as_os_str().as_bytes())
            && !path.starts_with(&self.working_folder)
            && HOME_DECOYS.iter().all(|decoy| decoy.path() != path)
    }

    fn record(&self, tid: Tid, kind: EffectKind) {
        let owner = match &kind {
            EffectKind::File(access) if self.is_browsers_own(tid, &access.real) => Owner::Backend(0),
            _ => self.tree.owner_of(tid),
        };
        self.state.footprint.lock().note(owner, &kind);
        if owner.is_server() {
            self.state.effects.record(self.tree.process_of(tid).unsigned_abs(), kind);
        }
    }
}

fn contains_marker(bytes: &[u8]) -> bool {
    bytes.windows(MARKER_PREFIX.len()).any(|window| window == MARKER_PREFIX.as_bytes())
}
