//! Sends all of one check's probes to the argument of a saved finding, since a fix may stop only the one that was saved.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use serde_json::Value;
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{ToolContract, is_refusal};
use toolcanary_protocol::Reply;
use toolcanary_report::Severity;
use toolcanary_sandbox::{Decoy, DecoyKind};
use toolcanary_text::{printable, shorten};

use super::proof::Proof;
use crate::checks::escape::landings;
use crate::checks::{Case, Check, GENERATORS, Scope, Verdict, family_of, watch_for};
use crate::error::Error;
use crate::execute::{Catalog, Instance};
use crate::generate::outside::AnswerFormat;
use crate::generate::{Channel, InjectionPoint, TargetEnv, ToolSpec, values};
use crate::input::json::children_mut;
use crate::input::{Call, Input, Rng};
use crate::observation::Observation;
use crate::observation::sink::sinks_of;
use crate::search::{Replies, learn_from_marker, uses_arguments, with_decoy_where_missed};

/// What a schema asks of a text. A server need not enforce it, so it holds no probe back here.
const TEXT_CONSTRAINTS: [&str; 5] = ["pattern", "format", "minLength", "maxLength", "enum"];
/// Enough of a failure to show its cause, in a reason that is read on a terminal.
const MAX_REASON_CHARS: usize = 1000;

/// Starts a server that has all the tools of the finding.
type Launch<'a> = &'a dyn Fn() -> Result<Box<dyn Instance + 'a>, Error>;

pub(crate) enum Retested {
    Shows(Box<(Input, Verdict)>),
    Gone,
    /// No probe shows the flaw, but that proves nothing, for this reason.
    Unclear(String),
}

/// The search for one known flaw.
pub(crate) struct Retest<'a> {
    check: &'static Check,
    proof: &'a Proof,
    /// A milder sign of the check, such as a file's existence given away, is not the flaw that was found.
    min_severity: Severity,
    server: Box<dyn Instance + 'a>,
    launch: Launch<'a>,
    call_timeout: Duration,
    rng: Rng,
    /// Whether a plain marker has reached a sink.
    uses_argument: bool,
    /// The inputs that were sent in search of the flaw.
    pub probes: u64,
    pub calls: u64,
}

impl<'a> Retest<'a> {
    /// `severity` is that of the saved finding.
    pub fn new(
        check: &'static Check,
        proof: &'a Proof,
        severity: Severity,
        server: Box<dyn Instance + 'a>,
        launch: Launch<'a>,
        call_timeout: Duration,
    ) -> Self {
        let (min_severity, rng) = (severity.min(Severity::Medium), Rng::seed_from_u64(0));
        Self {
            check,
            proof,
            min_severity,
            server,
            launch,
            call_timeout,
            rng,
            uses_argument: false,
            probes: 0,
            calls: 0,
        }
    }

    pub fn run(&mut self, catalog: &Catalog, env: TargetEnv) -> Result<Retested, Error> {
        let saved = &self.proof.input;
        let (observation, verdict) = self.judge(saved, &self.proof.contract)?;
        if let Some(verdict) = verdict {
            return Ok(Retested::Shows(Box::new((saved.clone(), verdict))));
        }
        // A claim is about its own calls alone. One of them that succeeds shows that the tool still works.
        let works = |(call, reply): (&Call, &Reply)| call.name() == saved.call().name() && !is_refusal(reply);
        let is_settled = saved.claim.is_some()
            && saved.calls.len() > 1
            && observation.run.sent.iter().zip(&observation.run.replies).any(works);
        let doubt = observation.run.fault.map(|fault| format!("the call now fails in another way: {fault}"));
        if saved.is_for_server() || is_settled {
            return Ok(doubt.map_or(Retested::Gone, Retested::Unclear));
        }
        match self.spec(catalog, env) {
            Ok(mut spec) => self.search(&mut spec, doubt),
            Err(reason) => Ok(Retested::Unclear(printable(&reason))),
        }
    }

