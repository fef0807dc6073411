//! One running sandbox.

use std::collections::HashSet;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Child;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags};
use tracing::debug;

use super::backend::Backend;
use super::fs::root::Root;
use super::fs::snapshot::FsSnapshot;
use super::instrumentation::map::Coverage;
use super::isolation::bubblewrap::Started;
use super::isolation::connector;
use super::isolation::control::{Control, InitRequest, Program};
use super::isolation::identity::Identity;
use super::processes::affinity::Affinity;
use super::processes::table::Owner;
use super::processes::{Tid, children, usage};
use super::spec::SandboxSpec;
use super::trace::state::SharedState;
use super::trace::swap::Swap;
use super::trace::tracer::Tracer;
use super::trace::{ptrace, watchdog};
use crate::effect::Effect;
use crate::error::{Doing, Error};
use crate::files::decoy::{Decoy, DecoyKind};
use crate::network::{self, Outside, Sockets, StandIn};
use crate::readings::{ChildWatch, Exit, FileChange, Pipes, Reset, StopReason, Usage};
use crate::setup::SetupStep;

const MAX_READ_BYTES: u64 = 32 << 20;

/// A running sandbox, from which effects, coverage and the log are read.
///
/// Dropping it ends every process inside.
pub struct Sandbox {
    state: Arc<SharedState>,
    snapshot: FsSnapshot,
    event_descriptors: HashSet<usage::Descriptor>,
    coverage: Coverage,
    affinity: Affinity,
    stand_in: Arc<StandIn>,
    threads: Vec<JoinHandle<()>>,
    resolves_names: bool,
    /// Init leaves when this closes.
    control: Arc<Control>,
    backend: Option<Backend>,
    more_pipes: Vec<Pipes>,
}

impl Sandbox {
    /// Starts a sandbox and the target in it.
    pub fn launch(spec: &Arc<SandboxSpec>) -> Result<(Self, Pipes), Error> {
        let (mut sandbox, pipes) = Self::empty(spec)?;
        sandbox.start(spec, &|word| word.to_owned(), || false)?;
        Ok((sandbox, pipes))
    }

    /// Runs the target in an [empty](Self::empty) sandbox, with each word of its commands put through `fill`. Each wait
    /// for a setup step, in a later reset too, ends with [`Error::GaveUp`] once `give_up` holds.
    pub fn start(
        &mut self,
        spec: &SandboxSpec,
        fill: &dyn Fn(&str) -> String,
        give_up: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let programs = spec.programs();
        let identity = spec.config.identity;
        if !programs.steps.is_empty() {
            let timeout = spec.setup_timeout();
            let state = self.state.clone();
            let control = self.control.clone();
            let backend = Backend::new(programs.steps, timeout, identity, state, control, Box::new(give_up));
            self.backend.insert(backend).start()?;
        }
        for (index, mut program) in programs.servers.into_iter().enumerate() {
            program.argv = program.argv.iter().map(|word| fill(word)).collect();
            self.start_server(index, program, identity).doing("start a server")?;
        }
        Ok(())
    }

    fn start_server(&mut self, index: usize, program: Program, identity: Identity) -> io::Result<()> {
        let mut ends = Vec::new();
        if index > 0 {
            let (input, to_target) = io::pipe()?;
            let (from_target, output) = io::pipe()?;
            ends = vec![OwnedFd::from(input), output.into()];
            self.more_pipes.push(Pipes { to_target: to_target.into(), from_target: from_target.into() });
        }
        let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
        for end in &ends {
            identity.hand_over(*end)?;
        }
        debug!(program = program.argv.first(), variables = ?program.env.keys(), "starting the server");
        self.state.table.lock().expected.push_back(Owner::Server(index));
        // If init has left, `end` and the log say why.
        let _ = self.control.tell(&InitRequest::Server(program), &ends);
        Ok(())
    }

