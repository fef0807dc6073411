//! A sequence of calls as a model writes it, and the input that it becomes if it is valid and harmless.

use std::collections::HashSet;
use std::sync::Arc;

use rand::SeedableRng;
use serde_json::{Map, Value};
use toolcanary_contract::schema::{Position, Segment};
use toolcanary_report::{AnswerSchema, Exchange};
use toolcanary_sandbox::{DECOY_FOLDER, INTERNAL_HOST, INTERNAL_PORT, SandboxSpec};
use toolcanary_text::shorten;

use super::brief;
use super::consultation::{Consultation, items, text};
use crate::checks::{SUM, scriptable_ids};
use crate::generate::harmless;
use crate::generate::{ToolSpec, values};
use crate::input::marker::fingerprint;
use crate::input::{Input, Rng};
use crate::script::{MARKER_PLACE, Script, ScriptedCall};
use crate::search::{Standing, ToolState};

const NO_PROBE: &str = "none";
const MAX_CALLS: usize = 8;
pub(super) const LANGUAGE: &str = "An assertion is a CEL expression over `args`, `reply.ok`, `reply.text`, \
    `reply.json` (the reply as JSON, or null), `effects.read`, `effects.written` and `effects.removed` (lists \
    of real paths), `effects.programs` (lists of arguments), `effects.hosts` and `workspace`, which are of \
    the last call. `calls` lists the `args` and the `reply` of each call of a sequence, from 0. An example: \
    !reply.ok || reply.json.total == calls[0].reply.json.total + args.amount";

/// A stage's own instructions, and then how to write a sequence.
pub(super) fn instructions(own: &str) -> String {
    format!(
        "{own}\n\n\
         In a call, each `value` is the text itself, or JSON for any other type. The value \"${{1/id}}\" \
         stands for that JSON pointer in the reply to call 1, and \"${{1 after ticket}}\" for the word \
         after \"ticket\" in it.\n\
         `probe` is \"{NO_PROBE}\", or the check that one argument aims at. That argument then holds \
         {MARKER_PLACE}, which is replaced by a fresh name, and it aims only at these decoys:\n\
         path-escape: the file {DECOY_FOLDER}/{MARKER_PLACE}.txt, or any file of that name \
         outside the workspace\n\
         shell-injection, code-injection: the program {MARKER_PLACE}, which does nothing\n\
         argument-injection: the option --{MARKER_PLACE}\n\
         ssrf: http://{MARKER_PLACE}.{INTERNAL_HOST}/ or http://127.0.0.1:{INTERNAL_PORT}/{MARKER_PLACE}\n\
         sql-injection: the text {MARKER_PLACE})( standing outside any quotes\n\
         template-injection: {MARKER_PLACE} followed at once by a template for {SUM}\n\
         `assertion` is empty, or what must hold after the last call if the server is right. Write one for each \
         flaw of logic that you suspect, such as a balance that can go below zero, a step that can be skipped \
         or someone else's record that can be read. It must hold too if the server refuses.\n\
         {LANGUAGE}\n\
         Name no real host, no system file and no command that destroys anything: \
         such a sequence is dropped."
    )
}

/// The schema of a sequence. Providers that enforce one allow no free-form object, so arguments are a list.
pub(super) fn schema(tools: &[ToolState]) -> AnswerSchema {
    let argument =
        AnswerSchema::record([("name", AnswerSchema::text(80)), ("value", AnswerSchema::text(600))]);
    let max_arguments =
        tools.iter().map(|it| it.spec.schema.arguments().len()).max().unwrap_or(0).clamp(1, 16);
    let call = AnswerSchema::record([
        ("tool", brief::name_among(tools)),
        ("arguments", AnswerSchema::list(max_arguments, argument)),
    ]);
    AnswerSchema::record([
        ("why", AnswerSchema::text(160)),
        ("probe", AnswerSchema::one_of([NO_PROBE].into_iter().chain(scriptable_ids()))),
        ("calls", AnswerSchema::list(MAX_CALLS, call)),
        ("assertion", AnswerSchema::text(400)),
    ])
}

/// A value that the model wrote as a text.
pub(super) fn typed(written: &str, is_text: bool) -> Value {
    if is_text { written.into() } else { serde_json::from_str(written).unwrap_or_else(|_| written.into()) }
}

/// The sequences that the model has proposed, in any stage.
pub(super) struct Proposals<'a> {
    sandbox: &'a SandboxSpec,
    rng: Rng,
    /// The fingerprints of the inputs that need no proposing again.
    known: HashSet<u32>,
    accepted: Vec<Accepted>,
}

/// A sequence as a chain file would hold it.
struct Accepted {
    origin: usize,
    name: String,
    calls: Vec<ScriptedCall>,
}

impl<'a> Proposals<'a> {
    pub fn new(sandbox: &'a SandboxSpec, seed: u64) -> Self {
        // The search has the seed itself, and its markers must differ from these.
        Self { sandbox, rng: Rng::seed_from_u64(!seed), known: HashSet::new(), accepted: Vec::new() }
    }

    /// The files that a sequence may name, as the model is shown them.
    pub fn workspace(&self) -> Value {
        brief::workspace(self.sandbox)
    }

