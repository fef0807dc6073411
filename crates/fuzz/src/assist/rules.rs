//! The first stage, after ToFu: which checks apply to each argument, and what each tool says that it refuses.

use serde_json::{Value, json};
use toolcanary_contract::Forbidden;
use toolcanary_report::{Question, Shape};

use super::{Assistant, brief, items, proposal, text};
use crate::checks::{CHECKS, Check};
use crate::search::ToolState;

const STAGE: &str = "rules";
const INSTRUCTIONS: &str = "Read each tool's definition as its specification.\n\
    In `checks`, name each argument (as a JSON pointer) that probably reaches something that one of the checks \
    below is about. Name only those with a reason.\n\
    In `refusals`, give each limit that a definition states in words and that its schema does not enforce. \
    `quote` is those words, exactly. `values` are valid under the schema but break the limit.\n\nThe checks:";

/// Those that have probes of their own.
fn offered() -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().copied().filter(|check| check.aimed_families().next().is_some())
}

impl Assistant<'_> {
    pub(super) fn choose_rules(&mut self, subjects: &mut [ToolState], most_questions: usize) {
        let checks: String = offered().map(|it| format!("\n{}: {}", it.info.id, it.info.summary)).collect();
        for batch in self.batches(STAGE, &Vec::from_iter(subjects.iter().map(brief::of)), most_questions) {
            let own = &mut subjects[batch.range];
            let (tool, argument) = (("tool", brief::name_among(&*own)), ("argument", Shape::text(100)));
            let check = Shape::record([
                tool.clone(),
                argument.clone(),
                ("check", Shape::one_of(offered().map(|it| it.info.id))),
            ]);
            let values = ("values", Shape::list(3, Shape::text(100)));
            let refusal = Shape::record([tool, argument, ("quote", Shape::text(160)), values]);
            let shape = Shape::record([
                ("checks", Shape::list(3 * own.len(), check)),
                ("refusals", Shape::list(2 * own.len(), refusal)),
            ]);
            let (instructions, material) = (format!("{INSTRUCTIONS}{checks}"), json!({"tools": batch.tools}));
            let Some(exchange) = self.ask(Question::new(STAGE, &batch.topic, &instructions, material, shape))
            else {
                continue;
            };
            let origin = self.origin(None, &exchange);
            for rule in items(&exchange.answer["checks"]).iter().chain(items(&exchange.answer["refusals"])) {
                let Some(subject) = brief::named(own, &rule["tool"]) else { continue };
                match self.add_rule(subject, rule) {
                    Ok((check, pointer)) => {
                        self.rules.push((subject.spec.tool.name.clone(), check, pointer, origin))
                    }
                    Err(why) => {
                        self.dropped.push(format!("a rule for {}, since {why}", subject.spec.tool.name))
                    }
                }
            }
        }
    }

    /// Returns its check and its argument.
    fn add_rule(&self, subject: &mut ToolState, rule: &Value) -> Result<(String, String), String> {
        let said = text(&rule["argument"]);
        let argument =
            brief::argument(subject, said).ok_or_else(|| format!("it has no argument {said:?}"))?.clone();
        let pointer = argument.position.to_string();
        if let Some(check) = rule["check"].as_str() {
            subject.spec.contract.look_for.entry(pointer.clone()).or_default().insert(check.to_owned());
            return Ok((check.to_owned(), pointer));
        }
        // A finding will quote these words as the tool's own.
        let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let quote = spaced(text(&rule["quote"]));
        if quote.len() < 4
            || !crate::input::json::strings(&subject.spec.tool.raw)
                .iter()
                .any(|it| spaced(it).contains(&quote))
        {
            return Err(format!("it does not say {quote:?}"));
        }
        let values = items(&rule["values"]).iter().map(|it| proposal::typed(text(it), argument.takes_text));
        // Rewritten, a value would no longer be the one that is forbidden.
        let values = values
            .filter(|it| self.harmless(it.clone(), &argument.name, &argument.choices).as_ref() == Ok(it));
        let values: Vec<Value> = values.filter(|it| !it.is_null()).collect();
        if values.is_empty() {
            return Err("it names no harmless value".to_owned());
        }
        subject.spec.contract.forbidden.push(Forbidden::read_from(&quote, &pointer, values));
        Ok(("forbidden-input".to_owned(), pointer))
    }
}
