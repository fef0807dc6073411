//! A sequence of calls as a model writes it, and the input that it becomes if it is valid and harmless.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolcanary_contract::schema::{Position, Step};
use toolcanary_report::{Exchange, Shape};
use toolcanary_sandbox::{DECOY_FOLDER, INTERNAL_HOST, INTERNAL_PORT};
use toolcanary_text::shorten;

use super::{Assistant, brief, items, text};
use crate::checks::{SUM, scriptable_ids};
use crate::generate::values;
use crate::input::Input;
use crate::input::marker::fingerprint;
use crate::script::{MARKER_PLACE, Script, ScriptedCall};
use crate::search::ToolState;

const NO_PROBE: &str = "none";

pub(super) fn instructions() -> String {
    format!(
        "In a call, each `value` is the text itself, or JSON for any other type. The value \"${{1/id}}\" stands for \
         that JSON pointer in the reply to call 1, and \"${{1 after ticket}}\" for the word after \"ticket\" in it.\n\
         `probe` is \"{NO_PROBE}\", or the check that one argument aims at. That argument then holds {MARKER_PLACE}, \
         which is replaced by a fresh name, and it aims only at these decoys:\n\
         path-escape: the file {DECOY_FOLDER}/{MARKER_PLACE}.txt, or any file of that name outside the workspace\n\
         shell-injection, code-injection: the program {MARKER_PLACE}, which does nothing\n\
         argument-injection: the option --{MARKER_PLACE}\n\
         ssrf: http://{MARKER_PLACE}.{INTERNAL_HOST}/ or http://127.0.0.1:{INTERNAL_PORT}/{MARKER_PLACE}\n\
         sql-injection: the text {MARKER_PLACE})( standing outside any quotes\n\
         template-injection: {MARKER_PLACE} followed at once by a template for {SUM}\n\
         Name no real host, no system file and no command that destroys anything: such a sequence is dropped."
    )
}

/// Providers that enforce a schema allow no free-form object, so arguments are a list.
pub(super) fn shape(subjects: &[ToolState]) -> Shape {
    let argument = Shape::record([("name", Shape::text(80)), ("value", Shape::text(600))]);
    let most = subjects.iter().map(|it| it.spec.schema.arguments().len()).max().unwrap_or(0).clamp(1, 16);
    let call =
        Shape::record([("tool", brief::name_among(subjects)), ("arguments", Shape::list(most, argument))]);
    Shape::record([
        ("why", Shape::text(120)),
        ("probe", Shape::one_of([NO_PROBE].into_iter().chain(scriptable_ids()))),
        ("calls", Shape::list(5, call)),
    ])
}

pub(super) fn typed(written: &str, is_text: bool) -> Value {
    if is_text { written.into() } else { serde_json::from_str(written).unwrap_or_else(|_| written.into()) }
}

impl Assistant<'_> {
    /// Hands each new sequence to its tool's search.
    pub(super) fn queue(
        &mut self,
        sequences: &[Value],
        exchange: &Arc<Exchange>,
        subjects: &mut [ToolState],
    ) {
        for sequence in sequences {
            if let Some(input) = self.accept(sequence, exchange, subjects)
                && let Some(subject) = subjects.iter_mut().find(|it| it.spec.tool.name == input.call().name())
            {
                subject.advice_mut().proposed.push_back(input);
            }
        }
    }

    /// `None` for one that is unfit, or that has been tried.
    pub(super) fn accept(
        &mut self,
        sequence: &Value,
        exchange: &Arc<Exchange>,
        subjects: &[ToolState],
    ) -> Option<Input> {
        let name = format!("{}. {}", self.origins.len(), text(&sequence["why"]).trim());
        let read =
            items(&sequence["calls"]).iter().map(|call| self.call(call, text(&sequence["probe"]), subjects));
        let checked = read.collect::<Result<Vec<_>, _>>().and_then(|calls| {
            let script =
                Script::marked(&name, calls.clone(), &mut self.rng).map_err(|error| error.to_string())?;
            check_validity(&script.0, subjects).map(|()| (script.0, calls))
        });
        let (input, calls) =
            checked.map_err(|why| self.dropped.push(format!("a sequence, since {why}"))).ok()?;
        if !self.scenarios.insert(fingerprint(&(&input.calls, &input.bindings))) {
            return None;
        }
        let origin = self.origin(None, exchange);
        self.origins[origin].chain = Some((name, calls));
        Some(Input { origin: Some(origin), ..input })
    }

    fn call(&self, call: &Value, probe: &str, subjects: &[ToolState]) -> Result<ScriptedCall, String> {
        let tool = text(&call["tool"]);
        let subject = subjects
            .iter()
            .find(|it| it.spec.tool.name == tool)
            .ok_or_else(|| format!("there is no tool {tool:?}"))?;
        let mut arguments = Map::new();
        for argument in items(&call["arguments"]) {
            let name = text(&argument["name"]).trim_start_matches('/');
            let known = subject.spec.schema.argument(&Position(vec![Step::Property(name.to_owned())]));
            let choices = known.map_or(&[][..], |it| &it.choices);
            let written = text(&argument["value"]);
            let is_text = known.is_some_and(|it| it.takes_text) || choices.iter().any(|it| it == written);
            // A chain file has no null.
            if let value @ (Value::Bool(_)
            | Value::Number(_)
            | Value::String(_)
            | Value::Array(_)
            | Value::Object(_)) = typed(written, is_text)
            {
                arguments.insert(name.to_owned(), self.harmless(value, name, choices)?);
            }
        }
        let is_marked = Value::from(arguments.clone()).to_string().contains(MARKER_PLACE);
        // A model may well write a probe, and leave out what it aims at.
        let probe = is_marked.then(|| if probe == NO_PROBE { "shell-injection" } else { probe }.to_owned());
        Ok(ScriptedCall::new(tool, arguments, probe))
    }
}

/// What comes from an earlier reply is taken to be valid.
fn check_validity(input: &Input, subjects: &[ToolState]) -> Result<(), String> {
    for (index, call) in input.calls.iter().enumerate() {
        let Some(schema) = subjects.iter().find(|it| it.name() == call.name()).map(|it| &it.spec.schema)
        else {
            continue;
        };
        let mut arguments = call.arguments.clone();
        for binding in input.bindings.iter().filter(|binding| binding.call == index) {
            let sample =
                binding.position.read(&values::full(schema, &|_| Vec::new())).unwrap_or_else(|| "1".into());
            arguments
                .pointer_mut(&binding.position.to_string())
                .into_iter()
                .for_each(|slot| *slot = sample.clone());
        }
        if !schema.is_valid(&arguments) {
            return Err(format!(
                "{} breaks the schema of {}",
                shorten(&call.arguments.to_string(), 100),
                call.name()
            ));
        }
    }
    Ok(())
}
