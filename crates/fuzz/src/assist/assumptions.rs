//! What a model assumes of a tool or of a sequence, and what becomes of that. This follows CODE-AUGUR.

use std::mem::replace;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_contract::Expression;
use toolcanary_report::{AnswerSchema, Exchange, Question};
use toolcanary_text::shorten;

use super::brief;
use super::consultation::{Consultation, items, text};
use super::proposal::LANGUAGE;
use super::proposer::Proposer;
use crate::generate::harmless::is_harmless;
use crate::input::{Call, Claim, Input};
use crate::search::{Assumption, Search, Standing, ToolState, WorkerPool};

const TRIAGE: &str = "triage";
/// A bound on the size of the question, in which each case has its calls.
const MAX_CASES: usize = 12;
pub(super) const STATING: &str = "Read `source`. In `assumptions`, write down what you have to assume of every \
    call of a tool in order to judge it safe and correct, above all where the code does not enforce that. A \
    fuzzer will try to make each false, and sends the numbers and texts in it as arguments. What takes \
    several calls or particular values to show belongs in a sequence.";
const TRIAGING: &str = "A fuzzer made each of these assertions false. If the server is at fault, the \
    verdict is `bug`. If the assertion was too strict, it is `refine`, with a better one in `assertion`. If \
    it was mistaken, `drop`.";

/// Which assumption of which tool.
#[derive(Clone, Copy)]
pub(super) struct AssumptionId {
    tool: usize,
    index: usize,
}

impl AssumptionId {
    pub fn get<'s>(self, search: &'s mut Search) -> &'s mut Assumption {
        &mut search.targets.tools[self.tool].advice_mut().assumptions[self.index]
    }
}

/// The form of the assumptions about `shown` of the tools.
pub(super) fn schema(tools: &[ToolState], shown: usize) -> AnswerSchema {
    let assumption = AnswerSchema::record([
        ("tool", brief::name_among(tools)),
        ("because", AnswerSchema::text(160)),
        ("assertion", AnswerSchema::text(400)),
    ]);
    AnswerSchema::list(3 * shown, assumption)
}

/// Hands the assumptions in an answer to the search.
pub(super) fn take(model: &mut Consultation, exchange: &Arc<Exchange>, tools: &mut [ToolState]) {
    for stated in items(&exchange.answer["assumptions"]) {
        let Some(tool) = brief::named(tools, &stated["tool"]) else {
            model.note_dropped("an assumption", &format!("there is no tool {}", stated["tool"]));
            continue;
        };
        let Some(assertion) = assertion_in(model, stated, &tool.spec.env.working_folder) else { continue };
        if tool.advice().assumptions.iter().all(|known| known.assertion != assertion) {
            let (because, origin) = (text(&stated["because"]).to_owned(), model.add_origin(None, exchange));
            let assumption =
                Assumption { assertion, because, origin, sequence: None, standing: Standing::Untested };
            tool.advice_mut().assumptions.push(assumption);
            tool.plan_listed();
        }
    }
}

