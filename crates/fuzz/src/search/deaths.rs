//! Puts a server's death down to the right input.

use std::sync::Arc;
use std::time::Duration;

use super::subject::Purpose;
use super::{Job, Search, Witness};
use crate::checks::{CRASH, Case};
use crate::input::Input;
use crate::observation::Observation;
use crate::server::History;

const MOST_UNEXPLAINED_DEATHS: usize = 4;

impl Search<'_> {
    /// Whether `input` is of an argument that is known to kill the server, which saves trying it again.
    pub(super) fn blame_known_killer(&mut self, job: &Job, input: &Input, restart: Duration) -> bool {
        let Some(subject) = self.subject_named(&input.call().tool) else { return false };
        let is_known = input.position.is_some() && self.suspects.is_sure_of(CRASH, subject, input);
        if is_known {
            self.settle(job, subject, input, restart);
        }
        is_known
    }

    /// Takes in an input that killed a server by itself.
    pub(super) fn blame_killer(
        &mut self,
        job: &Job,
        input: Arc<Input>,
        alone: &Observation,
        restart: Duration,
    ) {
        let Some(subject) = self.subject_named(&input.call().tool) else { return };
        self.settle(job, subject, &input, restart * 2);
        let purpose = if self.subjects[subject].disown(&input) {
            Purpose::Reach
        } else if input.calls == job.input.calls {
            job.purpose
        } else {
            Purpose::FollowUp
        };
        self.absorb(&Job { subject, input, purpose, ..*job }, alone, &History::default());
    }

    /// Charges the killer's tool, and has a bystander sent again.
    fn settle(&mut self, job: &Job, subject: usize, killer: &Input, restart: Duration) {
        self.shares.charge(subject, self.cost_of_restart(restart), job.weight);
        if killer.calls != job.input.calls {
            self.subjects[job.subject].send_again(&job.input, job.purpose);
        }
    }

    /// Keeps a death that no one input explains, once for each way of dying.
    pub(super) fn suspect_history(&mut self, job: &Job, observation: &Observation, history: &History) {
        self.subjects[job.subject].send_again(&job.input, job.purpose);
        let case = Case {
            server: &self.facts,
            contract: &self.subjects[job.subject].contract,
            input: &job.input,
            observation,
        };
        let Some(verdict) = CRASH.judge(&case) else { return };
        let way: String =
            verdict.seen.concat().chars().filter(|letter| letter.is_alphabetic()).take(60).collect();
        if self.unexplained_deaths.len() < MOST_UNEXPLAINED_DEATHS && self.unexplained_deaths.insert(way) {
            let history = history.without_last();
            self.suspects.add(
                CRASH,
                job.subject,
                Witness { input: job.input.clone(), verdict, history, stands_alone: false },
            );
        }
    }
}
