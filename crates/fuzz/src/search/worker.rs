//! One worker's loop: take an item, run it on its own server, hand back what happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::debug;

use super::event::Listener;
use super::options::SearchOptions;
use super::server_checks::listing;
use super::state::Search;
use super::work::{Purpose, WorkItem};
use crate::checks::watch_for;
use crate::control::Control;
use crate::error::Error;
use crate::execute::{Executor, History, Instance};
use crate::input::{Input, Procedure};
use crate::observation::{Fault, Observation};

/// A search that is over sooner than this has not given late effects a chance to show, and so ends with a last look.
const SHORT_SEARCH: Duration = Duration::from_secs(5);
const LAST_LOOK: Duration = Duration::from_millis(600);
/// Each waits for its effect after the budget has run out, so they must be few.
const MAX_LATE_ITEMS: usize = 12;
/// How old a server gets before the second half of a budget of calls, so that tools which come late get their share.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// How often in a budget of time a server is asked for its tools, whatever its calls take.
const LISTINGS: u32 = 8;
/// It is also asked after this many inputs, after twice as many and so on, and then at this interval.
const FIRST_LISTING: usize = 16;
const LISTING_INTERVAL: usize = 1024;
/// How long after its reply a call may still kill the server, as an unhandled rejection does.
const DYING_MS: u64 = 100;
/// A server that has started once may fail by chance, as when its port is not yet free.
const START_ATTEMPTS: usize = 3;
/// How many inputs one server gets if it acts on all earlier ones each time, and so grows ever slower.
const MAX_STORED_INPUTS: usize = 200;

/// What all workers of a search share.
pub(super) struct Shared<'a> {
    pub search: Mutex<Search<'a>>,
    pub options: &'a SearchOptions,
    pub executor: &'a dyn Executor,
    pub control: &'a Control,
    pub listener: Listener<'a>,
}

/// One thread of the search, with a server of its own.
pub(super) struct Worker<'w, 'a> {
    shared: &'w Shared<'a>,
    pub server: Option<Box<dyn Instance + 'a>>,
    announcements_seen: u64,
    listed_at: Instant,
    has_settled: bool,
}

impl Shared<'_> {
    pub fn has_tools_to_adopt(&self) -> bool {
        self.search.lock().has_tools_to_adopt(&self.executor.catalog())
    }
}

impl<'w, 'a> Worker<'w, 'a> {
    pub fn new(shared: &'w Shared<'a>, server: Option<Box<dyn Instance + 'a>>) -> Self {
        Self { shared, server, announcements_seen: 0, listed_at: Instant::now(), has_settled: false }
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

    fn search(&mut self) -> Result<(), Error> {
        let Shared { search, executor, control, .. } = self.shared;
        while !control.must_stop() && !search.lock().is_due_to_stop() && !self.shared.has_tools_to_adopt() {
            // An item's cost must not include the start of a server.
            self.server()?;
            let item = search.lock().next_item();
            match item {
                Some(item) if executor.would_drop(&item.input) => search.lock().withdraw(&item),
                Some(item) => _ = self.run(&item, true)?,
                None => std::thread::sleep(Duration::from_millis(1)),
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
            (Some(time), None) => self.listed_at.elapsed() >= time / LISTINGS,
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
        self.server = None;
    }

    fn launch(&self) -> Result<Box<dyn Instance + 'a>, Error> {
        for _ in 1..START_ATTEMPTS {
            if let Ok(server) = self.shared.executor.launch() {
                return Ok(server);
            }
        }
        self.shared.executor.launch()
    }

    fn observe(&mut self, input: &Arc<Input>, timeout: Duration) -> Result<Observation, Error> {
        self.server()?.observe(input, watch_for(input, timeout))
    }

    /// Runs an item, and has the search take in what came of it. One that `is_counted` is charged to its tool.
    pub fn run(&mut self, item: &WorkItem, is_counted: bool) -> Result<Observation, Error> {
        let Shared { search, executor, .. } = self.shared;
        let input = &item.input;
        // A regression test must not depend on what came before it.
        let needs_fresh_server = !input.expectations.is_empty()
            || input.procedure == Some(Procedure::MeasureLatency { needs_fresh_server: true });
        let inputs_had = self.server.as_ref().map_or(0, |server| server.history().len());
        if needs_fresh_server && inputs_had > 0 {
            self.drop_server("the next input needs a fresh one");
        } else if inputs_had > MAX_STORED_INPUTS && search.lock().late_effects.replays_stored_inputs {
            self.drop_server("it acts on all its earlier inputs each time");
        }
        let mut observation = self.observe(input, item.timeout)?;
        let is_benign_call = input.probe.is_none() && !input.is_for_server();
        if is_benign_call && executor.provide_for(&observation.run, item.purpose == Purpose::Reach) {
            observation = self.observe(input, item.timeout)?;
        }
        let Some(server) = &self.server else { return Ok(observation) };
        let is_in_doubt = has_died(&observation) && server.history().len() > 1;
        if is_counted {
            let restart = (!server.is_usable() && !is_in_doubt).then(|| executor.start_time());
            search.lock().account(item, &observation, restart);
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
            let alone = self.observe(&input, item.timeout);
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
