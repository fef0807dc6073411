//! The first stage, after ToFu: which checks apply to each argument, and what each tool says that it refuses.

use serde_json::{Value, json};
use toolcanary_contract::Forbidden;
use toolcanary_report::{AnswerSchema, Finding, Question};

use super::consultation::{Consultation, MIN_QUOTE, items, text};
use super::{brief, proposal};
use crate::checks::{self, CHECKS, Check};
use crate::generate::harmless::is_harmless;
use crate::input::json::strings;
use crate::search::ToolState;

const STAGE: &str = "rules";
const INSTRUCTIONS: &str = "Read each tool's definition as its specification.\n\
    In `checks`, name each argument (as a JSON pointer) that probably reaches something that one of the \
    checks below is about. Name only those with a reason.\n\
    In `refusals`, give each limit that a definition states in words and that its schema does not enforce. \
    `quote` is those words, exactly. `values` are valid under the schema but break the limit.\n\
    \n\
    The checks:";

/// The checks that have probes of their own.
fn offered() -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().copied().filter(|check| check.aimed_families().next().is_some())
}

/// A check that the model has aimed at an argument.
pub(super) struct Rule {
    pub tool: String,
    check: String,
    argument: String,
    /// Whether the check would have said nothing there without it.
    is_needed: bool,
    pub origin: usize,
}

impl Rule {
    pub fn led_to(&self, finding: &Finding) -> bool {
        self.is_needed
            && self.tool == finding.tool
            && self.check == finding.check
            && (self.argument.is_empty() || self.argument == finding.argument)
    }
}

/// Adds the model's rules to the tools' contracts, and returns them.
pub(super) fn choose(model: &mut Consultation, tools: &mut [ToolState], max_questions: usize) -> Vec<Rule> {
    let checks: String = offered().map(|it| format!("\n{}: {}", it.info.id, it.info.summary)).collect();
    let instructions = format!("{INSTRUCTIONS}{checks}");
    let mut rules = Vec::new();
    let briefs: Vec<Value> = tools.iter().map(brief::of).collect();
    for batch in model.batches(STAGE, &briefs, max_questions) {
        let (topic, schema) = (text(&batch[0]["name"]), schema(tools, batch.len()));
        let question = Question::new(STAGE, topic, &instructions, json!({"tools": batch}), schema);
        let Some(exchange) = model.ask(question) else { continue };
        let origin = model.add_origin(None, &exchange);
        for said in items(&exchange.answer["checks"]).iter().chain(items(&exchange.answer["refusals"])) {
            let tool = brief::named(tools, &said["tool"]).ok_or_else(|| "there is no such tool".to_owned());
            match tool.and_then(|tool| add(tool, said, origin)) {
                Ok(rule) => rules.push(rule),
                Err(why) => model.note_dropped(&format!("a rule for {}", text(&said["tool"])), &why),
            }
        }
    }
    rules
}

fn schema(tools: &[ToolState], shown: usize) -> AnswerSchema {
    let tool = ("tool", brief::name_among(tools));
    let argument = ("argument", AnswerSchema::text(100));
    let id = ("check", AnswerSchema::one_of(offered().map(|it| it.info.id)));
    let check = AnswerSchema::record([tool.clone(), argument.clone(), id]);
    let values = ("values", AnswerSchema::list(3, AnswerSchema::text(100)));
    let refusal = AnswerSchema::record([tool, argument, ("quote", AnswerSchema::text(160)), values]);
    AnswerSchema::record([
        ("checks", AnswerSchema::list(3 * shown, check)),
        ("refusals", AnswerSchema::list(2 * shown, refusal)),
    ])
}

/// Adds one rule to the contract.
fn add(tool: &mut ToolState, rule: &Value, origin: usize) -> Result<Rule, String> {
    let said = text(&rule["argument"]);
    let argument = brief::argument(tool, said).ok_or_else(|| format!("it has no argument {said:?}"))?.clone();
    let pointer = argument.position.to_string();
    let name = tool.name().to_owned();
    let added = |check: &str, is_needed| Rule {
        tool: name,
        check: check.to_owned(),
        argument: pointer.clone(),
        is_needed,
        origin,
    };
    let spec = &mut tool.spec;
    if let Some(check) = rule["check"].as_str() {
        spec.contract.look_for.entry(pointer.clone()).or_default().insert(check.to_owned());
        return Ok(added(check, checks::find(check).is_some_and(|it| !it.applies_to(&spec.contract))));
    }
    // A finding will quote these words as the tool's own.
    let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let quote = spaced(text(&rule["quote"]));
    if quote.len() < MIN_QUOTE || !strings(&spec.tool.raw).iter().any(|it| spaced(it).contains(&quote)) {
        return Err(format!("it does not say {quote:?}"));
    }
    // Rewritten, a value would no longer be the one that is forbidden.
    let can_be_sent = |value: &Value| {
        argument.choices.contains(value) || is_harmless(value, &argument.name, &spec.env.working_folder)
    };
    let values = items(&rule["values"]).iter().map(|it| proposal::typed(text(it), argument.takes_text));
    let values: Vec<Value> = values.filter(|value| !value.is_null() && can_be_sent(value)).collect();
    if values.is_empty() {
        return Err("it names no harmless value".to_owned());
    }
    let is_needed = spec.contract.forbidden.iter().all(|known| known.argument != pointer);
    spec.contract.forbidden.push(Forbidden::read_from(&quote, &pointer, values));
    Ok(added("forbidden-input", is_needed))
}
