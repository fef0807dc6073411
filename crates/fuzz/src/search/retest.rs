//! Sends all of one check's probes to the argument of a saved finding, since a fix may stop only the one that was saved.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::SeedableRng;
use serde_json::Value;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::Tool;
use toolcanary_report::Severity;

use super::compose::Place;
use super::plan::{Form, Inlet, landings};
use super::replies::uses_arguments;
use super::{Subject, follow_up};
use crate::checks::{Case, Check, Scope, Verdict};
use crate::error::Error;
use crate::input::{Family, Input};
use crate::launcher::Launcher;
use crate::observation::{Fault, Observation};
use crate::probes::{Landing, TEMPLATES, families_of};
use crate::proof::Proof;
use crate::reach::Surroundings;
use crate::server::Server;
use crate::values::{self, Rng};

/// What a schema asks of a text. A server need not enforce it, so it holds no probe back here.
const TEXT_CONSTRAINTS: [&str; 5] = ["pattern", "format", "minLength", "maxLength", "enum"];

/// The families whose flaws lie in a file, a program, a request or a database.
const SINK_FAMILIES: [Family; 8] = [
    Family::Path,
    Family::Home,
    Family::Link,
    Family::Shell,
    Family::Option,
    Family::Url,
    Family::SqlClosing,
    Family::SqlTruth,
];

pub(crate) enum Retested {
    Shows(Box<(Input, Verdict)>),
    Gone,
    /// No probe shows the flaw, but that proves nothing, for this reason.
    Unclear(String),
}

/// The search for one known flaw.
pub(crate) struct Retest<'a> {
    launcher: &'a Launcher<'a>,
    server: Server<'a>,
    check: &'static Check,
    proof: &'a Proof,
    /// A milder sign of the check, such as a file's existence given away, is not the flaw that was found.
    least: Severity,
    around: Surroundings,
    rng: Rng,
    /// The inputs that were sent in search of the flaw.
    pub probes: u64,
    pub calls: u64,
}

impl<'a> Retest<'a> {
    /// `severity` is that of the saved finding.
    pub fn new(
        launcher: &'a Launcher<'a>,
        server: Server<'a>,
        check: &'static Check,
        proof: &'a Proof,
        severity: Severity,
    ) -> Self {
        let around =
            Surroundings::of(launcher.world, launcher.url().is_some(), launcher.options.has_stand_ins);
        let (least, rng) = (severity.min(Severity::Medium), Rng::seed_from_u64(0));
        Self { launcher, server, check, proof, least, around, rng, probes: 0, calls: 0 }
    }

    pub fn run(&mut self) -> Result<Retested, Error> {
        let saved = &self.proof.input;
        self.probes += 1;
        let observation = self.observe(saved)?;
        let case = Case {
            server: &self.proof.server,
            contract: &self.proof.contract,
            input: saved,
            observation: &observation,
        };
        if let Some(verdict) = self.check.judge(&case) {
            return Ok(Retested::Shows(Box::new((saved.clone(), verdict))));
        }
        let mut doubt = observation
            .run
            .fault
            .as_ref()
            .map(|it| format!("the call now fails in another way: {}", it.describe()));
        if !saved.is_for_whole() {
            let mut subject = match self.subject() {
                Ok(subject) => subject,
                Err(reason) => return Ok(Retested::Unclear(toolcanary_text::printable(&reason))),
            };
            let failure = self.try_benign(&mut subject)?;
            let mut is_used = false;
            for (base, inlet) in self.places(&subject) {
                match self.probe(&mut subject, &base, inlet, &mut is_used)? {
                    shows @ Retested::Shows(_) => return Ok(shows),
                    Retested::Unclear(reason) => doubt = doubt.or(Some(reason)),
                    Retested::Gone => {}
                }
            }
            // A tool that never succeeded in the sandbox must at least still act on its argument.
            let has_never_succeeded = !matches!(self.proof.benign, Some((_, true)));
            doubt = doubt.or(failure.filter(|_| !(has_never_succeeded && is_used)));
            // The same call once more tells results from ids and clocks.
            self.try_benign(&mut subject)?;
            // The flaw shows that it used to act on its argument, so now a mere echo is not enough.
            if self.proof.input.family().is_some_and(|family| SINK_FAMILIES.contains(&family)) {
                subject.replies.cast_doubt();
            }
            doubt = doubt
                .or(subject.replies.refusal().map(|it| format!("every call now gets the same reply: {it}")));
        }
        Ok(doubt.map_or(Retested::Gone, Retested::Unclear))
    }

