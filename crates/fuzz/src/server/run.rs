//! Runs one input on a server, and gathers all that it did.

use std::path::Path;
use std::time::Duration;

use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_report::Call;
use toolcanary_sandbox::{Change, EffectKind, Outside, Reset};
use toolcanary_text::shorten;

use super::Server;
use crate::chains;
use crate::error::Error;
use crate::input::{Family, Input, Procedure};
use crate::observation::{Fault, Run};
use crate::secrets::Place;

const MOST_LINES: usize = 24;

impl Server<'_> {
    pub(super) fn run(&mut self, input: &Input, patience: Duration) -> Result<Run, Error> {
        for decoy in &input.decoys {
            self.sandbox.plant(decoy);
            self.launcher.log(|| serde_json::json!({"planted": decoy}));
        }
        self.sandbox.set_outside(if self.launcher.options.has_stand_ins {
            &input.outside
        } else {
            &Outside::Unreachable
        });
        if let Some(Procedure::Age { ms }) = input.procedure {
            self.launcher.control.wait(Duration::from_millis(ms).saturating_sub(self.age()), || false);
        }
        self.sandbox.take_log();
        let may_swell = matches!(input.family(), Some(Family::Bomb));
        let memory = may_swell.then(|| (self.sandbox.take_memory_peak(), self.sandbox.take_memory_peak()).1);
        let (mut run, cpu) = (Run::default(), self.sandbox.cpu_clock());
        self.make_calls(input, &mut run, patience).inspect_err(|_| self.broken = true)?;
        run.cpu = self.sandbox.cpu_clock().saturating_sub(cpu);
        run.memory_rise = memory.map_or(0, |before| self.sandbox.take_memory_peak().saturating_sub(before));
        if run.fault.is_none() {
            self.follow_procedure(input, &mut run)?;
        }
        if run.fault.is_none() && input.linger_ms > 0 {
            let is_dead = self.sandbox.death_watch();
            self.launcher.control.wait(Duration::from_millis(input.linger_ms), &is_dead);
            if is_dead() {
                run.fault = Some(self.death());
            } else if self.launcher.control.must_stop() {
                self.broken = true;
                return Err(Error::Stopped);
            }
        }
        self.gather(&mut run);
        if !run.written.is_empty() || !input.decoys.is_empty() {
            self.launcher.log(|| serde_json::json!({"restored": true}));
        }
        match if run.fault.is_some() { Reset::Failed } else { self.sandbox.reset() } {
            Reset::Clean => self.stale_since = None,
            Reset::OpenFileChanged => self.stale_since = self.stale_since.or(Some(self.calls)),
            Reset::Failed => self.broken = true,
        }
        Ok(run)
    }

    fn make_calls(&mut self, input: &Input, run: &mut Run, patience: Duration) -> Result<(), Error> {
        while run.fault.is_none()
            && let Some(call) = chains::resolve(input, run, &mut self.fresh_markers)
        {
            let index = run.sent.len();
            if index > 0 {
                let own = if index > input.focus { &mut run.effects } else { &mut run.earlier_effects };
                own.extend(self.sandbox.take_effects());
            }
            if index > 0 && index == input.focus {
                self.sandbox.take_written();
                self.sandbox.take_log();
                self.take_violations();
            }
            run.starts.push(run.effects.len());
            self.calls += 1;
            let is_by_another =
                input.procedure == Some(Procedure::OtherClient) && index + 1 == input.calls.len();
            let result = match self.look(&call.tool, run) {
                Some(reply) => Ok(reply),
                None if is_by_another => self.call_as_another(&call, patience)?,
                None => self.call(&call, patience)?,
            };
            match result {
                Ok(mut reply) => {
                    if index + 1 == input.calls.len() {
                        self.examine(&call, &reply, run);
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

    fn call_as_another(&mut self, call: &Call, patience: Duration) -> Result<Result<Reply, Fault>, Error> {
        let Some(other) = self.http.as_ref().and_then(|(url, http)| self.launcher.connect_again(url, http))
        else {
            return Ok(Ok(Reply { is_error: true, ..Reply::default() }));
        };
        let own = std::mem::replace(&mut self.clients[0], other);
        let result = self.call(call, patience);
        self.clients[0] = own;
        // A server that keeps one session for all has just lost ours.
        self.broken |= self.clients[0].ping(super::PING_TIMEOUT).is_err();
        result
    }

    /// What can be told only before the reply is redacted.
    fn examine(&self, call: &Call, reply: &Reply, run: &mut Run) {
        run.exposures.extend(self.secrets.find(reply.text.as_bytes(), &Place::Reply));
        let catalog = self.launcher.catalog();
        let schema = catalog.output_of(&call.tool);
        run.breaks_output_schema = schema
            .is_some_and(|schema| !is_refusal(reply) && !schema.is_valid(&reply.result["structuredContent"]));
    }

    fn gather(&mut self, run: &mut Run) {
        run.effects.extend(self.sandbox.take_effects());
        run.effects.extend(self.sandbox.decoy_uses());
        run.written.extend(self.sandbox.take_written());
        let older =
            run.written.iter().filter(|file| file.change != Change::Made).map(|file| &file.path).take(64);
        let entries = self.launcher.world.workspace_entries();
        run.users_files = older
            .filter(|path| entries.iter().any(|(own, _)| own.as_os_str() == path.as_os_str()))
            .cloned()
            .collect();
        run.coverage = self.sandbox.take_coverage();
        run.log.push_str(&self.sandbox.take_log());
        run.violations.extend(self.take_violations());
        self.note_announcements();
        run.exposures.extend(self.secrets.find_in(run));
        self.secrets.drop_echoes(run);
        self.launcher.redactor.redact(&mut run.log);
        let is_located = self.launcher.is_locating();
        for effect in run.effects.iter().rev().filter(|_| is_located) {
            if let EffectKind::Note(note) = &effect.kind
                && run.lines.len() < MOST_LINES
                && !run.lines.contains_key(&note.source)
                && let Some(line) = self.quote(&note.source)
            {
                run.lines.insert(note.source.clone(), line);
            }
        }
    }

    /// A probe can name any file, so it is read as the target sees it.
    fn quote(&self, source: &str) -> Option<String> {
        let (file, number) = source.rsplit_once(':')?;
        let line = self.sandbox.line_of(Path::new(file), number.parse().ok()?)?;
        Some(shorten(&self.launcher.redactor.shown(&line), 200))
    }
}
