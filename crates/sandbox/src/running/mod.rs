//! One running sandbox.

mod start;

use std::collections::HashSet;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::backend::{Backend, Step};
use crate::census::Party;
use crate::control::Control;
use crate::coverage::Coverage;
use crate::effect::Effect;
use crate::error::{Doing, Error};
use crate::files::{Decoy, DecoyKind, Scene};
use crate::network::{Outside, StandIn};
use crate::readings::{Pipes, Reset, Usage, Written};
use crate::state::{End, State};
use crate::trace::Swap;
use crate::{connector, usage};

const LARGEST_SOURCE: u64 = 32 << 20;

/// Dropping it ends every process inside.
pub struct Sandbox {
    state: Arc<State>,
    scene: Scene,
    plumbing: HashSet<usage::Descriptor>,
    coverage: Coverage,
    stand_in: Arc<StandIn>,
    threads: Vec<JoinHandle<()>>,
    resolves_names: bool,
    /// Init leaves when this closes.
    control: Arc<Control>,
    backend: Option<Backend>,
    more_pipes: Vec<Pipes>,
}

impl Sandbox {
    /// The pipes of the target's further commands, in their order. They are given once.
    pub fn take_more_pipes(&mut self) -> Vec<Pipes> {
        std::mem::take(&mut self.more_pipes)
    }

    /// The TCP addresses that the target's own processes listen on, IPv4 first.
    pub fn listening(&self) -> Vec<SocketAddr> {
        self.state.listening(Party::is_server)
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
        self.scene.root().append(file, text.as_bytes()).is_ok()
    }

    /// A file as the target sees it, unless it is very large.
    pub fn read(&self, file: &Path) -> Option<Vec<u8>> {
        self.scene.root().read_end(file, LARGEST_SOURCE).ok().filter(|it| (it.len() as u64) < LARGEST_SOURCE)
    }

    /// Adds what comes through a pipe to the log, so that its writer never waits.
    pub fn drain_into_log(&mut self, output: OwnedFd) {
        if let Err(error) = self.state.log.follow(output) {
            self.state.stop(format!("its output could not be read: {error}"));
        }
    }

    /// Runs the setup's `reset`, if there is one. After a failure the sandbox is not to be used again.
    pub fn reset_backend(&mut self) -> Result<(), Error> {
        self.backend.as_mut().map_or(Ok(()), |backend| backend.complete(Step::Reset))
    }

    /// Makes the files as they are now the state that [`Self::reset`] returns to.
    pub fn mark_ready(&mut self) {
        self.scene.accept(self.state.take_changes());
        self.plumbing = usage::plumbing(&self.state.processes());
    }

    /// Whether it could be planted: its place may be taken, or lie in a read-only mount.
    pub fn plant(&mut self, decoy: &Decoy) -> bool {
        let is_planted = self.scene.plant(decoy).is_ok();
        if let (true, DecoyKind::Swap { target, after }) = (is_planted, &decoy.kind) {
            *self.state.swap() = Some(Swap::new(&decoy.path, target, *after));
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
        let uses = self.scene.decoy_uses().into_iter().map(|kind| Effect { process: 0, at, kind });
        self.without_backend(uses.collect())
    }

    fn without_backend(&self, mut effects: Vec<Effect>) -> Vec<Effect> {
        if self.backend.is_some() {
            let footprint = self.state.footprint();
            effects.retain(|effect| !footprint.explains(&effect.kind));
        }
        effects
    }

    /// The files that the target has changed since the last reading or reset.
    /// Comes after [`Self::decoy_uses`], since it reads them.
    pub fn take_written(&mut self) -> Vec<Written> {
        self.scene.written(&self.state.touched())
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

    /// The end of what the target has written to standard error since the last reading.
    pub fn take_log(&mut self) -> String {
        self.state.drain_log();
        self.state.log.take()
    }

    /// Removes the decoys and undoes the target's changes to its files.
    pub fn reset(&mut self) -> Reset {
        let state = &self.state;
        let mut footprint = state.footprint();
        footprint.forget_decoys();
        *state.swap() = None;
        self.scene
            .reset(state.take_changes(), &footprint, || usage::open_files(&state.processes(), &self.plumbing))
    }

    /// Puts a folder back as it was, for a sandbox whose changes are [not observed](World::unobserved).
    #[doc(hidden)]
    pub fn restore(&mut self, folder: &Path) -> Reset {
        self.state.note_change(folder, false);
        self.reset()
    }

    /// How a command of the target's ended, if any has.
    pub fn end(&self) -> Option<End> {
        self.state.census().end().cloned()
    }

    /// A test that any thread can make. A launcher that exits with success may have left the real
    /// server running, so that alone is not death.
    pub fn death_watch(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let state = self.state.clone();
        move || state.census().death().is_some()
    }

    pub fn process_count(&self) -> usize {
        self.state.processes().len()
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
        self.state.kill();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    thread::Builder::new().name(name.to_owned()).spawn(work).doing("start a thread")
}
