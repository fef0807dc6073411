//! Runs one input on a server, and gathers all that it did.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_contract::is_refusal;
use toolcanary_protocol::{Client, Reply};
use toolcanary_sandbox::{Change, Effect, EffectKind, Facility, Outside, Reset, Sandbox};
use toolcanary_text::shorten;

use super::late_tools::LateTools;
use super::launcher::Launcher;
use super::patience::Children;
use super::programs::Programs;
use super::secrets::SecretFinder;
use super::session::{Answer, PING_TIMEOUT, Session};
use super::{malformed, measure, notes, origin};
use crate::error::Error;
use crate::execute::executor::{Executor, Instance};
use crate::execute::history::History;
use crate::generate::{backend, values};
use crate::input::{Action, Call, Input, Procedure};
use crate::observation::{Fault, Observation, Outlet, Run, SlowChild, Watch};

/// A server is replaced after this many calls, in case one of them has left it in a state that hides flaws.
const MAX_CALLS: u64 = 50_000;
/// Replacing a server for every change to a file that it keeps open would leave no time to search.
const MAX_CALLS_WITH_STALE_FILE: u64 = 500;
/// Each may hold a thread of a small pool, or a lock.
const MAX_ABANDONED_CALLS: u32 = 8;
/// Bounds on what one run of a busy tool costs to gather.
const MAX_QUOTED_LINES: usize = 24;
const MAX_USERS_FILES: usize = 64;

/// The [`Instance`] of a real server.
pub(crate) struct Server<'a> {
    pub(super) launcher: &'a Launcher<'a>,
    pub(super) session: Session<'a>,
    secrets: SecretFinder,
    pub(super) born: Instant,
    /// What it did before its first input.
    start_up: Run,
    pub(super) history: History,
    pub(super) late_tools: LateTools,
    /// The number of calls at which a file that it keeps open was changed, and so could not be put back.
    stale_since: Option<u64>,
    /// Whether comparisons were reported for its last input, and whether that was cut short.
    is_comparing: bool,
    was_cut: bool,
    /// The calls that it never answered, and may still be at.
    abandoned_calls: u32,
    programs: Programs,
}

impl<'a> Server<'a> {
    pub(super) fn new(launcher: &'a Launcher<'a>, session: Session<'a>) -> Self {
        Self {
            launcher,
            session,
            secrets: SecretFinder::of(launcher.sandbox_spec, &launcher.options.secrets),
            born: Instant::now(),
            start_up: Run::default(),
            history: History::default(),
            late_tools: LateTools::default(),
            stale_since: None,
            is_comparing: true,
            was_cut: false,
            abandoned_calls: 0,
            programs: Programs::default(),
        }
    }

    /// The first is that of the server under test, and the others are of those beside it.
    pub fn clients(&mut self) -> &mut [Client] {
        &mut self.session.links.clients
    }

    pub fn resolves_names(&self) -> bool {
        self.session.sandbox.resolves_names()
    }

    /// What it has done since its launch, before any input.
    pub(super) fn look_at_start(&mut self) -> &mut Run {
        self.start_up.effects.extend(self.session.sandbox.take_effects());
        self.start_up.log.push_str(&self.session.sandbox.take_log());
        notes::set_apart(&mut self.start_up, &self.launcher.redactor);
        self.start_up.sought = self.sought_by(&self.start_up.effects);
        &mut self.start_up
    }

    fn sought_by(&self, effects: &[Effect]) -> Vec<Facility> {
        let sought = |open: &[u16]| self.launcher.sandbox_spec.facilities_sought(effects, open);
        // Finding out who listens is dear, and seldom needed.
        if sought(&[]).is_empty() { Vec::new() } else { sought(&self.session.sandbox.open_ports()) }
    }

    /// Some servers go on setting up after the handshake; a round trip lets that settle.
    fn finish_starting(&mut self) {
        for client in self.clients() {
            let _ = client.ping(PING_TIMEOUT);
        }
        self.look_at_start();
        let session = &mut self.session;
        self.programs.note(&self.start_up.effects);
        self.start_up.written = session.sandbox.take_written();

        self.start_up.violations = session.take_violations();
        session.sandbox.mark_ready();
        session.sandbox.take_coverage();
    }

