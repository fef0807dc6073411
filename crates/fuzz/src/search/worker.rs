//! One worker's loop: take an item, run it on its own server, hand back what happened.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::debug;

use super::event::Listener;
use super::options::SearchOptions;
use super::plan::Task;
use super::server_checks::listing;
use super::state::Search;
use super::work::{Purpose, WorkItem};
use crate::control::Control;
use crate::error::Error;
use crate::execute::{Executor, History, Instance, Standby};
use crate::input::{Input, Procedure};
use crate::observation::{Fault, Observation, Watch};

/// A search that is over sooner than this has not given late effects a chance to show, and so ends with a last look.
const SHORT_SEARCH: Duration = Duration::from_secs(5);
const LAST_LOOK: Duration = Duration::from_millis(600);
/// Each waits for its effect after the budget has run out, so they must be few.
const MAX_LATE_ITEMS: usize = 12;
/// How old a server gets before the second half of a budget of calls, so that tools which come late get their share.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// How often in a budget of time a server is asked for its tools, whatever its calls take.
const LISTINGS: u32 = 8;
const MAX_TIME_BETWEEN_LISTINGS: Duration = Duration::from_secs(4);
/// It is also asked after this many inputs, after twice as many and so on, and then at this interval.
const FIRST_LISTING: usize = 16;
const LISTING_INTERVAL: usize = 1024;
/// How long after its reply a call may still kill the server, as an unhandled rejection does.
const DYING_MS: u64 = 100;
/// A server that has started once may fail by chance, as when its port is not yet free.
const START_ATTEMPTS: usize = 3;
/// How many inputs one server gets if it acts on all earlier ones each time, and so grows ever slower.
const MAX_STORED_INPUTS: usize = 200;
/// How often a spare worker looks whether it is needed, and the least that its server is taken to cost.
const SPARE_INTERVAL: Duration = Duration::from_millis(100);
const MIN_START_COST: Duration = Duration::from_millis(500);

/// What all workers of a search share.
pub(super) struct Shared<'a> {
    pub search: Mutex<Search<'a>>,
    pub options: &'a SearchOptions,
    pub executor: &'a dyn Executor,
    pub control: &'a Control,
    pub listener: Listener<'a>,
    pub busy_spares: AtomicUsize,
}

/// One thread of the search, with a server of its own.
pub(super) struct Worker<'w, 'a> {
    shared: &'w Shared<'a>,
    standby: Option<&'w Standby<'a>>,
    pub server: Option<Box<dyn Instance + 'a>>,
    announcements_seen: u64,
    listed_at: Instant,
    has_settled: bool,
}

impl Shared<'_> {
    fn goes_on(&self) -> bool {
        !self.control.must_stop() && !self.search.lock().is_due_to_stop() && !self.has_tools_to_adopt()
    }

    pub fn has_tools_to_adopt(&self) -> bool {
        self.search.lock().has_tools_to_adopt(&self.executor.catalog())
    }
}

impl<'w, 'a> Worker<'w, 'a> {
    pub fn new(
        shared: &'w Shared<'a>,
        standby: Option<&'w Standby<'a>>,
        server: Option<Box<dyn Instance + 'a>>,
    ) -> Self {
        Self { shared, standby, server, announcements_seen: 0, listed_at: Instant::now(), has_settled: false }
    }

    /// Returns when its search ended. An error is a server that would not start again.
    pub fn work(&mut self, is_to_the_end: bool) -> Result<Instant, Error> {
        let mut result = self.search();
        let ended = Instant::now();
        if result.is_ok() && is_to_the_end && !self.shared.has_tools_to_adopt() {
            result = self.tie_up_late_effects();
        }
        match result {
            Ok(()) | Err(Error::Stopped) => Ok(ended),
            Err(error) => Err(error),
        }
    }

    /// The work of the spare with that number, from 1 on: it uses the core of a call that only waits. It starts a
    /// server only once such waits have cost more than that does.
    pub fn overlap(&mut self, number: u32) -> Result<(), Error> {
        let Shared { executor, busy_spares, .. } = self.shared;
        while self.shared.goes_on() {
            let waits = executor.waits();
            if waits.total < executor.start_time().max(MIN_START_COST) * number {
                std::thread::sleep(SPARE_INTERVAL);
                continue;
            }
            let claim = |busy: usize| (busy < waits.under_way).then_some(busy + 1);
            let has_a_core = busy_spares.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok();
            let taken = if has_a_core { self.take_item() } else { Ok(false) };
            busy_spares.fetch_sub(has_a_core.into(), Ordering::Relaxed);
            if !taken? {
                std::thread::sleep(SPARE_INTERVAL / 4);
            }
        }
        Ok(())
    }

