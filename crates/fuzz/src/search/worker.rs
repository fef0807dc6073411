//! One worker's loop: take a job, run it on its own server, hand back what happened.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::subject::Purpose;
use super::{Job, Search};
use crate::error::Error;
use crate::input::{Input, Procedure};
use crate::launcher::Launcher;
use crate::lock;
use crate::observation::{Fault, Observation};
use crate::server::{History, Server};

/// A search that is over sooner than this has not given late effects a chance to show.
const SHORT_SEARCH: Duration = Duration::from_secs(5);
const LAST_LOOK: Duration = Duration::from_millis(600);
/// How old a server gets before the second half of a budget of calls, so that tools which come late get their share.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// How often in a budget of time a server is asked for its tools, whatever its calls take.
const LISTINGS: u32 = 8;
const MOST_LATE_JOBS: usize = 12;
const DYING_MS: u64 = 100;
const START_ATTEMPTS: usize = 3;
/// How many inputs a server that hoards them gets.
const HOARDER_HISTORY: usize = 200;

pub(super) struct Worker<'a, 's, 'm> {
    search: &'m Mutex<Search<'s>>,
    launcher: &'a Launcher<'a>,
    server: Option<Server<'a>>,
    announcements_seen: u64,
    listed_at: Instant,
    has_settled: bool,
}

impl<'a, 's, 'm> Worker<'a, 's, 'm> {
    pub fn new(search: &'m Mutex<Search<'s>>, launcher: &'a Launcher, server: Option<Server<'a>>) -> Self {
        Self {
            search,
            launcher,
            server,
            announcements_seen: 0,
            listed_at: Instant::now(),
            has_settled: false,
        }
    }

    /// Returns when its search ended. An error is a server that would not start again.
    pub fn work(&mut self, is_last_leg: bool) -> Result<Instant, Error> {
        let searched = self.search();
        let (ended, took) = (Instant::now(), lock(self.search).started.elapsed());
        let is_last_leg = is_last_leg && !lock(self.search).has_tools_to_adopt(self.launcher);
        match searched.and_then(|()| if is_last_leg { self.tie_up_late_effects(took) } else { Ok(()) }) {
            Ok(()) | Err(Error::Stopped) => Ok(ended),
            Err(error) => Err(error),
        }
    }

