//! After CODE-AUGUR: a model writes down what it assumes of the source, and the search tries to break that.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_contract::Expression;
use toolcanary_report::{Exchange, Question, Shape};
use toolcanary_text::shorten;

use super::{Assistant, brief, items, source, text};
use crate::input::{Claim, Input};
use crate::search::{Assumption, Standing, ToolState, WorkerPool};

const STAGE: &str = "assumptions";
const TRIAGE: &str = "triage";
const MOST_BREAKS: usize = 12;
const LANGUAGE: &str = "An assertion is a CEL expression about one call, over `args`, `reply.ok`, `reply.text`, \
    `reply.json` (the reply as JSON, or null), `effects.read`, `effects.written` and `effects.removed` (lists of real \
    paths), `effects.programs` (lists of arguments), `effects.hosts` and `workspace`. An example: \
    !reply.ok || reply.json.total >= 0. The numbers and texts in it are sent as arguments, with their neighbours.";
const STATING: &str = "Read the source of each tool. Write down, as assertions, what you have to assume in order to \
    judge it safe and correct, above all where the code does not enforce that. A fuzzer will try to make each false.";
const TRIAGING: &str = "A fuzzer made each of these assertions false. If the server is at fault, the verdict is `bug`. \
    If the assertion was too strict, it is `refine`, with a better one in `assertion`. If it was mistaken, `drop`.";

/// The index of its tool, and its own.
type Place = (usize, usize);