    /// Sets the scene, makes the calls, follows the procedure, gathers what happened, and puts the files back.
    pub(super) fn run(&mut self, input: &Input, watch: Watch) -> Result<Run, Error> {
        self.set_scene(input);
        self.session.cuts_children = watch.cuts_children;
        self.watch_comparisons(watch.reports_comparisons.then_some(input));
        let mut memory = None;
        if watch.measures_memory {
            // The first reading starts a new peak, so that the second is what it holds now.
            self.session.sandbox.take_memory_peak();
            memory = Some(self.session.sandbox.take_memory_peak());
        }
        let mut run = Run { is_open_to_network: self.session.links.is_open, ..Run::default() };
        // What is meant to swell may do so in a program that has ended by the reply.
        let clock = if watch.measures_memory { Sandbox::cpu_time } else { Sandbox::cpu_clock };
        let cpu = clock(&self.session.sandbox);
        self.make_calls(input, &mut run, watch.timeout).inspect_err(|_| self.session.is_broken = true)?;
        run.cpu = clock(&self.session.sandbox).saturating_sub(cpu);
        if let Some(before) = memory {
            run.memory_rise = self.session.sandbox.take_memory_peak().saturating_sub(before);
        }
        if run.fault.is_none() {
            measure::follow_procedure(&mut self.session, input, &mut run)?;
            self.linger(input, &mut run)?;
        }
        self.gather(&mut run);
        if watch.reports_comparisons && !run.succeeded() {
            run.sought = self.sought_by(&run.effects);
        }
        if !run.written.is_empty() || !input.decoys.is_empty() {
            self.launcher.log(|| json!({"restored": true}));
        }
        let is_abandoned = std::mem::take(&mut self.session.is_only_call_stuck) && run.fault.is_some();
        self.abandoned_calls += u32::from(is_abandoned);
        match if run.fault.is_some() && !is_abandoned { Reset::Failed } else { self.session.sandbox.reset() }
        {
            Reset::Clean => self.stale_since = None,
            Reset::OpenFileChanged => self.stale_since = self.stale_since.or(Some(self.session.calls)),
            Reset::Failed => self.session.is_broken = true,
        }
        Ok(run)
    }

    fn set_scene(&mut self, input: &Input) {
        let sandbox = &mut self.session.sandbox;
        for decoy in &input.decoys {
            sandbox.plant(decoy);
            self.launcher.log(|| json!({"planted": decoy}));
        }
        let has_stand_ins = self.launcher.options.has_stand_ins;
        if input.is_for_server() && has_stand_ins {
            sandbox.set_outside(&self.launcher.start_input().outside);
        } else {
            sandbox.set_outside(if has_stand_ins { &input.outside } else { &Outside::Unreachable });
        }
        if let Some(Procedure::Age { ms }) = input.procedure {
            self.launcher.control.sleep(Duration::from_millis(ms).saturating_sub(self.born.elapsed()));
        }
        sandbox.take_log();
    }

    /// Has the instrumentation tell what the arguments of that input are compared with, or with `None`, nothing.
    fn watch_comparisons(&mut self, input: Option<&Input>) {
        let leaves = input.into_iter().flat_map(|input| values::leaves(&input.call().arguments));
        let text_of = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut texts: Vec<String> = leaves.map(|(.., value)| text_of(value)).collect();
        texts.extend(input.into_iter().flat_map(backend::watched_texts));
        if std::mem::replace(&mut self.is_comparing, !texts.is_empty()) || !texts.is_empty() {
            self.session.sandbox.watch_comparisons(&texts);
        }
    }