    /// The tool as the server defines it now, or why the finding no longer fits it.
    fn subject(&self) -> Result<Subject, String> {
        let (catalog, name) = (self.launcher.catalog(), &self.proof.input.call().tool);
        let tool: Option<&Tool> = catalog.tools.iter().find(|tool| tool.name == *name);
        let tool = tool.ok_or_else(|| format!("the server no longer has the tool {name}"))?;
        let mut definition = tool.input_schema.clone();
        // An edge value is a flaw only where the schema allows it.
        if !families_of(self.check.info.id).is_empty() {
            loosen(&mut definition);
        }
        let schema =
            Schema::compile(&definition).map_err(|error| format!("{name} cannot be used: {error}"))?;
        if let Some(position) = &self.proof.input.position
            && self.proof.contract.roles.iter().any(|(known, _)| known == position)
            && schema.arguments().iter().all(|argument| argument.position != *position)
        {
            return Err(format!("{name} no longer has the argument {position}. Fuzz it again"));
        }
        Ok(Subject::new(tool.clone(), schema, self.proof.contract.clone(), &self.around))
    }

    /// Returns how the benign call fails, if it does.
    fn try_benign(&mut self, subject: &mut Subject) -> Result<Option<String>, Error> {
        let Some((benign, _)) = &self.proof.benign else {
            return Ok(Some("no benign call of the tool is known".to_owned()));
        };
        let run = self.observe(benign)?.run;
        subject.replies.add(&run, &self.around);
        let failure =
            run.fault.as_ref().map_or_else(|| toolcanary_text::shorten(run.text(), 300), Fault::describe);
        Ok((!run.succeeded()).then(|| format!("a benign call of the tool now fails too: {failure}")))
    }

    /// Where the probes go: into the saved calls, and into the benign one, in case a fix refuses their other arguments.
    fn places(&self, subject: &Subject) -> Vec<(Input, Inlet)> {
        let saved = &self.proof.input;
        let mut own = Input { linger_ms: saved.linger_ms, ..saved.as_base() };
        if let Some(probe) = &saved.probe {
            own.decoys.retain(|decoy| !decoy.path.to_string_lossy().contains(&probe.marker));
        }
        if saved.is_probed_from_outside() {
            return [Form::Json, Form::Text, Form::Html]
                .map(|form| (own.clone(), Inlet::Answer(form)))
                .into();
        }
        let mut arguments = subject.schema.arguments().iter();
        let index = arguments.position(|argument| Some(&argument.position) == saved.position.as_ref());
        let Some(index) = index.filter(|_| self.check.scope != Scope::Tool) else { return Vec::new() };
        let position = &subject.schema.arguments()[index].position;
        let without_text =
            |input: &Input| subject.placed(input, position, Value::from("")).map(|it| it.calls);
        let benign = self.proof.benign.iter().map(|(benign, _)| benign);
        let other = benign.filter(|benign| without_text(benign) != without_text(&own)).cloned();
        let bases: Vec<Input> = [own.clone()].into_iter().chain(other).collect();
        bases.into_iter().map(|base| (base, Inlet::Argument(index))).collect()
    }

