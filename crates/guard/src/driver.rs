//! Carries decisions out, for the proxies, the gateway, the hooks and `audit` alike.
//!
//! [`Driver::begin`] gathers the facts about a call and takes the first decision. [`Driver::finish`] asks and
//! reads again as [`decide`] says, and then logs and counts the call. They are two steps so that a proxy can
//! move a call that has to wait off the thread that reads.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_contract::Consequence;
use toolcanary_text::shorten;
use tracing::debug;

use crate::activity::Activity;
use crate::call::Call;
use crate::callee::Callee;
use crate::decide::texts::{JudgedReply, doubt_of_secrets, judge_definition, judge_reply};
use crate::decide::{Facts, SecretsGap, Spent, Stage, StaleRead, Verdict, decide};
use crate::freshness::{self, Reading, ReadsBehind};
use crate::hub::{Hub, Presence};
use crate::log::{Answer, Course, Recorder};
use crate::paths;
use crate::policy::{Decision, Level, Policy, Protection};
use crate::provenance::{Attempt, Inquiry, Ledger, Opinion, Origin, Reply, Written};
use crate::secrets::Secrets;
use crate::server::Server;

/// A reply of this length is searched for secrets and for poison at the same time.
const LONG_REPLY_BYTES: usize = 128 << 10;

/// The parts that one conversation's calls to one server are judged with.
pub(crate) struct Driver<'a> {
    pub policy: &'a Policy,
    pub only_watches: bool,
    /// Whether a write has the reads behind it repeated.
    pub repeats_reads: bool,
    pub server: &'a Server,
    pub secrets: &'a Secrets,
    pub activity: &'a Mutex<Activity>,
    pub provenance: Provenance<'a>,
    /// `None` in a replay, which writes no log.
    pub recorder: Option<&'a Recorder>,
}