    fn make_calls(&mut self, input: &Input, run: &mut Run, timeout: Duration) -> Result<(), Error> {
        while run.fault.is_none()
            && let index = run.sent.len()
            && let Some(call) = self.session.resolver.resolve(input, index, run)
        {
            let session = &mut self.session;
            if index > 0 {
                let own = if index > input.focus { &mut run.effects } else { &mut run.earlier_effects };
                own.extend(session.sandbox.take_effects());
            }
            if index > 0 && index == input.focus {
                session.sandbox.take_written();
                session.sandbox.take_log();
                session.take_violations();
            }
            run.starts.push(run.effects.len());
            session.calls += 1;
            let is_last = index + 1 == input.calls.len();
            let is_by_another = is_last && input.procedure == Some(Procedure::OtherClient);
            match self.perform(&call, is_by_another, run, timeout)? {
                Ok(mut reply) => {
                    if is_last {
                        self.examine_reply(&call, &reply, run);
                    }
                    self.launcher.redactor.redact_reply(&mut reply);
                    run.replies.push(reply);
                }
                Err(fault) => run.fault = Some(fault),
            }
            run.sent.push(call);
        }
        Ok(())
    }

    fn perform(
        &mut self,
        call: &Call,
        is_by_another: bool,
        run: &mut Run,
        timeout: Duration,
    ) -> Result<Answer, Error> {
        match call.action {
            Action::Tool(_) => {
                let make = if is_by_another { Session::call_from_new_client } else { Session::call };
                let (answer, http_error) = make(&mut self.session, call, timeout)?;
                run.http_errors.extend(http_error.map(|status| (run.sent.len(), status)));
                return Ok(answer);
            }
            Action::Malformed(_) => return malformed::send(&mut self.session, call),
            Action::StartUp => {
                run.effects.extend_from_slice(&self.start_up.effects);
                run.written.extend_from_slice(&self.start_up.written);
                run.violations.extend_from_slice(&self.start_up.violations);
                run.log.push_str(&self.start_up.log);
            }
            Action::ListTools => run.measurement = self.compare_tools(),
            Action::ForeignOrigin => run.measurement = origin::visit(&self.session.links).unwrap_or_default(),
        }
        Ok(Ok(Reply::default()))
    }

    /// Notes what can be told only before the reply is redacted.
    fn examine_reply(&self, call: &Call, reply: &Reply, run: &mut Run) {
        run.exposures.extend(self.secrets.find(reply.text.as_bytes(), &Outlet::Reply));
        if let Some(schema) = self.launcher.catalog().output_of(call.name()) {
            run.breaks_output_schema =
                !is_refusal(reply) && !schema.is_valid(&reply.result["structuredContent"]);
        }
    }

    /// Goes on watching after the last reply, if the input asks for that.
    fn linger(&mut self, input: &Input, run: &mut Run) -> Result<(), Error> {
        if input.linger_ms == 0 {
            return Ok(());
        }
        let is_dead = self.session.sandbox.death_watch();
        self.launcher.control.wait(Duration::from_millis(input.linger_ms), &is_dead);
        if is_dead() {
            run.fault = Some(self.session.death());
        } else if self.launcher.control.must_stop() {
            self.session.is_broken = true;
            return Err(Error::Stopped);
        }
        Ok(())
    }

    fn gather(&mut self, run: &mut Run) {
        let sandbox = &mut self.session.sandbox;
        run.effects.extend(sandbox.take_effects());
        run.effects.extend(sandbox.decoy_uses());
        run.written.extend(sandbox.take_written());
        let entries = self.launcher.sandbox_spec.workspace_entries();
        for file in run.written.iter().filter(|file| file.change != Change::Made).take(MAX_USERS_FILES) {
            if entries.iter().any(|(own, _)| own.as_os_str() == file.path.as_os_str()) {
                run.users_files.push(file.path.clone());
            }
        }
        run.coverage = sandbox.take_coverage();
        run.log.push_str(&std::mem::take(&mut self.session.log));
        run.log.push_str(&sandbox.take_log());
        run.slow_child = self.session.slow_child.take();
        // A death may trail its cause by a call.
        let follows_a_cut = std::mem::replace(&mut self.was_cut, run.was_cut());
        if run.was_cut() && run.fault.is_some()
            || follows_a_cut && matches!(run.fault, Some(Fault::Died { .. }))
        {
            run.slow_child = Some(SlowChild::Cut);
            self.launcher.patience.lock().children = Children::Needed;
        }
        notes::set_apart(run, &self.launcher.redactor);
        self.programs.note(&run.earlier_effects);
        self.programs.note(&run.effects);
        run.programs_by_process = self.programs.behind(&run.effects);
        run.violations.extend(self.session.take_violations());
        self.session.take_notifications();
        run.exposures.extend(self.secrets.find_in(run));
        self.secrets.drop_echoes(run);
        self.launcher.redactor.redact(&mut run.log);
        if self.launcher.is_locating() {
            self.quote_lines(run);
        }
    }

