//! The search: which input is sent next, and what is made of its observation.

mod advice;
mod answers;
mod bases;
mod choosing;
mod compose;
mod deaths;
mod first_round;
mod follow_up;
mod jobs;
mod judging;
mod late;
mod late_tools;
mod learning;
mod legs;
mod memory;
mod novelty;
mod plan;
mod pool;
mod replies;
mod retest;
mod sequence;
mod shares;
mod sharing;
mod siblings;
mod subject;
mod suspects;
mod tally;
mod timeline;
mod trials;
mod whole;
mod worker;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use toolcanary_contract::Tested;
use toolcanary_protocol::Revision;
use toolcanary_report::{Point, ToolReport};

pub(crate) use self::advice::{Assumption, Standing};
use self::late::RecentProbes;
pub(crate) use self::legs::Legs;
use self::plan::Plan;
use self::pool::Pool;
pub(crate) use self::retest::{Retest, Retested};
use self::shares::Shares;
use self::siblings::Shape;
use self::subject::Purpose;
pub(crate) use self::subject::Subject;
pub(crate) use self::suspects::Suspect;
use self::suspects::{Suspects, Witness};
pub(crate) use self::tally::Tally;
use self::timeline::Timeline;
use self::whole::Whole;
use crate::checks::ServerFacts;
use crate::input::{Family, Input};
use crate::observation::{Fault, Observation};
use crate::options::{Listener, Options, Progress};
use crate::reach::Surroundings;
use crate::server::History;
use crate::values::Rng;

pub(crate) struct Search<'a> {
    options: &'a Options,
    listener: Listener<'a>,
    around: Surroundings,
    facts: ServerFacts,
    /// The tools, and last the server as a whole.
    subjects: Vec<Subject>,
    whole: Whole,
    pool: Pool,
    shares: Shares,
    rng: Rng,
    started: Instant,
    /// The share of the budget at which the workers stop for now.
    pause_at: Option<f64>,
    calls: u64,
    coverage: HashSet<u16>,
    timeline: Timeline,
    suspects: Suspects,
    recent: RecentProbes,
    late_reruns: HashMap<(usize, String, Option<Family>), u32>,
    /// Whether the server keeps what it is sent and acts on all of it later, so that old probes pile up.
    is_hoarding: bool,
    unexplained_deaths: HashSet<String>,
    warnings: BTreeSet<String>,
    /// How many of the catalog's tools it has taken in.
    adopted: usize,
    /// The rows of the late tools whose definitions cannot be used.
    unusable: Vec<ToolReport>,
}

struct Job {
    subject: usize,
    input: Arc<Input>,
    purpose: Purpose,
    weight: f64,
    patience: Duration,
    sent: Instant,
}

pub(crate) struct Searched {
    pub subjects: Vec<Subject>,
    pub tools: Vec<ToolReport>,
    /// The rows of the late tools whose definitions cannot be used.
    pub unusable: Vec<ToolReport>,
    pub tested: Vec<Tested>,
    pub facts: ServerFacts,
    pub suspects: Vec<Suspect>,
    pub calls: u64,
    pub coverage: usize,
    pub timeline: Vec<Point>,
    pub transitions: usize,
    pub odd_messages: u64,
    pub warnings: Vec<String>,
}

impl<'a> Search<'a> {
    /// `listed` is the number of tools in the catalog that `subjects` were made from.
    pub fn new(
        mut subjects: Vec<Subject>,
        around: Surroundings,
        facts: ServerFacts,
        revision: Revision,
        listed: usize,
        options: &'a Options,
        listener: Listener<'a>,
    ) -> Self {
        subjects.extend(Whole::subject(&around));
        let mut search = Self {
            options,
            listener,
            facts,
            shares: Shares::new(subjects.len()),
            subjects,
            whole: if options.tools.is_empty() && !options.is_survey {
                Whole::new(revision, around.is_over_http)
            } else {
                Whole::default()
            },
            around,
            pool: Pool::default(),
            rng: Rng::seed_from_u64(options.seed),
            started: Instant::now(),
            pause_at: None,
            calls: 0,
            coverage: HashSet::new(),
            timeline: Timeline::default(),
            suspects: Suspects::default(),
            recent: RecentProbes::default(),
            late_reruns: HashMap::new(),
            is_hoarding: false,
            unexplained_deaths: HashSet::new(),
            warnings: BTreeSet::new(),
            adopted: listed,
            unusable: Vec::new(),
        };
        for script in options.scripts.iter().map(|script| &script.0) {
            // With `--tool`, its last call may be of a tool that is not under test.
            let mut calls = script
                .calls
                .iter()
                .enumerate()
                .rev()
                .filter(|(index, _)| script.probe.is_none() || *index == script.focus);
            match calls.find_map(|(focus, call)| Some((focus, search.subject_named(&call.tool)?))) {
                Some((focus, subject)) => search.subjects[subject]
                    .follow_ups
                    .push_back((Input { focus, ..script.clone() }, Purpose::Script)),
                None => drop(
                    search
                        .warnings
                        .insert("Chains that call none of the named tools were not run.".to_owned()),
                ),
            }
        }
        for bug in &options.known_bugs {
            search.tools_mut().iter_mut().for_each(|it| it.advice.suspected.extend(&bug.families));
            bug.proof
                .iter()
                .filter_map(|it| Shape::of(&it.input, &it.contract))
                .for_each(|it| search.carry(it));
        }
        search.resume();
        search
    }