    /// The tool as the server defines it now, or why the finding no longer fits it.
    fn spec(&self, catalog: &Catalog, env: TargetEnv) -> Result<ToolSpec, String> {
        let name = self.proof.input.call().name();
        let tool = catalog.tools.iter().find(|tool| tool.name == name);
        let tool = tool.ok_or_else(|| format!("the server no longer has the tool {name}"))?;
        let mut definition = tool.input_schema.clone();
        // An edge value is a flaw only where the schema allows it.
        if self.has_own_probes() {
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
        Ok(ToolSpec::new(tool.clone(), schema, self.proof.contract.clone(), Arc::new(env)))
    }

    fn has_own_probes(&self) -> bool {
        self.check.aimed_families().next().is_some()
    }

    /// Probes each place, and makes sure that the tool still works. The first `doubt` is the one that is given.
    fn search(&mut self, spec: &mut ToolSpec, mut doubt: Option<String>) -> Result<Retested, Error> {
        let mut replies = Replies::of(&spec.tool);
        let failure = self.try_benign(spec, &mut replies)?;
        for (base, channel) in self.places(spec) {
            let point = self.survey(spec, &mut replies, &base, channel)?;
            let inputs = self.inputs(spec, &base, &point);
            match self.send(inputs, &spec.contract)? {
                shows @ Retested::Shows(_) => return Ok(shows),
                Retested::Unclear(reason) => doubt = doubt.or(Some(reason)),
                Retested::Gone => {}
            }
        }
        // A tool that never succeeded in the sandbox must at least still act on its argument.
        if matches!(self.proof.benign, Some((_, true))) || !self.uses_argument {
            doubt = doubt.or(failure);
        }
        // The same call once more tells results from ids and clocks.
        self.try_benign(spec, &mut replies)?;
        // The flaw shows that it used to act on its argument, so now a mere echo is not enough.
        if family_of(&self.proof.input).is_some_and(|family| family.needs_sink) {
            replies.is_in_doubt = true;
        }
        let refusal = replies.refusal().map(|it| shorten(it, MAX_REASON_CHARS));
        doubt = doubt.or(refusal.map(|it| format!("every call now gets the same reply: {it}")));
        Ok(doubt.map_or(Retested::Gone, Retested::Unclear))
    }

    /// Returns how the benign call fails, if it does.
    fn try_benign(&mut self, spec: &ToolSpec, replies: &mut Replies) -> Result<Option<String>, Error> {
        let Some((benign, _)) = &self.proof.benign else {
            return Ok(Some("no benign call of the tool is known".to_owned()));
        };
        let run = self.observe(benign)?.run;
        replies.add(&run, &spec.env);
        let failure = shorten(&run.failure(), MAX_REASON_CHARS);
        Ok((!run.succeeded()).then(|| format!("a benign call of the tool now fails too: {failure}")))
    }

    /// Where the probes go: into the saved calls, and into the benign one, in case a fix refuses their other arguments.
    fn places(&self, spec: &ToolSpec) -> Vec<(Input, Channel)> {
        let saved = &self.proof.input;
        let mut own = Input { linger_ms: saved.linger_ms, ..saved.as_base() };
        if let Some(probe) = &saved.probe {
            own.decoys.retain(|decoy| !decoy.path.to_string_lossy().contains(&probe.marker));
        }
        if saved.is_probed_from_outside() {
            return AnswerFormat::ALL.map(|format| (own.clone(), Channel::Answer(format))).into();
        }
        if let Some(index) =
            spec.env.surface.headers.iter().position(|name| Some(name.as_str()) == saved.header())
        {
            return [true, false].map(|is_alone| (own.clone(), Channel::Header { index, is_alone })).into();
        }
        let Some(index) = spec.argument_under_test(saved).filter(|_| self.check.scope != Scope::Tool) else {
            return Vec::new();
        };
        let position = &spec.schema.arguments()[index].position;
        let without_text = |input: &Input| spec.placed(input, position, Value::from("")).map(|it| it.calls);
        let benign = self.proof.benign.as_ref().map(|(benign, _)| benign);
        let other = benign.filter(|benign| without_text(benign) != without_text(&own)).cloned();
        [own].into_iter().chain(other).map(|base| (base, Channel::Argument(index))).collect()
    }

    /// Sends a plain marker, to see where it lands.
    fn survey(
        &mut self,
        spec: &mut ToolSpec,
        replies: &mut Replies,
        base: &Input,
        channel: Channel,
    ) -> Result<InjectionPoint, Error> {
        let mut point = match channel {
            Channel::Header { index, is_alone } => spec.header_point(index, is_alone),
            _ => InjectionPoint::new(channel, self.benign_text()),
        };
        if let Some(plain) = spec.probed(base, &point, &GENERATORS[0], &mut self.rng) {
            let run = self.observe(&plain)?.run;
            point.landing = plain.probe.as_ref().and_then(|probe| landings(&run, &probe.marker).next());
            point.sinks = plain.probe.iter().flat_map(|it| sinks_of(&run, &it.text, &it.marker)).collect();
            self.uses_argument |= point.landing.is_some() || uses_arguments(&run, &plain.call().arguments);
            learn_from_marker(&mut spec.contract, &plain, &run);
            if plain.ends_with_focus() {
                replies.add(&run, &spec.env);
            }
        }
        Ok(point)
    }

    /// The probes of the check's families. A check that has none of its own gets edge values and the contract's.
    fn inputs(&mut self, spec: &ToolSpec, base: &Input, point: &InjectionPoint) -> VecDeque<Input> {
        let mut inputs = VecDeque::new();
        for generator in GENERATORS.iter() {
            let name = generator.family.name;
            let is_aimed = self.check.aimed_families().any(|it| it.name == name);
            if is_aimed || self.proof.input.family() == Some(name) {
                inputs.extend(spec.probed(base, point, generator, &mut self.rng));
            }
        }
        if let Some(index) = point.channel.argument().filter(|_| !self.has_own_probes()) {
            let argument = &spec.schema.arguments()[index];
            let listed = spec.listed_values(&[]).into_iter().filter(|(at, _)| *at == argument.position);
            let values = listed.map(|(_, value)| value).chain(values::edge_values(argument, &spec.schema));
            inputs.extend(values.filter_map(|value| spec.testing(base, &argument.position, value)));
        }
        inputs
    }

    fn send(&mut self, mut waiting: VecDeque<Input>, contract: &ToolContract) -> Result<Retested, Error> {
        let mut outcome = Retested::Gone;
        while let Some(input) = waiting.pop_front() {
            let (observation, verdict) = self.judge(&input, contract)?;
            if let Some(verdict) = verdict.filter(|verdict| verdict.severity >= self.min_severity) {
                return Ok(Retested::Shows(Box::new((input, verdict))));
            }
            if let Some(fault) = observation.run.fault.as_ref().filter(|_| input.probe.is_some()) {
                outcome = Retested::Unclear(format!("one of its probes got no answer: {fault}"));
            }
            waiting.extend(with_decoy_where_missed(&input, &observation.run, contract));
        }
        Ok(outcome)
    }

    fn benign_text(&self) -> String {
        let saved = &self.proof.input;
        let benign = self.proof.benign.as_ref().zip(saved.position.as_ref());
        let value = benign.and_then(|((benign, _), position)| position.read(&benign.call().arguments));
        match (value, &saved.probe) {
            (Some(Value::String(text)), _) => text,
            (_, Some(probe)) => probe.plain.replace(&probe.marker, "sample"),
            (_, None) => String::new(),
        }
    }

    fn judge(
        &mut self,
        input: &Input,
        contract: &ToolContract,
    ) -> Result<(Observation, Option<Verdict>), Error> {
        self.probes += 1;
        let observation = self.observe(&with_own_folders(input, contract))?;
        let case = Case { server: &self.proof.server, contract, input, observation: &observation };
        let verdict = self.check.judge(&case);
        Ok((observation, verdict))
    }

    fn observe(&mut self, input: &Input) -> Result<Observation, Error> {
        if !self.server.is_usable() {
            self.server = (self.launch)()?;
        }
        self.calls += input.calls.len() as u64;
        self.server.observe(&Arc::new(input.clone()), watch_for(input, self.call_timeout))
    }
}

/// `..` leads out of a folder only if that is there. In the search, another tool may have made it.
fn with_own_folders(input: &Input, contract: &ToolContract) -> Input {
    let mut input = input.clone();
    if input.probe.as_ref().is_some_and(|probe| probe.text.contains("..")) {
        input.add_decoys(contract.boundary.own_folders.iter().map(|own| Decoy::new(own, DecoyKind::Folder)));
    }
    input
}

/// Takes the constraints on texts out of a schema. A property that has the name of one is an object, and stays.
fn loosen(schema: &mut Value) {
    if schema["type"] == "string"
        && let Value::Object(fields) = schema
    {
        fields.retain(|key, value| value.is_object() || !TEXT_CONSTRAINTS.contains(&key.as_str()));
    }
    for child in children_mut(schema) {
        loosen(child);
    }
}
