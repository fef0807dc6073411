//! Repeats a suspect on a fresh server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::checks::{CRASH, Case, Check, Verdict};
use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::search::{Subject, Suspect, Witness};
use crate::server::Server;

/// How long a death may trail the call that caused it.
const LATE_DEATH_MS: u64 = 750;

pub(super) struct Examiner<'a> {
    pub launcher: &'a Launcher<'a>,
    pub subjects: &'a [Subject],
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
    pub fn new(launcher: &'a Launcher<'a>, subjects: &'a [Subject]) -> Self {
        Self { launcher, subjects, server: None, share_ends: None }
    }

    /// A suspect that is dropped may leave a warning. `others` are still waiting for their share of the time.
    pub fn examine(&mut self, suspect: &Suspect, others: usize) -> Result<Proven, Option<String>> {
        let turns = others / self.launcher.options.workers + 1;
        self.share_ends = self.launcher.control.time_left().map(|left| Instant::now() + left / turns as u32);
        let Some(first) = suspect.witnesses.first() else { return Err(None) };
        let (check, tool) = (suspect.check.info.id, &first.input.call().tool);
        match self.confirm(suspect) {
            Ok(Outcome::Repeats(mut proven)) => {
                // Running out of time here only leaves it larger.
                let _ = self.shrink(suspect.check, &mut proven);
                Ok(*proven)
            }
            Ok(Outcome::Innocent) => Err(None),
            // A server that is slow now and then is not worth a warning.
            Ok(Outcome::Gone) if !first.stands_alone && !std::ptr::eq(suspect.check, CRASH) => Err(None),
            Ok(Outcome::Gone) => {
                Err(Some(format!("A sign of {check} in {tool} did not repeat, and is not reported.")))
            }
            Err(_) if first.stands_alone => {
                let (input, verdict) = (Input::clone(&first.input), first.verdict.clone());
                Ok(Proven { subject: suspect.subject, input, verdict, confirmed: false })
            }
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
        let alone = suspect
            .witnesses
            .iter()
            .enumerate()
            .map(|(index, it)| (Input::clone(&it.input), if index == 0 { start } else { Start::Warm }));
        let with_history = suspect
            .witnesses
            .iter()
            .take(1)
            .flat_map(|it| histories(it, check))
            .map(|input| (input, Start::Fresh));
        let mut outcome = Outcome::Gone;
        for (input, start) in alone.chain(with_history) {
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
        match input
            .probe
            .as_ref()
            .filter(|probe| !probe.text.is_empty() && probe.contrasts.is_empty() && !is_server_lost)
        {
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

/// The witness after the calls that came before it: first a few likely ones, then all.
fn histories(witness: &Witness, check: &Check) -> Vec<Input> {
    let mut latest = BTreeMap::new();
    for (index, earlier) in witness.history.iter().enumerate().filter(|(_, earlier)| earlier.probe.is_none())
    {
        latest.entry(&earlier.call().tool).or_insert(index);
    }
    let likely = latest
        .into_values()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .map(|index| &witness.history[index]);
    let mut choices: Vec<Vec<&Arc<Input>>> = vec![likely.collect(), witness.history.iter().collect()];
    choices.dedup();
    let after = |earlier: Vec<&Arc<Input>>| {
        let mut input = Input { calls: Vec::new(), bindings: Vec::new(), ..Input::clone(&witness.input) };
        earlier.iter().for_each(|earlier| _ = input.append(earlier));
        input.focus = input.append(&witness.input);
        if std::ptr::eq(check, CRASH) {
            input.linger_ms = input.linger_ms.max(LATE_DEATH_MS);
        }
        input
    };
    choices
        .into_iter()
        .filter(|earlier| !earlier.is_empty() && witness.input.expectations.is_empty())
        .map(after)
        .collect()
}