    /// A note can name any file, so each is read as the target sees it.
    fn quote_lines(&self, run: &mut Run) {
        for effect in run.effects.iter().rev() {
            if let EffectKind::Note(note) = &effect.kind
                && run.lines.len() < MAX_QUOTED_LINES
                && !run.lines.contains_key(&note.source)
                && let Some((file, number)) = note.source.rsplit_once(':')
                && let Ok(number) = number.parse()
                && let Some(line) = self.session.sandbox.line_of(Path::new(file), number)
            {
                run.lines.insert(note.source.clone(), shorten(&self.launcher.redactor.shown(&line), 200));
            }
        }
    }
}

impl Instance for Server<'_> {
    fn observe(&mut self, input: &Arc<Input>, watch: Watch) -> Result<Observation, Error> {
        if self.history.is_empty() {
            self.finish_starting();
        }
        let catalog = self.launcher.catalog();
        for tool in input.calls.iter().filter_map(Call::tool) {
            if let Some(arrival) = catalog.arrival_of(tool) {
                self.bring_back(tool, arrival)?;
            }
        }
        self.history.push(input.clone());
        let run = self.run(input, watch)?;
        self.late_tools.note(input, &run);
        let mut observation = Observation { run, ..Observation::default() };
        let Some(probe) = &input.probe else { return Ok(observation) };
        for text in &probe.contrasts {
            let is_settled = watch.is_settled.is_some_and(|is_settled| is_settled(probe, &observation));
            if !self.session.is_broken && !is_settled {
                observation.contrasts.push(self.run(&input.with_text(text), watch)?);
            }
        }
        if !self.session.is_broken
            && watch.stands_out.is_some_and(|stands_out| stands_out(probe, &observation))
        {
            observation.again = Some(Box::new(self.run(input, watch)?));
        }
        Ok(observation)
    }

    fn idle(&mut self, time: Duration) -> Vec<Effect> {
        self.launcher.control.sleep(time);
        let effects = self.session.sandbox.take_effects();
        self.programs.note(&effects);
        effects
    }

    fn reset_backend(&mut self) -> Result<(), Error> {
        let reset = self.session.sandbox.reset_backend();
        self.session.is_broken |= reset.is_err();
        reset.map_err(|error| self.launcher.sandbox_error(error))
    }

    fn history(&self) -> &History {
        &self.history
    }

    fn age(&self) -> Duration {
        self.born.elapsed()
    }

    fn announcements(&self) -> u64 {
        self.session.announcements
    }

    fn why_unusable(&self) -> Option<&'static str> {
        let Session { is_broken, generation, calls, .. } = self.session;
        if is_broken {
            Some("its last input left it in no state for another")
        } else if generation != self.launcher.generation() {
            Some("the sandbox has changed since it started")
        } else if self.abandoned_calls >= MAX_ABANDONED_CALLS {
            Some("it has left too many calls unanswered")
        } else if calls >= MAX_CALLS {
            Some("it has had too many calls")
        } else if self.stale_since.is_some_and(|since| calls - since >= MAX_CALLS_WITH_STALE_FILE) {
            Some("a file that it keeps open could not be put back")
        } else {
            None
        }
    }

    fn is_clean(&self) -> bool {
        self.is_usable() && self.stale_since.is_none() && self.abandoned_calls == 0
    }
}
