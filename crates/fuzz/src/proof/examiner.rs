//! Repeats a suspect on a fresh server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_report::Severity;
use toolcanary_text::printable;

use super::attempts::{attempts, shows_at_any_time};
use crate::checks::{CRASH, Case, Check, Scope, ServerFacts, Verdict};
use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::search::{Subject, Suspect};
use crate::server::Server;

pub(super) struct Examiner<'a> {
    pub launcher: &'a Launcher<'a>,
    pub subjects: &'a [Subject],
    facts: &'a ServerFacts,
    server: Option<Server<'a>>,
    /// When the current suspect's share of the time is used up.
    share_ends: Option<Instant>,
}

pub(super) struct Proven {
    pub subject: usize,
    pub input: Input,
    pub verdict: Verdict,
    pub confirmed: bool,
}

/// Whether a trial may share a server with those before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Fresh,
    Warm,
}

impl<'a> Examiner<'a> {
    pub fn new(launcher: &'a Launcher<'a>, subjects: &'a [Subject], facts: &'a ServerFacts) -> Self {
        Self { launcher, subjects, facts, server: None, share_ends: None }
    }

    /// A suspect that is dropped may leave a warning. `others` are still waiting for their share of the time.
    pub fn examine(&mut self, suspect: &Suspect, others: usize) -> Result<Proven, Option<String>> {
        let turns = others / self.launcher.options.workers + 1;
        self.share_ends = self.launcher.control.time_left().map(|left| Instant::now() + left / turns as u32);
        let Some(first) = suspect.witnesses.first() else { return Err(None) };
        let (check, tool) = (suspect.check.info.id, printable(&first.input.call().tool));
        match self.confirm(suspect) {
            Ok(Outcome::Repeats(mut proven)) => {
                // Running out of time here only leaves it larger.
                let _ = self.shrink(suspect.check, &mut proven);
                Ok(*proven)
            }
            Ok(Outcome::Innocent) => Err(None),
            // A server that is slow now and then is not worth a warning.
            Ok(Outcome::Gone) if !first.stands_alone && !std::ptr::eq(suspect.check, CRASH) => Err(None),
            Ok(Outcome::Gone) if suspect.severity() <= Severity::Low => Err(None),
            Ok(Outcome::Gone) => {
                Err(Some(format!("A sign of {check} in {tool} did not repeat, and is not reported.")))
            }
            Err(_) if first.stands_alone => {
                let (input, verdict) = (Input::clone(&first.input), first.verdict.clone());
                Ok(Proven { subject: suspect.subject, input, verdict, confirmed: false })
            }
            Err(_) if suspect.severity() <= Severity::Low => Err(None),
            Err(_) => Err(Some(format!(
                "There was no time to look into a sign of {check} around {tool}. Raise --time."
            ))),
        }
    }

    fn confirm(&mut self, suspect: &Suspect) -> Result<Outcome, Error> {
        let (check, subject) = (suspect.check, suspect.subject);
        // With more suspects than there is time to start servers, they share one that the search never touched.
        let start =
            if self.has_time_for(self.launcher.start_time() * 2) { Start::Fresh } else { Start::Warm };
        if let Some(control) = shows_at_any_time(suspect)
            && self.trial(check, subject, &control, Start::Fresh)?.is_some()
        {
            return Ok(Outcome::Innocent);
        }
        let mut outcome = Outcome::Gone;
        for (input, start) in attempts(suspect, start) {
            if outcome.is_innocent() && start == Start::Fresh {
                break;
            }
            if let Some(verdict) = self.trial(check, subject, &input, start)? {
                if self.shows_without_probe(check, subject, &input)? {
                    outcome = Outcome::Innocent;
                } else {
                    return Ok(Outcome::Repeats(Box::new(Proven {
                        subject,
                        input,
                        verdict,
                        confirmed: true,
                    })));
                }
            }
        }
        Ok(outcome)
    }

    fn shows_without_probe(&mut self, check: &Check, subject: usize, input: &Input) -> Result<bool, Error> {
        let is_server_lost = !self.server.as_ref().is_some_and(Server::is_usable);
        match input.probe.as_ref().filter(|probe| {
            check.scope == Scope::Argument
                && !probe.text.is_empty()
                && probe.contrasts.is_empty()
                && !is_server_lost
        }) {
            Some(probe) => {
                Ok(self.trial(check, subject, &input.with_text(&probe.plain), Start::Warm)?.is_some())
            }
            None => Ok(false),
        }
    }

    pub fn has_time_for(&self, time: Duration) -> bool {
        self.share_ends.is_none_or(|ends| Instant::now() + time < ends)
    }

    /// Whether the next trial would have to start a server, however it is asked.
    pub fn needs_restart(&self) -> bool {
        !self.server.as_ref().is_some_and(Server::is_clean)
    }

    pub fn trial(
        &mut self,
        check: &Check,
        subject: usize,
        input: &Input,
        start: Start,
    ) -> Result<Option<Verdict>, Error> {
        let can_restart = self.has_time_for(self.launcher.start_time() * 2);
        let reusable = |server: &Server| match start {
            Start::Fresh => server.is_usable() && server.history.is_empty(),
            Start::Warm => server.is_clean() || (server.is_usable() && !can_restart),
        };
        let mut server = match self.server.take().filter(reusable) {
            Some(server) => server,
            None => self.launcher.launch()?,
        };
        if !server.history.is_empty() {
            server.reset_backend()?;
        }
        let observation = self
            .server
            .insert(server)
            .observe(&Arc::new(input.clone()), self.launcher.options.call_timeout)?;
        Ok(check.judge(&Case {
            server: self.facts,
            contract: &self.subjects[subject].contract,
            input,
            observation: &observation,
        }))
    }
}

enum Outcome {
    Repeats(Box<Proven>),
    /// It shows with a plain text too, so this argument is not the cause.
    Innocent,
    Gone,
}

impl Outcome {
    fn is_innocent(&self) -> bool {
        matches!(self, Self::Innocent)
    }
}