    /// A sandbox in which only init runs.
    pub fn empty(spec: &Arc<SandboxSpec>) -> Result<(Self, Pipes), Error> {
        let (sender, receiver) = mpsc::channel();
        let spec = Arc::clone(spec);
        // Both ptrace and the parent-death signal belong to a thread, so one thread does it all.
        let tracer = spawn("tracer", move || match Self::set_up(&spec) {
            Ok((sandbox, pipes, tracer)) => {
                let _ = sender.send(Ok((sandbox, pipes)));
                tracer.run();
            }
            Err(error) => _ = sender.send(Err(error)),
        })?;
        let (mut sandbox, pipes) = receiver.recv().map_err(io::Error::other).doing("start its tracer")??;
        sandbox.threads.push(tracer);
        Ok((sandbox, pipes))
    }

    fn set_up(spec: &SandboxSpec) -> Result<(Self, Pipes, Tracer), Error> {
        let affinity = Affinity::of_tracer();
        let layout = spec.layout();
        let coverage = Coverage::new().doing("make the coverage map")?;
        let config = &spec.config;
        let started =
            spec.bubblewrap.start(&layout, config.identity, config.limits, coverage.descriptor())?;
        let Started { bubblewrap, init, control, pipes, log } = started;
        let mut bubblewrap = KilledOnFailure(Some(bubblewrap));
        let pid = Pid::from_raw(init).ok_or(io::ErrorKind::NotFound).doing("find its first process")?;
        let handle = rustix::process::pidfd_open(pid, PidfdFlags::empty()).doing("hold its first process")?;
        let root = Root::open(format!("/proc/{init}/root").as_ref(), config.identity.owner());
        let root = Arc::new(root.doing("open its files")?);
        let sockets = Sockets::collect(init, &control, &spec.network()).doing("set up its listeners")?;
        let snapshot =
            FsSnapshot::create(root.clone(), layout.tree.clone(), spec.workspace().map(Into::into));
        let snapshot = snapshot.doing("write its files")?;
        if config.is_observed {
            ptrace::seize(init).map_err(Error::Trace)?;
        }
        let control = Arc::new(Control::open(control, config).doing("configure its first process")?);
        rustix::io::ioctl_fionbio(&log, true).doing("open its log")?;
        let state = Arc::new(SharedState::new(handle, init, log.try_clone().doing("open its log")?));
        // From here on the tracer waits for it.
        bubblewrap.0 = None;

        let quiet_folders = layout.read_only.clone();
        let tracer = Tracer::new(init, root.clone(), state.clone(), quiet_folders, &config.working_folder);
        let resolves_names = sockets.name_server.is_some();
        let stand_in = Arc::new(StandIn::new(spec.services.clone()));
        let watchdog = spawn("watchdog", {
            let state = state.clone();
            let limits = config.limits;
            move || watchdog::watch(log, &state, &root, limits)
        })?;
        let network = spawn("network", {
            let state = state.clone();
            let stand_in = stand_in.clone();
            move || network::serve(&sockets, &state.init, &state.effects, &stand_in)
        })?;
        debug!(init, resolves_names, "started a sandbox");
        let sandbox = Self {
            state,
            snapshot,
            event_descriptors: HashSet::new(),
            coverage,
            affinity,
            stand_in,
            threads: vec![watchdog, network],
            resolves_names,
            control,
            backend: None,
            more_pipes: Vec::new(),
        };
        Ok((sandbox, pipes, tracer))
    }

    /// The pipes of the target's further commands, in their order. They are given once.
    pub fn take_more_pipes(&mut self) -> Vec<Pipes> {
        std::mem::take(&mut self.more_pipes)
    }

    /// The TCP addresses that the target's own processes listen on, IPv4 first.
    pub fn listening(&self) -> Vec<SocketAddr> {
        self.state.listening(Owner::is_server)
    }

    /// The ports that the target or its backend listens on.
    pub fn open_ports(&self) -> Vec<u16> {
        self.state.listening(|_| true).iter().map(SocketAddr::port).collect()
    }

    /// Lets any thread connect to an address inside. A wildcard address stands for loopback.
    pub fn connector(&self) -> impl Fn(SocketAddr) -> io::Result<TcpStream> + Send + Sync + use<> {
        let control = self.control.clone();
        move |address| connector::connect(&control, address)
    }