/// Who knows where the conversation's values came from.
pub(crate) enum Provenance<'a> {
    Hub(&'a Hub),
    Ledger(&'a Mutex<Ledger>),
    /// Nobody, since the conversation began out of the guard's sight.
    Unknown,
}

/// The user and the server, as far as the driver's caller can reach them.
pub(crate) trait Parties {
    fn ask(&self, call: &Call, question: &Decision) -> Outcome;

    /// Makes a read again. `None` if it gets no answer.
    fn read_again(&self, _: &Call) -> Option<Reading> {
        None
    }
}

/// A call that has had its first verdict.
pub(crate) struct OpenCall {
    call: Call,
    facts: Facts,
    verdict: Verdict,
    redacted: Value,
    reads: ReadsBehind,
    /// What the agent has written lately, which is no change to a read.
    written: Vec<Written>,
}

impl OpenCall {
    /// Whether finishing it needs the user or the server.
    pub fn must_wait(&self) -> bool {
        matches!(self.verdict, Verdict::Ask { .. } | Verdict::ReadAgain(_))
    }
}

/// A call that has been decided.
pub(crate) struct Ruling {
    pub call: Call,
    pub decision: Decision,
    pub outcome: Outcome,
    /// The arguments without their secrets.
    pub redacted: Value,
    /// The questions that the user approved on its way.
    pub approved: Vec<Decision>,
    /// Each of those was answered by a grant, so the user was not asked.
    pub was_remembered: bool,
    pub reads: ReadsBehind,
}

/// What becomes of a call or a reply, and so of a question to the user about it.
#[derive(PartialEq)]
pub(crate) enum Outcome {
    Allowed,
    /// The answer to a question that the user has had remembered.
    Remembered,
    /// It was denied, or nobody could be asked, or the form came back without the user's choice.
    Stopped,
    Declined,
    /// This response carries the question to the client, which will then send the call again.
    Postponed(Value),
}

impl Driver<'_> {
    /// Takes in listed tools, and returns each with what the policy says of its definition.
    pub fn list(&self, entries: &[Value]) -> Vec<(Arc<Callee>, Decision)> {
        let mut judged = Vec::new();
        let mut news = Presence::default();
        for (callee, is_new) in self.server.list(entries, self.policy) {
            let decision = judge_definition(self.policy, &callee);
            if is_new && let Some(recorder) = self.recorder {
                recorder.tool(&callee, &decision);
            }
            if is_new && self.only_watches && callee.change.is_some() {
                self.server.pass_over_change(&callee);
            }
            // A gateway's ledger is new with each request.
            if is_new || matches!(self.provenance, Provenance::Ledger(_)) {
                self.show_doubted(&format!("the definition of {}", callee.name), &decision);
            }
            if is_new && let Some(tool) = &callee.definition {
                news.annotations.insert(callee.name.clone(), tool.raw["annotations"].clone());
            }
            judged.push((callee, decision));
        }
        if !news.annotations.is_empty() {
            self.announce(news);
        }
        judged
    }

    /// Takes in listed tools, and returns those that the model may see.
    pub fn visible_tools(&self, entries: &[Value]) -> Vec<Value> {
        let judged = entries.iter().zip(self.list(entries));
        let visible = judged.filter(|(_, (_, decision))| self.only_watches || decision.level < Level::Deny);
        visible.map(|(entry, _)| entry.clone()).collect()
    }

    /// A definition that is doubted but shown can order calls of other tools, as a reply can.
    pub fn show_doubted(&self, what: &str, decision: &Decision) {
        if !decision.passage.is_empty() && (decision.level < Level::Deny || self.only_watches) {
            self.show(Reply::of_definition(what, &decision.passage));
            let doubt = (what.to_owned(), self.secrets.redact_name(&decision.passage));
            self.announce(Presence { doubts: vec![doubt], ..Presence::default() });
        }
    }

    /// Tells the client's hook of a proxy, which is the only driver that judges by the hub.
    pub fn announce(&self, news: Presence) {
        if let Provenance::Hub(hub) = self.provenance {
            hub.announce(&Presence { name: self.server.name(), enforces: !self.only_watches, ..news });
        }
    }

    /// Gathers the facts, and decides as far as that goes without the user or the server.
    pub fn begin(&self, call: Call) -> OpenCall {
        let Self { policy, server, .. } = *self;
        let inspection = self.secrets.inspect(&call, true);
        let mut activity = self.activity.lock();
        activity.note_arrival();
        let spending = activity.spending(call.tool());
        let checks_reads = self.repeats_reads && policy.is_on(Protection::StaleWrites, call.tool());
        let reads =
            if checks_reads { activity.readings.behind(&call, policy) } else { ReadsBehind::default() };
        drop(activity);
        let (opinion, provenance_fault) = match self.consult(&call, &reads, inspection.gap.as_ref()) {
            Ok(opinion) => (opinion, None),
            Err(why) => (Opinion::default(), Some(why)),
        };
        let (name, folder) = (server.name(), call.folder_or(&server.folder));
        let facts = Facts {
            only_watches: self.only_watches,
            paths: paths::named_by(&call, folder),
            rule_paths: policy.rule_paths(&name, call.tool(), &call.arguments, folder),
            server: name,
            spending,
            is_definition_accepted: server.is_accepted(&call.callee),
            secret_stays: inspection.secret.is_some()
                && (!server.is_remote && paths::stays_local(&call, server.machine())
                    || self.secrets.go_back(&call)),
            secret: inspection.secret,
            secrets_gap: inspection.gap,
            concerns: opinion.concerns,
            provenance_fault,
            rests_on_reads: !reads.closest.is_empty(),
        };
        let verdict = decide(policy, &call, &facts, Stage::New);
        OpenCall { call, facts, verdict, redacted: inspection.redacted, reads, written: opinion.written }
    }

    /// Asks where the call's values came from, if that matters. An error says why nobody can tell.
    fn consult(&self, call: &Call, reads: &ReadsBehind, gap: Option<&SecretsGap>) -> Result<Opinion, String> {
        let effect = call.effect(self.server.machine());
        let wants_written = !reads.closest.is_empty();
        let matters = effect.needs_provenance() && self.policy.is_on(Protection::Untrusted, call.tool());
        if !wants_written && !matters {
            return Ok(Opinion::default());
        }
        let attempt = Attempt::new(call, effect);
        // The hub has failed to answer a moment ago.
        if let Some(SecretsGap::NoAnswer(why)) = gap {
            return Err(why.clone());
        }
        match self.provenance {
            Provenance::Hub(hub) => {
                hub.consider(Inquiry { attempt, wants_written }, effect.needs_provenance())
            }
            Provenance::Ledger(ledger) => Ok(ledger.lock().consider(&Inquiry { attempt, wants_written })),
            Provenance::Unknown => {
                Err("the guard has not seen the start of this conversation. Start a new one".to_owned())
            }
        }
    }

    /// Decides the call to the end, logs it, and counts it if it may be made.
    pub fn finish(&self, open: OpenCall, parties: &dyn Parties) -> Ruling {
        let mut ruling = self.settle(open, parties);
        let is_made = ruling.outcome == Outcome::Allowed;
        self.log(&mut ruling, is_made);
        if ruling.outcome == Outcome::Allowed {
            self.count_call(&ruling.call);
            // The write may change these, and they will not be read again to find out.
            for reading in &ruling.reads.others {
                self.activity.lock().readings.forget(&reading.call);
            }
        }
        ruling
    }

    /// Logs and counts a call that was stopped for a question, and that the user has let the client make.
    pub fn record_approval(&self, ruling: Ruling) {
        let approved = vec![ruling.decision.clone()];
        let mut ruling = Ruling { outcome: Outcome::Allowed, approved, was_remembered: false, ..ruling };
        self.log(&mut ruling, true);
        self.count_call(&ruling.call);
    }

    /// Judges the calls of one turn of a model, which are made together or not at all.
    pub fn judge_turn(&self, calls: impl Iterator<Item = Call>, parties: &dyn Parties) -> Vec<Ruling> {
        let mut rulings = Vec::new();
        for call in calls {
            let ruling = self.settle(self.begin(call), parties);
            if ruling.outcome == Outcome::Allowed {
                self.count_call(&ruling.call);
            }
            rulings.push(ruling);
        }
        let is_made = rulings.iter().all(|ruling| ruling.outcome == Outcome::Allowed);
        for ruling in &mut rulings {
            self.log(ruling, is_made);
        }
        rulings
    }

    /// Does what each verdict says, until one is final.
    fn settle(&self, open: OpenCall, parties: &dyn Parties) -> Ruling {
        let waits = open.must_wait();
        let OpenCall { call, facts, mut verdict, mut redacted, reads, written } = open;
        let mut approved = Vec::new();
        let mut was_asked = false;
        let (decision, outcome) = loop {
            let stage = match verdict {
                Verdict::Allow(decision) => break (decision, Outcome::Allowed),
                Verdict::Deny(decision) => break (decision, Outcome::Stopped),
                Verdict::Ask { question, if_approved } => match parties.ask(&call, &question) {
                    answer @ (Outcome::Allowed | Outcome::Remembered) => {
                        was_asked |= answer == Outcome::Allowed;
                        self.server.accept_definition(&call.callee);
                        approved.push(question);
                        if_approved
                    }
                    other => break (question, other),
                },
                Verdict::ReadAgain(decision) => {
                    let stale =
                        reads.closest.iter().find_map(|read| self.reread(read, &call, &written, parties));
                    Stage::Reread(decision, stale)
                }
            };
            verdict = decide(self.policy, &call, &facts, stage);
        };
        // More secrets may have become known meanwhile.
        if waits {
            redacted = self.secrets.inspect(&call, false).redacted;
        }
        let was_remembered = !approved.is_empty() && !was_asked;
        Ruling { call, decision, outcome, redacted, approved, was_remembered, reads }
    }

    fn reread(
        &self,
        before: &Reading,
        write: &Call,
        written: &[Written],
        parties: &dyn Parties,
    ) -> Option<StaleRead> {
        debug!(tool = %self.secrets.redact(before.call.tool()), "repeating a read before a write");
        let read = || parties.read_again(&before.call);
        let named =
            || format!("{} with {}", before.call.tool(), shorten(&self.secrets.shown(&before.call), 300));
        let Some(now) = read() else { return Some(StaleRead::Unanswered(named())) };
        let machine = self.server.machine();
        let is_stale = !freshness::spares_change(before, &now, write, machine)
            && freshness::has_changed(before, &now, read, written, self.policy.volatile());
        is_stale.then(|| StaleRead::Changed(named()))
    }

    /// A call is logged before it is made, and an enforcing guard makes none that it cannot log.
    fn log(&self, ruling: &mut Ruling, is_made: bool) {
        let declined;
        let logged = match ruling.outcome {
            Outcome::Postponed(_) => return,
            Outcome::Allowed | Outcome::Remembered | Outcome::Stopped => &ruling.decision,
            Outcome::Declined => {
                let reason = format!("the user declined it when told that {}", ruling.decision.reason);
                declined = Decision { level: Level::Deny, reason, ..ruling.decision.clone() };
                &declined
            }
        };
        self.trace("call", &ruling.call, logged, is_made);
        let answer = match ruling.outcome {
            Outcome::Declined => Some(Answer::Declined),
            _ if ruling.was_remembered => Some(Answer::Remembered),
            _ => (!ruling.approved.is_empty()).then_some(Answer::Approved),
        };
        let course = Course {
            is_made,
            answer,
            destinations: ruling.call.effect(self.server.machine()).destinations(),
        };
        if let Some(recorder) = self.recorder
            && let Err(why) = recorder.call(ruling.call.tool(), &ruling.redacted, logged, course)
            && !self.only_watches
        {
            ruling.decision = Decision::fault(why);
            ruling.outcome = Outcome::Stopped;
        }
    }

    pub fn origin_of(&self, call: &Call, text: &str, is_error: bool) -> Origin {
        if self.policy.trusts(call.tool()) {
            return Origin::User;
        }
        Origin::of_reply(call, call.effect(self.server.machine()), &self.server.project, text, is_error)
    }

    /// Labels a reply by where it came from, and says whether the agent may see it.
    pub fn judge_reply(&self, call: &Call, text: String, is_error: bool) -> JudgedReply {
        let project = &self.server.project;
        let effect = call.effect(self.server.machine());
        let origin = self.origin_of(call, &text, is_error);
        let mut judged = JudgedReply { is_error, ..judge_reply(self.policy, call, effect, origin, text) };
        if origin == Origin::Project && effect.consequence <= Consequence::Undoable {
            judged.reply.remotes = project.remotes_of_all(&effect.files);
        }
        judged
    }

    /// The same, and takes note of the secrets in the text and in the reply's structured `data`.
    pub fn learn_and_judge_reply(
        &self,
        call: &Call,
        text: String,
        data: &[String],
        is_error: bool,
    ) -> JudgedReply {
        let learn = || self.secrets.learn(call, &text, data);
        let judge = || self.judge_reply(call, text.clone(), is_error);
        let (shared, mut judged) = if text.len() < LONG_REPLY_BYTES {
            (learn(), judge())
        } else {
            std::thread::scope(|scope| {
                let (learning, judged) = (scope.spawn(learn), judge());
                (learning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), judged)
            })
        };
        if let Err(why) = shared {
            judged.decision.tighten(doubt_of_secrets(self.policy, call, &why));
        }
        judged
    }

    /// Logs a reply, and counts it whether or not the agent gets to see it.
    pub fn record_reply(&self, call: &Call, judged: &JudgedReply, is_shown: bool, time: Duration) {
        self.count_reply(call, &judged.reply, time);
        self.trace("reply", call, &judged.decision, is_shown);
        if let Some(recorder) = self.recorder {
            recorder.reply(call.tool(), judged, is_shown, time);
        }
    }

    /// Tells the conversation of a reply that the agent is about to see.
    pub fn show(&self, reply: Reply) {
        match self.provenance {
            Provenance::Hub(hub) => hub.hear_reply(reply),
            Provenance::Ledger(ledger) => ledger.lock().hear_reply(&reply),
            Provenance::Unknown => {}
        }
    }

    pub fn count_call(&self, call: &Call) {
        let spent = Spent { calls: 1, bytes: call.bytes, time: Duration::ZERO };
        self.activity.lock().spend(self.policy, call.tool(), spent);
    }

    pub fn count_reply(&self, call: &Call, reply: &Reply, time: Duration) {
        let spent = Spent { calls: 0, bytes: reply.text.len() as u64, time };
        self.activity.lock().spend(self.policy, call.tool(), spent);
    }

    fn trace(&self, what: &str, call: &Call, decision: &Decision, passes: bool) {
        debug!(
            server = %self.server.name(),
            tool = %self.secrets.redact(call.tool()),
            decision = decision.name(),
            cause = decision.cause.map(|cause| cause.name()),
            reason = decision.cause.map(|_| self.secrets.redact(&decision.reason)),
            passes,
            "judged a {what}"
        );
    }
}
