//! One running sandbox.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags};

use crate::bubblewrap::Started;
use crate::coverage::Coverage;
use crate::effect::Effect;
use crate::error::{Doing, Error};
use crate::files::{Decoy, Reset, Root, Scene};
use crate::network::{self, Sockets};
use crate::state::{End, State};
use crate::trace::{self, Tracer};
use crate::world::World;
use crate::{usage, watchdog};

/// The target's standard input and output.
pub struct Pipes {
    pub to_target: OwnedFd,
    pub from_target: OwnedFd,
}

/// Dropping it ends every process inside.
pub struct Sandbox {
    state: Arc<State>,
    scene: Scene,
    coverage: Coverage,
    threads: Vec<JoinHandle<()>>,
    resolves_names: bool,
    /// Init leaves when this closes.
    _control: UnixStream,
}

impl Sandbox {
    pub fn launch(world: &Arc<World>) -> Result<(Self, Pipes), Error> {
        let (sender, receiver) = mpsc::channel();
        let world = Arc::clone(world);
        // Both ptrace and the parent-death signal belong to a thread, so one thread does it all.
        let tracer = spawn("tracer", move || match Self::set_up(&world) {
            Ok((sandbox, pipes, tracer)) => {
                let _ = sender.send(Ok((sandbox, pipes)));
                tracer.run();
            }
            Err(error) => drop(sender.send(Err(error))),
        })?;
        let (mut sandbox, pipes) = receiver.recv().map_err(io::Error::other).doing("start its tracer")??;
        sandbox.threads.push(tracer);
        Ok((sandbox, pipes))
    }

    fn set_up(world: &World) -> Result<(Self, Pipes, Tracer), Error> {
        let layout = world.layout();
        let coverage = Coverage::new().doing("make the coverage map")?;
        let orders = &world.orders;
        let Started { mut bubblewrap, init, mut control, to_target, from_target, log } =
            world.bubblewrap.start(&layout, orders.identity, orders.limits, coverage.descriptor())?;
        let prepare = || {
            let pid = Pid::from_raw(init).ok_or(io::ErrorKind::NotFound).doing("find its first process")?;
            let handle =
                rustix::process::pidfd_open(pid, PidfdFlags::empty()).doing("hold its first process")?;
            let root = Root::open(&PathBuf::from(format!("/proc/{init}/root")), orders.identity.owner());
            let root = Arc::new(root.doing("open its files")?);
            let sockets = Sockets::collect(init, &control).doing("set up its listeners")?;
            let scene = Scene::furnish(root.clone(), layout.tree.clone(), world.workspace().map(Into::into));
            let scene = scene.doing("furnish its files")?;
            trace::seize(init).doing("trace its processes")?;
            Ok((Arc::new(State::new(handle)), root, sockets, scene))
        };
        let (state, root, sockets, scene) = prepare().inspect_err(|_: &Error| {
            let _ = bubblewrap.kill();
            let _ = bubblewrap.wait();
        })?;

        let tracer = Tracer::new(init, root.clone(), state.clone(), layout.read_only.clone());
        let resolves_names = sockets.name_server.is_some();
        let (watched, served, limits) = (state.clone(), state.clone(), orders.limits);
        let threads = vec![
            spawn("watchdog", move || watchdog::watch(log, &watched, &root, limits))?,
            spawn("network", move || network::serve(&sockets, &served))?,
        ];
        let line = serde_json::to_string(orders).doing("write its orders")? + "\n";
        control.write_all(line.as_bytes()).doing("send its orders")?;
        let sandbox = Self { state, scene, coverage, threads, resolves_names, _control: control };
        Ok((sandbox, Pipes { to_target, from_target }, tracer))
    }

    /// Makes the files as they are now the state that [`Self::reset`] returns to.
    pub fn mark_ready(&mut self) {
        self.scene.accept(self.state.take_changes());
    }

    /// Whether it could be planted: its place may be taken, or lie in a read-only mount.
    pub fn plant(&mut self, decoy: &Decoy) -> bool {
        self.scene.plant(decoy).is_ok()
    }

    /// What the target has done since the last reading.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.state.effects.take()
    }

    /// Which of the planted decoys have been read or changed.
    pub fn decoy_uses(&self) -> Vec<Effect> {
        let at = Instant::now();
        self.scene.decoy_uses().into_iter().map(|kind| Effect { process: 0, at, kind }).collect()
    }

    /// The slots of the coverage map that were hit since the last reading.
    pub fn take_coverage(&mut self) -> Vec<u16> {
        self.coverage.take()
    }

    /// The end of what the target has written to standard error since the last reading.
    pub fn take_log(&mut self) -> String {
        self.state.take_log()
    }

    /// Removes the decoys and undoes the target's changes to its files.
    pub fn reset(&mut self) -> Reset {
        let state = &self.state;
        self.scene.reset(state.take_changes(), || usage::open_files(&state.processes()))
    }

    pub fn end(&self) -> Option<End> {
        self.state.end()
    }

    /// A test that any thread can make. A launcher that exits with success may have left the real
    /// server running, so that alone is not death.
    pub fn death_watch(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let state = self.state.clone();
        move || state.end().is_some_and(|end| end != End::Exited(0) || state.processes().is_empty())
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
