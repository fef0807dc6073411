//! Runs the workers, in one stretch or in several with a model's turn between them.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::event::Event;
use super::outcome::Searched;
use super::state::Search;
use super::worker::{Shared, Worker};
use crate::control::Control;
use crate::error::Error;
use crate::execute::{Executor, Instance, Standby};
use crate::input::Input;
use crate::observation::{Observation, Watch};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);
/// Saving takes longer for a larger server, and must stay under one part in so many of the time.
const TIME_BETWEEN_SAVES: u32 = 100;

/// A search, with the servers that its workers keep between stretches.
pub(crate) struct WorkerPool<'a> {
    shared: Shared<'a>,
    servers: Vec<Box<dyn Instance + 'a>>,
    /// Time between the stretches is not the search's.
    searched: Duration,
    /// Why a worker gave up in the last stretch.
    error: Option<Error>,
    has_one_lasted: bool,
}

impl<'a> WorkerPool<'a> {
    /// The first worker gets `server`, and the others launch their own.
    pub fn new(
        search: Search<'a>,
        server: Box<dyn Instance + 'a>,
        executor: &'a dyn Executor,
        control: &'a Control,
    ) -> Self {
        let Search { options, listener, .. } = search;
        let shared = Shared {
            search: Mutex::new(search),
            options,
            executor,
            control,
            listener,
            busy_spares: 0.into(),
        };
        Self { shared, servers: vec![server], searched: Duration::ZERO, error: None, has_one_lasted: true }
    }

    pub fn search(&self) -> MutexGuard<'_, Search<'a>> {
        self.shared.search.lock()
    }

    /// Searches until that share of the budget is spent, or with `None` all of it.
    pub fn run(&mut self, pause_at: Option<f64>) {
        self.run_stretch(pause_at);
        while self.shared.has_tools_to_adopt() {
            self.search().adopt_tools(&self.shared.executor.catalog());
            self.run_stretch(pause_at);
        }
    }

    /// It ends early when the server lists new tools.
    fn run_stretch(&mut self, pause_at: Option<f64>) {
        let (shared, started) = (&self.shared, Instant::now());
        let Shared { search, options, executor, control, .. } = shared;
        search.lock().budget.resume(self.searched, pause_at);
        search.lock().completion.note_yield(self.searched);
        control.allow(options.time.map(|time| time.saturating_sub(self.searched)));
        // One spare is the standby. With a budget of calls, the order of the inputs must not depend on their pace.
        let plain_launches = if options.spares == 0 { usize::MAX } else { options.workers - 1 };
        let overlapping = if options.calls.is_some() { 0 } else { options.spares.saturating_sub(1) };
        let (ends, servers): (Vec<_>, Vec<_>) =
            Standby::during(*executor, control, plain_launches, |standby| {
                std::thread::scope(|scope| {
                    let mut threads = Vec::new();
                    for _ in 0..options.workers {
                        let mut worker = Worker::new(shared, Some(standby), self.servers.pop());
                        threads.push(scope.spawn(move || (worker.work(pause_at.is_none()), worker.server)));
                    }
                    for number in 1..=overlapping as u32 {
                        // The workers do without a spare that fails.
                        scope.spawn(move || Worker::new(shared, None, None).overlap(number));
                    }
                    report_progress(shared, || threads.iter().all(|thread| thread.is_finished()));
                    let results = threads.into_iter().map(|thread| thread.join());
                    let ended =
                        results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).unzip();
                    control.allow(Some(Duration::ZERO));
                    ended
                })
            });
        let ended = ends.iter().flatten().max().copied();
        self.searched += ended.unwrap_or_else(Instant::now) - started;
        self.has_one_lasted = ended.is_some();
        self.error = ends.into_iter().find_map(Result::err);
        self.servers = servers.into_iter().flatten().collect();
        checkpoint(shared);
    }

    /// Runs an input between the stretches, as a worker would. A probe gets the decoy that it turns out to lack.
    pub fn try_now(&mut self, input: Input) -> Option<Observation> {
        let mut worker = Worker::new(&self.shared, None, self.servers.pop());
        let mut observation = None;
        let mut next = self.search().item_now(input);
        while let Some(item) = next {
            observation = worker.run(&item, item.input.claim.is_none()).ok().or(observation);
            next = self.search().item_following(&item);
        }
        self.servers.extend(worker.server);
        observation
    }

    /// The same on a new server, which takes the place of one of the workers'.
    pub fn try_afresh(&mut self, input: Input) -> Option<Observation> {
        self.servers.pop();
        let others = std::mem::take(&mut self.servers);
        let observation = self.try_now(input);
        self.servers.splice(..0, others);
        observation
    }

    /// Runs an input on a server of its own. The search is not told of it.
    pub fn observe_afresh(&self, input: Input) -> Option<Observation> {
        let watch = Watch::plain(self.shared.options.call_timeout);
        self.shared.executor.launch().ok()?.observe(&input.into(), watch).ok()
    }

    pub fn finish(self) -> Searched {
        let mut search = self.shared.search.into_inner();
        search.budget.resume(self.searched, None);
        let mut searched = search.finish();
        searched.stats.seconds = self.searched.as_millis() as f64 / 1000.0;
        searched.is_complete = self.has_one_lasted;
        if let Some(error) = self.error {
            searched.warnings.insert(0, format!("A worker gave up, because {error}"));
        }
        searched
    }
}

fn report_progress(shared: &Shared, is_over: impl Fn() -> bool) {
    let mut due = Instant::now() + CHECKPOINT_INTERVAL;
    while !is_over() && !shared.control.must_stop() {
        if due <= Instant::now() {
            let began = Instant::now();
            checkpoint(shared);
            due = Instant::now() + CHECKPOINT_INTERVAL.max(began.elapsed() * TIME_BETWEEN_SAVES);
        }
        let progress = shared.search.lock().progress();
        (shared.listener)(Event::Searching(progress));
        // Not `Control::wait`, whose frequent looks would take turns from the workers.
        std::thread::sleep(shared.control.time_left().unwrap_or(Duration::MAX).min(PROGRESS_INTERVAL));
    }
}

fn checkpoint(shared: &Shared) {
    let corpus = shared.search.lock().corpus();
    (shared.listener)(Event::Checkpoint(&corpus));
}