    pub fn into_server(self) -> Option<Server<'a>> {
        self.server
    }

    fn search(&mut self) -> Result<(), Error> {
        while !self.is_due_to_stop() {
            // A job's cost must not include the start of a server.
            self.server()?;
            let job = lock(self.search).next_job();
            match job {
                Some(job) if self.launcher.would_drop(&job.input) => lock(self.search).withdraw(&job),
                Some(job) => drop(self.run(&job, true)?),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
            if self.settle_halfway() || self.is_due_for_listing() {
                self.list_again()?;
            }
        }
        Ok(())
    }

    fn is_due_to_stop(&self) -> bool {
        let search = lock(self.search);
        self.launcher.control.must_stop()
            || search.is_due_to_stop()
            || search.has_tools_to_adopt(self.launcher)
    }

    /// A budget of calls can be spent before a server has finished starting. Returns whether this was the time to wait.
    fn settle_halfway(&mut self) -> bool {
        if self.has_settled || self.launcher.options.calls.is_none() || lock(self.search).share_spent() < 0.5
        {
            return false;
        }
        self.has_settled = true;
        let age = self.server.as_ref().map_or(SETTLING_TIME, Server::age);
        self.launcher.control.wait(SETTLING_TIME.saturating_sub(age), || false);
        true
    }

    /// Ever more seldom, since a definition that has changed stays so; and at once when a change is announced.
    fn is_due_for_listing(&mut self) -> bool {
        let Some(server) = &self.server else { return false };
        let is_announced =
            std::mem::replace(&mut self.announcements_seen, server.announcements) < server.announcements;
        let inputs = server.history.len();
        let options = self.launcher.options;
        let interval = options.time.filter(|_| options.calls.is_none()).map(|time| time / LISTINGS);
        interval.is_some_and(|interval| self.listed_at.elapsed() >= interval)
            || is_announced && server.announcements.is_power_of_two()
            || inputs >= 16 && inputs.is_power_of_two()
            || inputs > 0 && inputs.is_multiple_of(1024)
    }

    fn list_again(&mut self) -> Result<(), Error> {
        let Some(server) = self.server.as_ref().filter(|server| server.is_usable()) else { return Ok(()) };
        let job = lock(self.search).job_to_list_again(server.age());
        self.run(&job, false)?;
        self.listed_at = Instant::now();
        Ok(())
    }

    fn tie_up_late_effects(&mut self, searched: Duration) -> Result<(), Error> {
        // What a budget of calls finds must not depend on how long they took.
        let is_due = searched < SHORT_SEARCH || self.launcher.options.calls.is_some();
        if let Some(server) = self.server.as_mut().filter(|server| is_due && server.is_usable()) {
            let effects = server.watch(LAST_LOOK);
            lock(self.search).absorb_late(&effects, None);
        }
        self.list_again()?;
        for _ in 0..MOST_LATE_JOBS {
            let Some(job) = lock(self.search).next_late_job() else { break };
            self.run(&job, false)?;
        }
        Ok(())
    }

    fn server(&mut self) -> Result<&mut Server<'a>, Error> {
        let server = match self.server.take().filter(Server::is_usable) {
            Some(server) => server,
            None => (1..START_ATTEMPTS)
                .fold(self.launcher.launch(), |last, _| last.or_else(|_| self.launcher.launch()))?,
        };
        Ok(self.server.insert(server))
    }

    pub fn run(&mut self, job: &Job, is_counted: bool) -> Result<Observation, Error> {
        let (launcher, search) = (self.launcher, self.search);
        // A regression test must not depend on what came before it.
        let most_history = if !job.input.expectations.is_empty()
            || job.input.procedure == Some(Procedure::Pace { needs_fresh_server: true })
        {
            0
        } else if lock(search).is_hoarding {
            HOARDER_HISTORY
        } else {
            usize::MAX
        };
        self.server.take_if(|server| server.history.len() > most_history);
        let mut observation = self.server()?.observe(&job.input, job.patience)?;
        if job.input.probe.is_none()
            && !job.input.is_for_whole()
            && launcher.provide_for(&observation.run, job.purpose == Purpose::Reach)
        {
            observation = self.server()?.observe(&job.input, job.patience)?;
        }
        let Some(server) = &mut self.server else { return Ok(observation) };
        let is_in_doubt =
            matches!(observation.run.fault, Some(Fault::Died { .. })) && server.history.len() > 1;
        if is_counted {
            lock(search).account(
                job,
                &observation,
                (!server.is_usable() && !is_in_doubt).then(|| launcher.start_time()),
            );
        }
        if is_in_doubt {
            let history = std::mem::take(&mut server.history);
            return self.find_cause_of_death(job, &observation, &history).map(|()| observation);
        }
        lock(search).absorb(job, &observation, &server.history);
        Ok(observation)
    }

    /// The call that a server dies in need not be the one that killed it: an unhandled rejection comes
    /// just after its call's reply. So the last few are each tried alone.
    fn find_cause_of_death(&mut self, job: &Job, died: &Observation, history: &History) -> Result<(), Error> {
        let (search, restart) = (self.search, self.launcher.start_time());
        if history.recent().any(|input| lock(search).blame_known_killer(job, input, restart)) {
            return Ok(());
        }
        let lingering =
            history.recent().map(|input| Arc::new(Input { linger_ms: DYING_MS, ..Input::clone(input) }));
        for input in [job.input.clone()].into_iter().chain(lingering) {
            let alone = match self.server().and_then(|server| server.observe(&input, job.patience)) {
                Ok(alone) => alone,
                Err(error) => {
                    lock(search).suspect_history(job, died, history);
                    return Err(error);
                }
            };
            if matches!(alone.run.fault, Some(Fault::Died { .. })) {
                lock(search).blame_killer(job, input, &alone, restart);
                return Ok(());
            }
        }
        lock(search).suspect_history(job, died, history);
        Ok(())
    }
}