    /// Returns whether there was one.
    fn take_item(&mut self) -> Result<bool, Error> {
        let Shared { search, executor, .. } = self.shared;
        // An item's cost must not include the start of a server.
        self.server()?;
        let Some(item) = search.lock().next_item() else { return Ok(false) };
        if executor.would_drop(&item.input) {
            search.lock().withdraw(&item);
        } else {
            self.run(&item, true).inspect_err(|_| search.lock().send_again(&item))?;
        }
        Ok(true)
    }

    fn search(&mut self) -> Result<(), Error> {
        while self.shared.goes_on() {
            if !self.take_item()? {
                std::thread::sleep(Duration::from_millis(1));
            }
            if self.settle_halfway() || self.is_due_for_listing() {
                self.list_again()?;
            }
        }
        Ok(())
    }

    /// A budget of calls can be spent before a server has finished starting. Returns whether this was the time to wait.
    fn settle_halfway(&mut self) -> bool {
        let Shared { search, options, control, .. } = self.shared;
        if self.has_settled || options.calls.is_none() || search.lock().budget.share_spent() < 0.5 {
            return false;
        }
        self.has_settled = true;
        if let Some(server) = &self.server {
            control.sleep(SETTLING_TIME.saturating_sub(server.age()));
        }
        true
    }

    /// Ever more seldom, since a definition that has changed stays so; and at once when a change is announced.
    fn is_due_for_listing(&mut self) -> bool {
        let Some(server) = &self.server else { return false };
        let (announcements, inputs) = (server.announcements(), server.history().len());
        let is_announced = announcements > self.announcements_seen;
        self.announcements_seen = announcements;
        let is_time = match (self.shared.options.time, self.shared.options.calls) {
            (Some(time), None) => self.listed_at.elapsed() >= MAX_TIME_BETWEEN_LISTINGS.min(time / LISTINGS),
            _ => false,
        };
        let is_round = inputs.is_power_of_two() || inputs.is_multiple_of(LISTING_INTERVAL);
        is_time || is_announced && announcements.is_power_of_two() || inputs >= FIRST_LISTING && is_round
    }

    fn list_again(&mut self) -> Result<(), Error> {
        let Some(server) = self.server.as_ref().filter(|server| server.is_usable()) else { return Ok(()) };
        let item = self.shared.search.lock().server_item(listing(server.age()));
        self.run(&item, false)?;
        self.listed_at = Instant::now();
        Ok(())
    }

    fn tie_up_late_effects(&mut self) -> Result<(), Error> {
        let search = &self.shared.search;
        // What a budget of calls finds must not depend on how long they took.
        let is_due = search.lock().budget.elapsed() < SHORT_SEARCH || self.shared.options.calls.is_some();
        if is_due && let Some(server) = self.server.as_mut().filter(|server| server.is_usable()) {
            let effects = server.idle(LAST_LOOK);
            search.lock().absorb_late(&effects, None);
        }
        self.list_again()?;
        for _ in 0..MAX_LATE_ITEMS {
            let Some(item) = search.lock().next_late_item() else { break };
            self.run(&item, false)?;
        }
        Ok(())
    }

    /// Its server, which is started anew if the last is of no more use.
    fn server(&mut self) -> Result<&mut (dyn Instance + 'a), Error> {
        if let Some(reason) = self.server.as_ref().and_then(|server| server.why_unusable()) {
            self.drop_server(reason);
        }
        let server = match self.server.take() {
            Some(server) => server,
            None => self.launch()?,
        };
        Ok(self.server.insert(server).as_mut())
    }

    fn drop_server(&mut self, reason: &str) {
        debug!(reason, "a server is replaced");
        self.shared.search.lock().restarts += 1;
        self.server = None;
    }

