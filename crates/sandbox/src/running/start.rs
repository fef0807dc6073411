//! Starts a sandbox, the threads that watch it, and the target.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use rustix::process::{Pid, PidfdFlags};

use super::{Sandbox, spawn};
use crate::backend::Backend;
use crate::bubblewrap::Started;
use crate::census::Party;
use crate::control::{Control, Program, Request};
use crate::coverage::Coverage;
use crate::error::{Doing, Error};
use crate::files::{Root, Scene};
use crate::identity::Identity;
use crate::network::{self, Sockets, StandIn};
use crate::readings::Pipes;
use crate::state::State;
use crate::trace::{self, Tracer};
use crate::watchdog;
use crate::world::World;

impl Sandbox {
    pub fn launch(world: &Arc<World>) -> Result<(Self, Pipes), Error> {
        Self::launch_unless(world, || false)
    }

    /// Like [`Self::launch`], but each wait for a setup step, in a later reset too, ends with
    /// [`Error::GaveUp`] once `give_up` holds.
    pub fn launch_unless(
        world: &Arc<World>,
        give_up: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<(Self, Pipes), Error> {
        let (mut sandbox, pipes) = Self::empty(world)?;
        sandbox.start(world, &|word| word.to_owned(), give_up).map(|()| (sandbox, pipes))
    }

    /// Runs the target in an [empty](Self::empty) sandbox, with each word of its commands put through `fill`.
    pub fn start(
        &mut self,
        world: &World,
        fill: &dyn Fn(&str) -> String,
        give_up: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let (programs, identity) = (world.programs(), world.orders.identity);
        if let Some(timeout) = world.setup_timeout {
            let (state, control, give_up) = (self.state.clone(), self.control.clone(), Box::new(give_up));
            let backend =
                Backend { steps: programs.steps, timeout, identity, state, control, give_up, runs: 0 };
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
            let ((input, to_target), (from_target, output)) = (io::pipe()?, io::pipe()?);
            ends = vec![OwnedFd::from(input), output.into()];
            self.more_pipes.push(Pipes { to_target: to_target.into(), from_target: from_target.into() });
        }
        let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
        ends.iter().try_for_each(|end| identity.hand_over(*end))?;
        self.state.census().expected.push_back(Party::Server(index));
        // If init has left, `end` and the log say why.
        let _ = self.control.tell(&Request::Server(program), &ends);
        Ok(())
    }

    /// A sandbox in which only init runs.
    pub fn empty(world: &Arc<World>) -> Result<(Self, Pipes), Error> {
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
        let Started { mut bubblewrap, init, control, to_target, from_target, log } =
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
            if orders.is_observed {
                trace::seize(init).doing("trace its processes")?;
            }
            let control = Control::open(control, orders).doing("send its orders")?;
            let log =
                log.try_clone().and_then(|log| Ok(rustix::io::ioctl_fionbio(&log, true).map(|()| log)?));
            Ok((
                Arc::new(State::new(handle, init, log.doing("open its log")?)),
                root,
                sockets,
                scene,
                Arc::new(control),
            ))
        };
        let (state, root, sockets, scene, control) = prepare().inspect_err(|_: &Error| {
            let _ = bubblewrap.kill();
            let _ = bubblewrap.wait();
        })?;

        let tracer =
            Tracer::new(init, root.clone(), state.clone(), layout.read_only.clone(), &orders.working_folder);
        let resolves_names = sockets.name_server.is_some();
        let (watched, served, limits) = (state.clone(), state.clone(), orders.limits);
        let stand_in = Arc::new(StandIn::new(world.services.clone()));
        let outside = stand_in.clone();
        let threads = vec![
            spawn("watchdog", move || watchdog::watch(log, &watched, &root, limits))?,
            spawn("network", move || network::serve(&sockets, served.init(), &served.effects, &outside))?,
        ];
        let (backend, more_pipes) = (None, Vec::new());
        let sandbox = Self {
            state,
            scene,
            plumbing: HashSet::new(),
            coverage,
            stand_in,
            threads,
            resolves_names,
            control,
            backend,
            more_pipes,
        };
        Ok((sandbox, Pipes { to_target, from_target }, tracer))
    }
}
