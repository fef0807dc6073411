//! Runs the workers, in one stretch or in several with a model's turn between them.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use toolcanary_report::Report;

use super::worker::Worker;
use super::{Search, Searched};
use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::lock;
use crate::observation::Observation;
use crate::options::{Event, Listener};
use crate::server::Server;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);
/// In multiples of the time that saving takes, which grows with the server.
const TIME_BETWEEN_SAVES: u32 = 100;

pub(crate) struct Legs<'a> {
    search: Mutex<Search<'a>>,
    launcher: &'a Launcher<'a>,
    listener: Listener<'a>,
    servers: Vec<Server<'a>>,
    /// Time between the legs is not the search's.
    searched: Duration,
    launches_before: u64,
    /// Why a worker gave up in the last leg, and whether another lasted.
    trouble: Option<(Error, bool)>,
}

impl<'a> Legs<'a> {
    pub fn new(
        search: Search<'a>,
        server: Server<'a>,
        launcher: &'a Launcher<'a>,
        listener: Listener<'a>,
    ) -> Self {
        let (search, servers, launches_before) = (Mutex::new(search), vec![server], launcher.launches());
        Self { search, launcher, listener, servers, searched: Duration::ZERO, launches_before, trouble: None }
    }

    pub fn search(&self) -> MutexGuard<'_, Search<'a>> {
        lock(&self.search)
    }

    /// Until that share of the budget is spent, or with `None` all of it.
    pub fn run(&mut self, pause_at: Option<f64>) {
        self.run_leg(pause_at);
        while self.search().has_tools_to_adopt(self.launcher) {
            self.search().adopt_tools(self.launcher);
            self.run_leg(pause_at);
        }
    }

    /// Ends early when the server lists new tools.
    fn run_leg(&mut self, pause_at: Option<f64>) {
        let (search, launcher, listener, started) =
            (&self.search, self.launcher, self.listener, Instant::now());
        lock(search).go_on(self.searched, pause_at);
        launcher.control.allow(launcher.options.time.map(|time| time.saturating_sub(self.searched)));
        let (ends, servers): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let spawn = |_| {
                let mut worker = Worker::new(search, launcher, self.servers.pop());
                scope.spawn(move || (worker.work(pause_at.is_none()), worker.into_server()))
            };
            let threads: Vec<_> = (0..launcher.options.workers).map(spawn).collect();
            let is_over = || threads.iter().all(|thread| thread.is_finished());
            let mut due = Instant::now() + CHECKPOINT_INTERVAL;
            while !is_over() && !launcher.control.must_stop() {
                if due <= Instant::now() {
                    let began = Instant::now();
                    let corpus = lock(search).corpus();
                    listener(Event::Checkpoint(&corpus));
                    due = Instant::now() + CHECKPOINT_INTERVAL.max(began.elapsed() * TIME_BETWEEN_SAVES);
                }
                let progress = lock(search).progress();
                listener(Event::Searching(progress));
                // Not `Control::wait`, whose frequent looks would take turns from the workers.
                std::thread::sleep(
                    launcher
                        .control
                        .time_left()
                        .map_or(PROGRESS_INTERVAL, |left| left.min(PROGRESS_INTERVAL)),
                );
            }
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .unzip()
        });
        let ended = ends.iter().flatten().max().copied();
        self.searched += ended.unwrap_or_else(Instant::now) - started;
        self.trouble = ends.into_iter().find_map(Result::err).map(|error| (error, ended.is_some()));
        self.servers = servers.into_iter().flatten().collect();
        launcher.control.allow(None);
        let corpus = self.search().corpus();
        listener(Event::Checkpoint(&corpus));
    }

    /// Runs an input between the legs, as a worker would. A probe gets the decoy that it turns out to lack.
    pub fn try_now(&mut self, input: Input) -> Option<Observation> {
        let mut worker = Worker::new(&self.search, self.launcher, self.servers.pop());
        let (marker, mut observation) = (input.probe.as_ref().map(|it| it.marker.clone()), None);
        let mut next = self.search().job_now(input);
        while let Some(job) = next {
            observation = worker.run(&job, job.input.claim.is_none()).ok().or(observation);
            next = marker.as_ref().and_then(|marker| self.search().job_following(job.subject, marker));
        }
        self.servers.extend(worker.into_server());
        observation
    }

    pub fn finish(self, report: &mut Report) -> Searched {
        let further_workers = self.launcher.options.workers as u64 - 1;
        report.stats.seconds = self.searched.as_millis() as f64 / 1000.0;
        report.stats.restarts =
            (self.launcher.launches() - self.launches_before).saturating_sub(further_workers);
        if let Some((error, has_one_lasted)) = self.trouble {
            report.complete = has_one_lasted;
            report.warnings.push(format!("A worker gave up, because {error}"));
        }
        let mut search = self.search.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        search.go_on(self.searched, None);
        search.finish()
    }
}