/// Holds the run of a sequence, which gave these `variables`, to the `assertion` that the model `stated`.
pub(super) fn of_sequence(
    model: &mut Consultation,
    search: &mut Search,
    stated: &Value,
    input: &Input,
    variables: Option<&Value>,
) -> Option<AssumptionId> {
    let written = Some(text(&stated["assertion"]).trim()).filter(|it| !it.is_empty())?;
    let (tool, origin) = search.targets.index_of(input.call()).zip(input.origin)?;
    let what = format!("the assertion `{written}`");
    let Some(variables) = variables else {
        model.note_dropped(&what, "its last call got no reply, or came after the probe");
        return None;
    };
    let evaluated = Expression::try_from(written.to_owned()).and_then(|it| it.holds(variables).map(|_| it));
    let assertion = evaluated.inspect_err(|why| model.note_dropped(&what, &why.to_string())).ok()?;
    let because = text(&stated["why"]).to_owned();
    let mut assumption =
        Assumption { assertion, because, origin, sequence: Some(origin), standing: Standing::Untested };
    assumption.test(input, variables);
    let own = &mut search.targets.tools[tool].advice_mut().assumptions;
    own.push(assumption);
    Some(AssumptionId { tool, index: own.len() - 1 })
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
pub(super) fn triage(proposer: &mut Proposer, pool: &mut WorkerPool) {
    let mut ids = broken(pool);
    if ids.is_empty() {
        return;
    }
    ids.truncate(MAX_CASES);
    let mut cases = json!({});
    for (number, id) in ids.iter().enumerate() {
        cases[number.to_string()] = case(&pool.search().targets.tools[id.tool], id.index);
    }
    let mut material = json!({"cases": cases});
    let names: Vec<String> =
        ids.iter().map(|id| pool.search().targets.tools[id.tool].name().to_owned()).collect();
    proposer.add_source(&mut material, &Vec::from_iter(names.iter().map(String::as_str)));
    let model = &mut proposer.model;
    let verdict = AnswerSchema::record([
        ("case", AnswerSchema::one_of((0..ids.len()).map(|number| number.to_string()))),
        ("reason", AnswerSchema::text(200)),
        ("verdict", AnswerSchema::one_of(["bug", "refine", "drop"])),
        ("assertion", AnswerSchema::text(400)),
    ]);
    let schema = AnswerSchema::record([("verdicts", AnswerSchema::list(ids.len(), verdict))]);
    let instructions = format!("{TRIAGING}\n\n{LANGUAGE}");
    let question = Question::new(TRIAGE, "", &instructions, material, schema);
    let Some(exchange) = model.ask(question) else { return };
    let verdicts = items(&exchange.answer["verdicts"]);
    for (number, id) in ids.into_iter().enumerate() {
        if let Some(verdict) = verdicts.iter().find(|it| text(&it["case"]).parse() == Ok(number)) {
            follow_verdict(model, pool, id, verdict, &exchange);
        }
    }
}

/// A broken assumption as the model is shown it.
fn case(tool: &ToolState, index: usize) -> Value {
    let Assumption { assertion, because, standing, .. } = &tool.advice().assumptions[index];
    let mut case = json!({"tool": brief::of(tool), "assertion": assertion, "because": because});
    if let Standing::Broken(input, variables) = standing {
        let shown = |(call, made): (&Call, &Value)| json!({"tool": call.name(), "args": made["args"], "reply": shorten(text(&made["reply"]["text"]), 600)});
        case["calls"] = input.calls.iter().zip(items(&variables["calls"])).map(shown).collect();
        case["effects"] = shorten(&variables["effects"].to_string(), 600).into();
    }
    case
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
        "drop" => withdraw(model, assumption, text(&verdict["reason"])),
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
            report(model, pool, id, text(&verdict["reason"]));
        }
    }
}

pub(super) fn withdraw(model: &mut Consultation, assumption: &mut Assumption, reason: &str) {
    assumption.standing = Standing::Dropped;
    let what = format!("the broken assertion `{}`", assumption.assertion);
    model.note_dropped(&what, &format!("the model took it back: {reason}"));
}

/// Reports the breaks that the model did not get to, and drops the assumptions that no call could test.
pub(super) fn settle(model: &mut Consultation, pool: &mut WorkerPool) {
    for id in broken(pool) {
        report(model, pool, id, "The model has not judged this call.");
    }
    for tool in &mut pool.search().targets.tools {
        let name = tool.name().to_owned();
        for assumption in &mut tool.advice_mut().assumptions {
            if matches!(assumption.standing, Standing::Untested) {
                assumption.standing = Standing::Dropped;
                let why = format!("no call of {name} gave `{}` a value", assumption.assertion);
                model.note_dropped("an assumption", &why);
            }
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
pub(super) fn report(model: &mut Consultation, pool: &mut WorkerPool, id: AssumptionId, reason: &str) {
    let mut search = pool.search();
    let assumption = id.get(&mut search);
    let Standing::Broken(input, _) = replace(&mut assumption.standing, Standing::Reported) else { return };
    let (assertion, is_of_sequence) = (assumption.assertion.clone(), assumption.sequence.is_some());
    let claim = Claim::Broken { assertion: assertion.clone(), reason: reason.to_owned() };
    let input = Input { claim: Some(claim), origin: Some(assumption.origin), probe: None, ..*input };
    drop(search);
    // What the search broke may need the calls that its server has had.
    let observation =
        if is_of_sequence { pool.try_afresh(input.clone()) } else { pool.try_now(input.clone()) };
    let variables = observation.and_then(|it| pool.search().targets.variables(&input, &it));
    if !variables.is_some_and(|it| matches!(assertion.holds(&it), Ok(false))) {
        model.note_dropped(
            &format!("the broken assertion `{assertion}`"),
            "the same calls did not break it again",
        );
    }
}