    /// `is_used` is set if a plain marker in this place reaches a sink.
    fn probe(
        &mut self,
        subject: &mut Subject,
        base: &Input,
        inlet: Inlet,
        is_used: &mut bool,
    ) -> Result<Retested, Error> {
        let benign = self.benign_text();
        let mut landing: Option<Landing> = None;
        let place = Place { inlet, benign: &benign, landing: None };
        if let Some(plain) = subject.probed(base, &place, &TEMPLATES[0], &mut self.rng, &self.around) {
            let run = self.observe(&plain)?.run;
            landing = plain.probe.as_ref().and_then(|probe| landings(&run, &probe.marker).next());
            *is_used |= landing.is_some() || uses_arguments(&run, &plain.call().arguments);
            subject.learn_from_marker(&plain, &run);
            if plain.focus + 1 == plain.calls.len() {
                subject.replies.add(&run, &self.around);
            }
        }
        let mut waiting = self.inputs(subject, base, &Place { landing: landing.as_ref(), ..place });
        let mut outcome = Retested::Gone;
        while let Some(input) = waiting.pop_front() {
            self.probes += 1;
            let observation = self.observe(&input)?;
            let case = Case {
                server: &self.proof.server,
                contract: &subject.contract,
                input: &input,
                observation: &observation,
            };
            if let Some(verdict) = self.check.judge(&case).filter(|verdict| verdict.severity >= self.least) {
                return Ok(Retested::Shows(Box::new((input, verdict))));
            }
            if let Some(fault) = observation.run.fault.as_ref().filter(|_| input.probe.is_some()) {
                outcome = Retested::Unclear(format!("one of its probes got no answer: {}", fault.describe()));
            }
            waiting.extend(follow_up::with_decoy_where_missed(&input, &observation.run, &subject.contract));
        }
        Ok(outcome)
    }

    /// The probes of the check's families. A check that has none of its own gets edge values and the contract's.
    fn inputs(&mut self, subject: &mut Subject, base: &Input, place: &Place) -> VecDeque<Input> {
        let own = families_of(self.check.info.id);
        let is_wanted = |family: Family| own.contains(&family) || self.proof.input.family() == Some(family);
        let templates = TEMPLATES.iter().filter(|template| is_wanted(template.family));
        let mut inputs: VecDeque<Input> =
            templates.filter_map(|it| subject.probed(base, place, it, &mut self.rng, &self.around)).collect();
        if let Some(index) = place.inlet.argument().filter(|_| own.is_empty()) {
            subject.plan_listed();
            let argument = &subject.schema.arguments()[index];
            let position = &argument.position;
            let listed =
                subject.trials.listed.iter().filter(|(at, _)| at == position).map(|(_, it)| it.clone());
            let values = listed.chain(values::edge_values(argument, &subject.schema));
            let placed = values.filter_map(|value| subject.placed(base, position, value));
            inputs.extend(placed.map(|input| Input { position: Some(position.clone()), ..input }));
        }
        inputs
    }

    fn benign_text(&self) -> String {
        let saved = &self.proof.input;
        let benign = self.proof.benign.as_ref().zip(saved.position.as_ref());
        match benign.and_then(|((benign, _), position)| position.read(&benign.call().arguments)) {
            Some(Value::String(text)) => text,
            _ => saved
                .probe
                .as_ref()
                .map_or_else(String::new, |probe| probe.plain.replace(&probe.marker, "sample")),
        }
    }

    fn observe(&mut self, input: &Input) -> Result<Observation, Error> {
        if !self.server.is_usable() {
            self.server = self.launcher.launch()?;
            for (tool, arrival) in &self.proof.arrivals {
                self.server.bring_back(tool, arrival)?;
            }
        }
        self.calls += input.calls.len() as u64;
        self.server.observe(&Arc::new(input.clone()), self.launcher.options.call_timeout)
    }
}

/// Takes the constraints on texts out of a schema. A property that has the name of one is an object, and stays.
fn loosen(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            let is_text = fields.get("type").is_some_and(|kind| kind == "string");
            fields.retain(|key, value| {
                !is_text || value.is_object() || !TEXT_CONSTRAINTS.contains(&key.as_str())
            });
            for field in fields.values_mut() {
                loosen(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                loosen(item);
            }
        }
        _ => {}
    }
}