    /// Takes the connections that are made inside to this port of its loopback.
    pub fn listen(&self, port: u16) -> Result<TcpListener, Error> {
        connector::listen(&self.control, port).doing("listen on its loopback")
    }

    /// Adds to a file as another user would, and says whether it could.
    pub fn append(&self, file: &Path, text: &str) -> bool {
        self.snapshot.root.append(file, text.as_bytes()).is_ok()
    }

    /// A file as the target sees it, unless it is very large.
    pub fn read(&self, file: &Path) -> Option<Vec<u8>> {
        let bytes = self.snapshot.root.read_end(file, MAX_READ_BYTES).ok()?;
        ((bytes.len() as u64) < MAX_READ_BYTES).then_some(bytes)
    }

    /// Adds what comes through a pipe to the log, so that its writer never waits.
    pub fn drain_into_log(&mut self, output: OwnedFd) {
        if let Err(error) = self.state.log.follow(output) {
            self.state.stop(StopReason::UnreadOutput(error.to_string()));
        }
    }

    /// Runs the setup's `reset`, if there is one. After a failure the sandbox is not to be used again.
    pub fn reset_backend(&mut self) -> Result<(), Error> {
        self.backend.as_mut().map_or(Ok(()), |backend| backend.complete(SetupStep::Reset))
    }

    /// Makes the files as they are now the state that [`Self::reset`] returns to.
    pub fn mark_ready(&mut self) {
        let changes = std::mem::take(&mut *self.state.changes.lock());
        self.snapshot.accept(changes);
        self.event_descriptors = usage::event_descriptors(&self.state.processes());
    }

    /// Whether it could be planted: its place may be taken, or lie in a read-only mount.
    pub fn plant(&mut self, decoy: &Decoy) -> bool {
        let is_planted = self.snapshot.plant(decoy).is_ok();
        if is_planted && let DecoyKind::Swap { target, after } = &decoy.kind {
            *self.state.swap.lock() = Some(Swap::new(&decoy.path, target, *after));
        }
        is_planted
    }

    /// Takes effect at once, on open connections too. Call it before each input: it also re-arms a redirect.
    pub fn set_outside(&mut self, outside: &Outside) {
        self.stand_in.set(outside);
    }