impl Assistant<'_> {
    pub(super) fn state_assumptions(&mut self, subjects: &mut [ToolState], most_questions: usize) {
        let (sources, whole) = (&self.assistance.sources, source::whole(&self.assistance.sources));
        let brief = |subject: &ToolState| {
            let mut brief = brief::of(subject);
            if whole.is_none() {
                brief["source"] = source::around(sources, &subject.spec.tool.name);
            }
            brief
        };
        for batch in self.batches(STAGE, &subjects.iter().map(brief).collect::<Vec<Value>>(), most_questions)
        {
            let own = &mut subjects[batch.range];
            let fields = [
                ("tool", brief::name_among(&*own)),
                ("because", Shape::text(160)),
                ("assertion", Shape::text(300)),
            ];
            let shape = Shape::record([("assumptions", Shape::list(3 * own.len(), Shape::record(fields)))]);
            let (material, instructions) =
                (json!({"tools": batch.tools, "source": whole}), format!("{STATING}\n\n{LANGUAGE}"));
            let Some(exchange) = self.ask(Question::new(STAGE, &batch.topic, &instructions, material, shape))
            else {
                continue;
            };
            let origin = self.origin(None, &exchange);
            for stated in items(&exchange.answer["assumptions"]) {
                if let Some((subject, assertion)) =
                    brief::named(own, &stated["tool"]).zip(self.assertion(stated))
                {
                    let because = text(&stated["because"]).to_owned();
                    subject.advice_mut().assumptions.push(Assumption {
                        assertion,
                        because,
                        origin,
                        standing: Standing::Untested,
                    });
                }
            }
        }
    }

    /// The values in an assertion are sent, so they too must be harmless.
    fn assertion(&mut self, stated: &Value) -> Option<Expression> {
        let parsed =
            Expression::try_from(text(&stated["assertion"]).to_owned()).map_err(|error| error.to_string());
        let checked = parsed.and_then(|assertion| {
            let is_harmless = |value: Value| self.harmless(value.clone(), "", &[]) == Ok(value);
            let is_fit = assertion.landmarks().into_iter().all(is_harmless);
            if is_fit {
                Ok(assertion)
            } else {
                Err(format!("`{assertion}` holds a value that is not harmless"))
            }
        });
        checked.map_err(|why| self.dropped.push(format!("an assumption, since {why}"))).ok()
    }

    pub(super) fn triage(&mut self, pool: &mut WorkerPool) {
        let mut places = broken(pool);
        places.truncate(MOST_BREAKS);
        let case = |(number, (subject, index)): (usize, &Place)| {
            let search = pool.search();
            let own = &search.targets.tools[*subject];
            let (tool, advice) = (&own.spec.tool, own.advice());
            let Assumption { assertion, because, standing, .. } = &advice.assumptions[*index];
            let call = if let Standing::Broken(_, variables) = standing {
                shorten(&variables.to_string(), 1500)
            } else {
                String::new()
            };
            let source = source::around(&self.assistance.sources, &tool.name)[0].take();
            (
                number.to_string(),
                json!({"tool": tool.name, "assertion": assertion, "because": because, "call": call, "source": source}),
            )
        };
        let cases: Value = places.iter().enumerate().map(case).collect();
        let verdict = Shape::record([
            ("case", Shape::one_of((0..places.len()).map(|number| number.to_string()))),
            ("reason", Shape::text(200)),
            ("verdict", Shape::one_of(["bug", "refine", "drop"])),
            ("assertion", Shape::text(300)),
        ]);
        let shape = Shape::record([("verdicts", Shape::list(places.len(), verdict))]);
        let question =
            Question::new(TRIAGE, "", &format!("{TRIAGING}\n\n{LANGUAGE}"), json!({"cases": cases}), shape);
        let Some(exchange) = (!places.is_empty()).then(|| self.ask(question)).flatten() else { return };
        // From the last, since a drop moves those after it.
        for (number, place) in places.into_iter().enumerate().rev() {
            if let Some(verdict) =
                items(&exchange.answer["verdicts"]).iter().find(|it| text(&it["case"]).parse() == Ok(number))
            {
                self.follow_verdict(pool, place, verdict, &exchange);
            }
        }
    }

    fn follow_verdict(
        &mut self,
        pool: &mut WorkerPool,
        (subject, index): Place,
        verdict: &Value,
        exchange: &Arc<Exchange>,
    ) {
        let mut search = pool.search();
        let own = &mut search.targets.tools[subject];
        let assumption = &mut own.advice_mut().assumptions[index];
        assumption.origin = self.origin(Some(assumption.origin), exchange);
        match text(&verdict["verdict"]) {
            "drop" => drop(own.advice_mut().assumptions.remove(index)),
            "refine" => {
                let Some(refined) = self.assertion(verdict) else { return };
                assumption.assertion = refined;
                if let Standing::Broken(input, variables) =
                    std::mem::replace(&mut assumption.standing, Standing::Untested)
                {
                    assumption.test(&input, &variables);
                }
                own.plan_listed();
            }
            _ => {
                drop(search);
                report(pool, (subject, index), text(&verdict["reason"]));
            }
        }
    }

    /// A break that the model did not get to is still reported.
    pub(super) fn settle_assumptions(&mut self, pool: &mut WorkerPool) {
        broken(pool).into_iter().for_each(|place| report(pool, place, "The model has not judged this call."));
        for own in &mut pool.search().targets.tools {
            let name = own.name().to_owned();
            let advice = own.advice_mut();
            let untested = advice.assumptions.extract_if(.., |it| matches!(it.standing, Standing::Untested));
            let why = |it: Assumption| {
                format!("an assumption, since no call of {} gave `{}` a value", name, it.assertion)
            };
            self.dropped.extend(untested.map(why));
        }
    }
}

fn broken(pool: &WorkerPool) -> Vec<Place> {
    let mut places = Vec::new();
    for (subject, tool) in pool.search().targets.tools.iter().enumerate() {
        let own = tool
            .advice()
            .assumptions
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.standing, Standing::Broken(..)));
        places.extend(own.map(|(index, _)| (subject, index)));
    }
    places
}

fn report(pool: &mut WorkerPool, (subject, index): Place, reason: &str) {
    let mut search = pool.search();
    let assumption = &mut search.targets.tools[subject].advice_mut().assumptions[index];
    let Standing::Broken(input, _) = std::mem::replace(&mut assumption.standing, Standing::Reported) else {
        return;
    };
    let claim = Claim::Broken { assertion: assumption.assertion.clone(), reason: reason.to_owned() };
    let input =
        Input { claim: Some(claim), origin: Some(assumption.origin), probe: None, ..Input::clone(&input) };
    drop(search);
    pool.try_now(input);
}
