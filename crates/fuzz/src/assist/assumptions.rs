//! After CODE-AUGUR: a model writes down what it assumes of the source, and the search tries to break that.

use std::mem::replace;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_contract::Expression;
use toolcanary_report::{AnswerSchema, Exchange, Question};
use toolcanary_text::shorten;

use super::consultation::{Consultation, items, text};
use super::{brief, source};
use crate::generate::harmless::is_harmless;
use crate::input::{Claim, Input};
use crate::search::{Assumption, Standing, ToolState, WorkerPool};

const STAGE: &str = "assumptions";
const TRIAGE: &str = "triage";
/// A bound on the size of the question, in which each case has its call and its source.
const MAX_CASES: usize = 12;
const LANGUAGE: &str = "An assertion is a CEL expression about one call, over `args`, `reply.ok`, \
    `reply.text`, `reply.json` (the reply as JSON, or null), `effects.read`, `effects.written` and \
    `effects.removed` (lists of real paths), `effects.programs` (lists of arguments), `effects.hosts` and \
    `workspace`. An example: !reply.ok || reply.json.total >= 0. The numbers and texts in it are sent as \
    arguments, with their neighbours.";
const STATING: &str = "Read the source of each tool. Write down, as assertions, what you have to assume in \
    order to judge it safe and correct, above all where the code does not enforce that. A fuzzer will try \
    to make each false.";
const TRIAGING: &str = "A fuzzer made each of these assertions false. If the server is at fault, the \
    verdict is `bug`. If the assertion was too strict, it is `refine`, with a better one in `assertion`. If \
    it was mistaken, `drop`.";

/// Which assumption of which tool.
#[derive(Clone, Copy)]
struct AssumptionId {
    tool: usize,
    index: usize,
}

/// Has the model write assumptions for each tool.
pub(super) fn state(
    model: &mut Consultation,
    sources: &[(String, String)],
    tools: &mut [ToolState],
    max_questions: usize,
) {
    let whole = source::whole(sources);
    let brief = |tool: &ToolState| {
        let mut brief = brief::of(tool);
        if whole.is_none() {
            brief["source"] = source::around(sources, tool.name());
        }
        brief
    };
    let instructions = format!("{STATING}\n\n{LANGUAGE}");
    for batch in model.batches(STAGE, &Vec::from_iter(tools.iter().map(brief)), max_questions) {
        let own = &mut tools[batch.range];
        let assumption = AnswerSchema::record([
            ("tool", brief::name_among(&*own)),
            ("because", AnswerSchema::text(160)),
            ("assertion", AnswerSchema::text(300)),
        ]);
        let schema = AnswerSchema::record([("assumptions", AnswerSchema::list(3 * own.len(), assumption))]);
        let material = json!({"tools": batch.briefs, "source": whole});
        let question = Question::new(STAGE, &batch.topic, &instructions, material, schema);
        let Some(exchange) = model.ask(question) else { continue };
        let origin = model.add_origin(None, &exchange);
        let env = own[0].spec.env.clone();
        for stated in items(&exchange.answer["assumptions"]) {
            if let Some(assertion) = assertion_in(model, stated, &env.working_folder)
                && let Some(tool) = brief::named(own, &stated["tool"])
            {
                let because = text(&stated["because"]).to_owned();
                let assumption = Assumption { assertion, because, origin, standing: Standing::Untested };
                tool.advice_mut().assumptions.push(assumption);
            }
        }
    }
}

/// The values in an assertion are sent, so they too must be harmless.
fn assertion_in(model: &mut Consultation, stated: &Value, folder: &Path) -> Option<Expression> {
    let why = match Expression::try_from(text(&stated["assertion"]).to_owned()) {
        Ok(it) if it.boundary_values().iter().all(|value| is_harmless(value, "", folder)) => return Some(it),
        Ok(assertion) => format!("`{assertion}` holds a value that is not harmless"),
        Err(error) => error.to_string(),
    };
    model.note_dropped("an assumption", &why);
    None
}