    /// What the target has done since the last reading.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.without_backend(self.state.effects.take())
    }

    /// Which of the planted decoys have been read or changed.
    pub fn decoy_uses(&self) -> Vec<Effect> {
        let at = Instant::now();
        let uses = self.snapshot.decoy_uses().into_iter().map(|kind| Effect { process: 0, at, kind });
        self.without_backend(uses.collect())
    }

    fn without_backend(&self, mut effects: Vec<Effect>) -> Vec<Effect> {
        if self.backend.is_some() {
            let footprint = self.state.footprint.lock();
            effects.retain(|effect| !footprint.explains(&effect.kind));
        }
        effects
    }

    /// The files that the target has changed since the last reading or reset.
    /// Comes after [`Self::decoy_uses`], since it reads them.
    pub fn take_written(&mut self) -> Vec<FileChange> {
        let touched = self.state.changes.lock().paths.clone();
        self.snapshot.written(&touched)
    }

    /// A line of a file, as the target sees it. The first is 1.
    pub fn line_of(&self, file: &Path, number: usize) -> Option<String> {
        let bytes = self.read(file)?;
        let line = bytes.split(|byte| *byte == b'\n').nth(number.checked_sub(1)?)?;
        Some(String::from_utf8_lossy(line).trim().to_owned())
    }

    /// The slots of the coverage map that were hit since the last reading.
    pub fn take_coverage(&mut self) -> Vec<u16> {
        self.coverage.take()
    }

    /// Has the instrumentation note what these texts are compared with, until it is given none.
    pub fn watch_comparisons(&mut self, texts: &[String]) {
        self.coverage.watch(texts);
    }

    /// Keeps the target, its tracer and the calling thread on one core, where they take turns much faster. It is cheap
    /// enough to call before each request, and moves them on when another core is free.
    pub fn share_a_core(&mut self) {
        self.affinity.gather(|| self.state.processes());
    }

    /// Undoes [`Self::share_a_core`], for a call that may have use for more cores.
    pub fn use_all_cores(&mut self) {
        self.affinity.scatter(|| self.state.processes());
    }

    /// Whether the programs that a call has started have slept since the last look, or have computed for long.
    pub fn has_slow_children(&self, watch: &mut ChildWatch) -> bool {
        let children = self.children(watch);
        !children.is_empty() && children::are_slow(watch, &children, &self.state.processes())
    }

    /// Whether any program that the call has started still runs.
    pub fn has_children(&self, watch: &ChildWatch) -> bool {
        !self.children(watch).is_empty()
    }

    /// Ends the innermost of those programs. A script then goes on with its next line, as if its `sleep` were over.
    pub fn end_children(&self, watch: &mut ChildWatch) {
        let children = self.children(watch);
        children::end_innermost(watch, &children);
    }

    fn children(&self, watch: &ChildWatch) -> Vec<Tid> {
        self.state.table.lock().started_since(watch.call_began)
    }

    /// The end of what the target has written to standard error since the last reading.
    pub fn take_log(&mut self) -> String {
        self.state.drain_log();
        self.state.log.take()
    }

    /// Removes the decoys and undoes the target's changes to its files.
    pub fn reset(&mut self) -> Reset {
        let state = &self.state;
        let mut footprint = state.footprint.lock();
        footprint.forget_decoys();
        *state.swap.lock() = None;
        let changes = std::mem::take(&mut *state.changes.lock());
        let open_files = || usage::open_files(&state.processes(), &self.event_descriptors);
        self.snapshot.reset(changes, &footprint, open_files).unwrap_or_else(|reason| {
            debug!(%reason, "the files cannot be put back, so the server has to be restarted");
            Reset::Failed
        })
    }

    /// Puts a folder back as it was, for a sandbox whose changes are [not observed](SandboxSpec::unobserved).
    #[doc(hidden)]
    pub fn restore(&mut self, folder: &Path) -> Reset {
        self.state.changes.lock().note(folder, false);
        self.reset()
    }

    /// How a command of the target's ended, if any has.
    pub fn end(&self) -> Option<Exit> {
        self.state.table.lock().end().cloned()
    }

    /// A test that any thread can make. A launcher that exits with success may have left the real
    /// server running, so that alone is not death.
    pub fn death_watch(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let state = self.state.clone();
        move || state.table.lock().death().is_some()
    }

    /// A number that grows while the target is using files, programs or connections.
    pub fn activity(&self) -> u64 {
        self.state.activity.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub fn cpu_time(&self) -> Duration {
        usage::cpu_time(&self.state.processes())
    }

    /// Unlike [`Self::cpu_time`] it is exact and cheap, and leaves out the processes that have ended.
    pub fn cpu_clock(&self) -> Duration {
        self.state.processes().into_iter().filter_map(usage::cpu_clock).sum()
    }

    pub fn usage(&self) -> Usage {
        usage::of(&self.state.processes(), self.state.process_total())
    }

    /// The most memory that the target has held since the last reading, in bytes.
    pub fn take_memory_peak(&mut self) -> u64 {
        self.state.processes().into_iter().filter_map(usage::take_peak).sum()
    }

    /// False where the machine would not let us listen on low ports inside.
    pub fn resolves_names(&self) -> bool {
        self.resolves_names
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        debug!("ending a sandbox");
        self.affinity.scatter(Vec::new);
        self.state.kill();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Ends a bubblewrap whose sandbox could not be set up.
struct KilledOnFailure(Option<Child>);

impl Drop for KilledOnFailure {
    fn drop(&mut self) {
        if let Some(bubblewrap) = &mut self.0 {
            let _ = bubblewrap.kill();
            let _ = bubblewrap.wait();
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    thread::Builder::new().name(name.to_owned()).spawn(work).doing("start a thread")
}