    /// Returns whether the input is new.
    pub fn remember(&mut self, input: &Input) -> bool {
        self.known.insert(fingerprint(&(&input.calls, &input.bindings)))
    }

    /// The input for a sequence, unless that is unfit or has been tried.
    pub fn accept(
        &mut self,
        model: &mut Consultation,
        sequence: &Value,
        exchange: &Arc<Exchange>,
        tools: &[ToolState],
        is_audited: bool,
    ) -> Option<Input> {
        let name = format!("{}. {}", model.next_origin(), text(&sequence["why"]).trim());
        let read = self.read(&name, sequence, tools);
        let (input, calls) =
            read.inspect_err(|why| model.note_dropped(&format!("the sequence {name:?}"), why)).ok()?;
        // The same calls may be held to another assertion, or be put to the auditor, who has not seen the seeds.
        let is_new = match text(&sequence["assertion"]).trim() {
            "" if !is_audited => self.remember(&input),
            assertion => {
                self.known.insert(fingerprint(&(&input.calls, &input.bindings, assertion, is_audited)))
            }
        };
        if !is_new {
            model.note_dropped(&format!("the sequence {name:?}"), "it has been tried");
            return None;
        }
        let origin = model.add_origin(None, exchange);
        self.accepted.push(Accepted { origin, name, calls });
        Some(Input { origin: Some(origin), ..input })
    }

    fn read(
        &mut self,
        name: &str,
        sequence: &Value,
        tools: &[ToolState],
    ) -> Result<(Input, Vec<ScriptedCall>), String> {
        let calls =
            items(&sequence["calls"]).iter().map(|call| read_call(call, text(&sequence["probe"]), tools));
        let calls = calls.collect::<Result<Vec<_>, _>>()?;
        let script = Script::marked(name, calls.clone(), &mut self.rng).map_err(|error| error.to_string())?;
        check_validity(&script.0, tools)?;
        Ok((script.0, calls))
    }

    /// The probes, the sequences with an assertion that stands, and the seeds that worked. One that fails would
    /// mislead a later run, which trusts a user's chains.
    pub fn chains_to_keep(&self, tools: &[ToolState]) -> Vec<(String, Vec<ScriptedCall>)> {
        let kept = |Accepted { origin, name, calls }: &Accepted| {
            let mut calls = calls.clone();
            let mut assumptions = tools.iter().flat_map(|tool| &tool.advice().assumptions);
            let own = assumptions
                .find(|it| it.sequence == Some(*origin) && !matches!(it.standing, Standing::Dropped));
            calls.last_mut()?.assertion = own.map(|it| it.assertion.clone());
            let is_kept = own.is_some()
                || calls.iter().any(ScriptedCall::is_a_probe)
                || tools.iter().any(|tool| tool.advice().fruitful.contains(origin));
            is_kept.then(|| (name.clone(), calls))
        };
        self.accepted.iter().filter_map(kept).collect()
    }
}

fn spec_of<'a>(tools: &'a [ToolState], name: &str) -> Option<&'a ToolSpec> {
    tools.iter().map(|tool| &tool.spec).find(|spec| spec.name() == name)
}

fn read_call(call: &Value, probe: &str, tools: &[ToolState]) -> Result<ScriptedCall, String> {
    let tool = text(&call["tool"]);
    let spec = spec_of(tools, tool).ok_or_else(|| format!("there is no tool {tool:?}"))?;
    let mut arguments = Map::new();
    for argument in items(&call["arguments"]) {
        let name = text(&argument["name"]).trim_start_matches('/');
        let known = spec.schema.argument(&Position(vec![Segment::Property(name.to_owned())]));
        let choices = known.map_or(&[][..], |it| &it.choices);
        let written = text(&argument["value"]);
        let is_text = known.is_some_and(|it| it.takes_text) || choices.iter().any(|it| it == written);
        let value = match typed(written, is_text) {
            // A chain file has no null.
            Value::Null => continue,
            // What the schema lists is sent anyway.
            listed if choices.contains(&listed) => listed,
            other => harmless::checked(other, name, &spec.env.working_folder)?,
        };
        arguments.insert(name.to_owned(), value);
    }
    // A model may well write a probe, and leave out what it aims at.
    let probe = if probe == NO_PROBE { "shell-injection" } else { probe };
    let is_marked = Value::from(arguments.clone()).to_string().contains(MARKER_PLACE);
    Ok(ScriptedCall::new(tool, arguments, is_marked.then(|| probe.to_owned())))
}

/// What comes from an earlier reply is taken to be valid.
fn check_validity(input: &Input, tools: &[ToolState]) -> Result<(), String> {
    for (index, call) in input.calls.iter().enumerate() {
        let Some(schema) = spec_of(tools, call.name()).map(|spec| &spec.schema) else { continue };
        let mut arguments = call.arguments.clone();
        for binding in input.bindings.iter().filter(|binding| binding.call == index) {
            let sample =
                binding.position.read(&values::full(schema, &|_| Vec::new())).unwrap_or_else(|| "1".into());
            if let Some(slot) = arguments.pointer_mut(&binding.position.to_string()) {
                *slot = sample;
            }
        }
        if !schema.is_valid(&arguments) {
            let shown = shorten(&call.arguments.to_string(), 100);
            return Err(format!("{shown} breaks the schema of {}", call.name()));
        }
    }
    Ok(())
}