/// Has the model say of each broken assumption whether the server or the assumption is at fault.
pub(super) fn triage(model: &mut Consultation, sources: &[(String, String)], pool: &mut WorkerPool) {
    let mut ids = broken(pool);
    if ids.is_empty() {
        return;
    }
    ids.truncate(MAX_CASES);
    let mut cases = json!({});
    for (number, id) in ids.iter().enumerate() {
        cases[number.to_string()] = case(&pool.search().targets.tools[id.tool], id.index, sources);
    }
    let verdict = AnswerSchema::record([
        ("case", AnswerSchema::one_of((0..ids.len()).map(|number| number.to_string()))),
        ("reason", AnswerSchema::text(200)),
        ("verdict", AnswerSchema::one_of(["bug", "refine", "drop"])),
        ("assertion", AnswerSchema::text(300)),
    ]);
    let schema = AnswerSchema::record([("verdicts", AnswerSchema::list(ids.len(), verdict))]);
    let instructions = format!("{TRIAGING}\n\n{LANGUAGE}");
    let question = Question::new(TRIAGE, "", &instructions, json!({"cases": cases}), schema);
    let Some(exchange) = model.ask(question) else { return };
    let verdicts = items(&exchange.answer["verdicts"]);
    // From the last, since a drop moves those after it.
    for (number, id) in ids.into_iter().enumerate().rev() {
        if let Some(verdict) = verdicts.iter().find(|it| text(&it["case"]).parse() == Ok(number)) {
            follow_verdict(model, pool, id, verdict, &exchange);
        }
    }
}

/// A broken assumption as the model is shown it.
fn case(tool: &ToolState, index: usize, sources: &[(String, String)]) -> Value {
    let Assumption { assertion, because, standing, .. } = &tool.advice().assumptions[index];
    let call = match standing {
        Standing::Broken(_, variables) => shorten(&variables.to_string(), 1500),
        _ => String::new(),
    };
    let source = source::around(sources, tool.name())[0].take();
    json!({"tool": tool.name(), "assertion": assertion, "because": because, "call": call, "source": source})
}

fn follow_verdict(
    model: &mut Consultation,
    pool: &mut WorkerPool,
    id: AssumptionId,
    verdict: &Value,
    exchange: &Arc<Exchange>,
) {
    let mut search = pool.search();
    let tool = &mut search.targets.tools[id.tool];
    let env = tool.spec.env.clone();
    let assumption = &mut tool.advice_mut().assumptions[id.index];
    assumption.origin = model.add_origin(Some(assumption.origin), exchange);
    match text(&verdict["verdict"]) {
        "drop" => {
            tool.advice_mut().assumptions.remove(id.index);
        }
        "refine" => {
            let Some(refined) = assertion_in(model, verdict, &env.working_folder) else { return };
            assumption.assertion = refined;
            if let Standing::Broken(input, variables) = replace(&mut assumption.standing, Standing::Untested)
            {
                assumption.test(&input, &variables);
            }
            tool.plan_listed();
        }
        _ => {
            drop(search);
            report(pool, id, text(&verdict["reason"]));
        }
    }
}

/// Reports the breaks that the model did not get to, and drops the assumptions that no call could test.
pub(super) fn settle(model: &mut Consultation, pool: &mut WorkerPool) {
    for id in broken(pool) {
        report(pool, id, "The model has not judged this call.");
    }
    for tool in &mut pool.search().targets.tools {
        let name = tool.name().to_owned();
        let is_untested = |it: &mut Assumption| matches!(it.standing, Standing::Untested);
        for Assumption { assertion, .. } in tool.advice_mut().assumptions.extract_if(.., is_untested) {
            model.note_dropped("an assumption", &format!("no call of {name} gave `{assertion}` a value"));
        }
    }
}

fn broken(pool: &WorkerPool) -> Vec<AssumptionId> {
    let mut ids = Vec::new();
    for (tool, state) in pool.search().targets.tools.iter().enumerate() {
        for (index, assumption) in state.advice().assumptions.iter().enumerate() {
            if matches!(assumption.standing, Standing::Broken(..)) {
                ids.push(AssumptionId { tool, index });
            }
        }
    }
    ids
}

/// Runs the input that broke it again with the model's claim, which a check then judges.
fn report(pool: &mut WorkerPool, id: AssumptionId, reason: &str) {
    let mut search = pool.search();
    let assumption = &mut search.targets.tools[id.tool].advice_mut().assumptions[id.index];
    let Standing::Broken(input, _) = replace(&mut assumption.standing, Standing::Reported) else { return };
    let claim = Claim::Broken { assertion: assumption.assertion.clone(), reason: reason.to_owned() };
    let input = Input { claim: Some(claim), origin: Some(assumption.origin), probe: None, ..*input };
    drop(search);
    pool.try_now(input);
}