    fn launch(&self) -> Result<Box<dyn Instance + 'a>, Error> {
        for _ in 1..START_ATTEMPTS {
            if let Ok(server) = self.standby.map_or_else(|| self.shared.executor.launch(), Standby::launch) {
                return Ok(server);
            }
        }
        self.shared.executor.launch()
    }

    fn observe(&mut self, input: &Arc<Input>, item: &WorkItem) -> Result<Observation, Error> {
        self.server()?.observe(input, item.watch_for(input))
    }

    /// Runs the item again on a server that has been given what it lacked, and takes that back if it does worse.
    fn observe_provided(&mut self, item: &WorkItem, before: Observation) -> Result<Observation, Error> {
        let Shared { search, executor, .. } = self.shared;
        let after = self.observe(&item.input, item)?;
        let mut is_worse = after.run.fault.is_some() && before.run.fault.is_none()
            || executor.has_provided_in_vain(&before.run, &after.run);
        let working = search.lock().targets.tools.iter().find_map(|tool| tool.success().cloned());
        if let Some(working) = working.filter(|_| !is_worse && !after.run.succeeded()) {
            let watch = Watch::plain(self.shared.options.call_timeout);
            is_worse = !self.server()?.observe(&Arc::new(working), watch)?.run.succeeded();
        }
        let kept = if is_worse && executor.take_back() { self.observe(&item.input, item)? } else { after };
        executor.keep_provisions();
        Ok(kept)
    }

    /// Runs an item, and has the search take in what came of it. One that `is_counted` is charged to its tool.
    pub fn run(&mut self, item: &WorkItem, is_counted: bool) -> Result<Observation, Error> {
        let Shared { search, executor, .. } = self.shared;
        let input = &item.input;
        // A regression test must not depend on what came before it.
        let needs_fresh_server = !input.expectations.is_empty()
            || input.procedure == Some(Procedure::MeasureLatency { needs_fresh_server: true })
            // Nor must a tool's one chance to succeed depend on how the server took the end of its programs.
            || item.purpose == Purpose::Planned(Task::AwaitReply);
        let inputs_had = self.server.as_ref().map_or(0, |server| server.history().len());
        if needs_fresh_server && inputs_had > 0 {
            self.drop_server("the next input needs a fresh one");
        } else if inputs_had > MAX_STORED_INPUTS && search.lock().late_effects.replays_stored_inputs {
            self.drop_server("it acts on all its earlier inputs each time");
        }
        let mut observation = self.observe(input, item)?;
        // What is provided for one tool serves them all, so the restarts for that are charged to none.
        let took = item.sent.elapsed();
        let is_benign_call = input.probe.is_none() && !input.is_for_server();
        while is_benign_call && executor.provide_for(&observation.run, item.purpose == Purpose::Reach) {
            observation = self.observe_provided(item, observation)?;
        }
        let Some(server) = &self.server else { return Ok(observation) };
        let is_in_doubt = has_died(&observation) && !observation.run.was_cut() && server.history().len() > 1;
        if is_counted {
            let restart = (!server.is_usable() && !is_in_doubt).then(|| executor.start_time());
            search.lock().account(item, &observation, took, restart);
        }
        if is_in_doubt {
            self.find_cause_of_death(item, &observation, &server.history().clone())?;
        } else {
            search.lock().absorb(item, &observation, server.history());
        }
        Ok(observation)
    }

    /// The call that a server dies in need not be the one that killed it, so the last few are each tried alone.
    fn find_cause_of_death(
        &mut self,
        item: &WorkItem,
        died: &Observation,
        history: &History,
    ) -> Result<(), Error> {
        let search = &self.shared.search;
        let restart = self.shared.executor.start_time();
        if history.recent().any(|input| search.lock().blame_known_killer(item, input, restart)) {
            return Ok(());
        }
        debug!("the server died, so its last few inputs are each tried alone");
        let lingering =
            history.recent().map(|it| Arc::new(Input { linger_ms: DYING_MS, ..Input::clone(it) }));
        for input in [item.input.clone()].into_iter().chain(lingering) {
            let alone = self.observe(&input, item);
            let alone = alone.inspect_err(|_| search.lock().blame_history(item, died, history))?;
            if has_died(&alone) {
                search.lock().blame_killer(item, input, &alone, restart);
                return Ok(());
            }
        }
        search.lock().blame_history(item, died, history);
        Ok(())
    }
}

fn has_died(observation: &Observation) -> bool {
    matches!(observation.run.fault, Some(Fault::Died { .. }))
}