    fn go_on(&mut self, searched: Duration, pause_at: Option<f64>) {
        (self.started, self.pause_at) =
            (Instant::now().checked_sub(searched).unwrap_or(self.started), pause_at);
    }

    fn is_due_to_stop(&self) -> bool {
        self.calls_left() == 0 || self.pause_at.is_some_and(|share| self.share_spent() >= share)
    }

    fn tools(&self) -> impl Iterator<Item = &Subject> {
        self.subjects.iter().take(self.subjects.len() - 1)
    }

    /// How much of the budget is spent, from 0 to 1.
    fn share_spent(&self) -> f64 {
        let of_time = self.options.time.map_or(0.0, |time| self.started.elapsed().div_duration_f64(time));
        let of_calls = self.options.calls.map_or(0.0, |calls| self.calls as f64 / calls as f64);
        of_time.max(of_calls).min(1.0)
    }

    pub fn progress(&self) -> Progress {
        let tools_reached = self.tools().filter(|subject| subject.is_reached()).count();
        Progress {
            share: self.share_spent(),
            calls: self.calls,
            tools_reached,
            findings: self.suspects.len(),
        }
    }

    fn finish(mut self) -> Searched {
        let waiting = self.subjects.iter().flat_map(|subject| &subject.follow_ups);
        let unrun = waiting.filter(|(_, purpose)| *purpose == Purpose::Script).count();
        if unrun > 0 {
            self.warnings.insert(format!("The budget ran out before {unrun} of your chains were run."));
        }
        if self.tools().any(|subject| subject.tally.refuses_loopback) {
            let warning = "The server refuses loopback addresses, so it could not reach the stand-in for outside \
                           hosts. What it does with their answers is untested.";
            self.warnings.insert(warning.to_owned());
        }
        for subject in &self.subjects {
            let tool = &subject.tool.name;
            let unevaluated = subject.unevaluated.iter();
            self.warnings.extend(
                unevaluated.map(|(it, why)| format!("Your assertion `{it}` was not tested on {tool}: {why}")),
            );
        }
        self.compare_replies();
        let now = self.now();
        let mut searched = Searched {
            calls: self.tools().map(|subject| subject.tally.calls).sum(),
            tools: self.tools().map(|subject| subject.report(&self.around)).collect(),
            tested: self.tools().map(|subject| subject.tested(&self.pool.transitions)).collect(),
            unusable: self.unusable,
            subjects: self.subjects,
            facts: self.facts,
            suspects: self.suspects.into_list(),
            coverage: self.coverage.len(),
            timeline: self.timeline.ending_at(now),
            transitions: self.pool.transitions.len(),
            odd_messages: self.whole.sent,
            warnings: self.warnings.into_iter().collect(),
        };
        // Confirmation needs the memory.
        searched.subjects.iter_mut().for_each(|subject| subject.plan = Plan::default());
        searched
    }

    fn now(&self) -> Point {
        Point::new(self.started.elapsed().as_millis() as f64 / 1000.0, self.calls, self.coverage.len())
    }

    pub fn calls_left(&self) -> u64 {
        if self.options.is_survey && self.tools().all(Subject::is_surveyed) {
            return 0;
        }
        self.options.calls.map_or(u64::MAX, |calls| calls.saturating_sub(self.calls))
    }

    fn subject_named(&self, tool: &str) -> Option<usize> {
        let whole = crate::catalog::is_for_whole(tool).then(|| self.subjects.len() - 1);
        self.tools().position(|subject| subject.tool.name == tool).or(whole)
    }

    /// `history` ends with the job's own input.
    fn absorb(&mut self, job: &Job, observation: &Observation, history: &History) {
        let (input, run) = (&job.input, &observation.run);
        self.coverage.extend(&run.coverage);
        self.timeline.note(self.now());
        self.absorb_late(observation.all_effects(), Some(input));
        self.recent.remember(job.subject, input, job.sent);
        if !input.is_for_whole() {
            let novelty =
                self.subjects[job.subject].learn(input, job.purpose, run, job.sent.elapsed(), &self.around);
            self.subjects[job.subject].learn_from_reply(input, run, &self.around);
            self.learn_chain(job, run, novelty);
        }
        if let Some(Fault::Lost(reason)) = &run.fault {
            self.warnings
                .insert(format!("During a call of {}, {reason}. It was started again.", input.call().tool));
        }
        self.learn_facts(input, run);
        self.judge(job, observation, history);
    }
}
