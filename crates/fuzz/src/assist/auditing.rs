//! Has a model judge the results of a round, and turns what it takes for evidence into a claim that can be tested.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Exchange, Question};
use toolcanary_text::pattern;

use super::assumptions;
use super::consultation::{Consultation, MIN_QUOTE, items, text};
use super::proposal::LANGUAGE;
use super::proposer::Tried;
use crate::input::{ANY_WORD, Claim, Input};
use crate::search::{Standing, WorkerPool};

/// The name of a stage that can have a model of its own.
pub const AUDITOR: &str = "auditor";

const AUDITING: &str = "Judge each result. It is `evidence` if its replies show that a tool did or told what \
    its definition rules out, a `false-alarm` if the tools refused or did what they say, and otherwise \
    `unclear`. For evidence, `quote` is the part of one reply that shows it, exactly. If you can, also give \
    an `assertion` that a right server would keep and that this result makes false. It will be tested on a \
    fresh server, so it must not hold an id or a time.";

/// Adds the auditor's word to each result.
pub(super) fn audit(model: &mut Consultation, pool: &mut WorkerPool, briefs: &[Value], tried: &mut [Tried]) {
    if tried.is_empty() {
        return;
    }
    let judgement = AnswerSchema::record([
        ("result", AnswerSchema::one_of((0..tried.len()).map(|index| index.to_string()))),
        ("reason", AnswerSchema::text(200)),
        ("verdict", AnswerSchema::one_of(["false-alarm", "unclear", "evidence"])),
        ("quote", AnswerSchema::text(160)),
        ("assertion", AnswerSchema::text(400)),
    ]);
    let schema = AnswerSchema::record([("judgements", AnswerSchema::list(tried.len(), judgement))]);
    let results: Value =
        tried.iter().enumerate().map(|(index, it)| (index.to_string(), it.result.clone())).collect();
    let material = json!({"tools": briefs, "results": results});
    let instructions = format!("{AUDITING}\n\n{LANGUAGE}");
    let question = Question::new(AUDITOR, text(&briefs[0]["name"]), &instructions, material, schema);
    let Some(exchange) = model.ask(question) else { return };
    for judgement in items(&exchange.answer["judgements"]) {
        let index: Option<usize> = text(&judgement["result"]).parse().ok();
        let Some(tried) = index.and_then(|index| tried.get_mut(index)) else { continue };
        tried.result["auditor"] = json!([judgement["verdict"], judgement["reason"]]);
        match (text(&judgement["verdict"]), tried.broken) {
            ("false-alarm", Some(id)) => {
                assumptions::withdraw(model, id.get(&mut pool.search()), text(&judgement["reason"]))
            }
            // An opinion adds nothing to a proof.
            ("evidence", None) if !items(&tried.result["proved"]).is_empty() => {}
            ("evidence", _) => claim(model, pool, tried, judgement, &exchange),
            _ => {}
        }
    }
}

/// An assertion says more than a quote, and so is tried first.
fn claim(
    model: &mut Consultation,
    pool: &mut WorkerPool,
    tried: &Tried,
    judgement: &Value,
    exchange: &Arc<Exchange>,
) {
    let reason = text(&judgement["reason"]);
    let origin = model.add_origin(tried.input.origin, exchange);
    let stated = tried.broken.or_else(|| {
        assumptions::of_sequence(model, &mut pool.search(), judgement, &tried.input, tried.variables.as_ref())
    });
    if let Some(id) = stated {
        let mut search = pool.search();
        let assumption = id.get(&mut search);
        assumption.origin = origin;
        if matches!(assumption.standing, Standing::Broken(..)) {
            drop(search);
            return assumptions::report(model, pool, id, reason);
        }
    }
    let claiming = |quote| Input {
        claim: Some(Claim::Telling { quote, reason: reason.to_owned() }),
        origin: Some(origin),
        ..tried.input.clone()
    };
    let quote = text(&judgement["quote"]).trim();
    let what = format!("the verdict {reason:?}");
    if !tried.replies.iter().any(|reply| reply.contains(quote)) {
        return model.note_dropped(&what, &format!("no reply holds its quote {quote:?}"));
    }
    let again = pool.observe_afresh(tried.input.clone()).map(|it| it.run.replies).unwrap_or_default();
    let again: Vec<&str> = again.iter().map(|reply| reply.text.as_str()).collect();
    match lasting_part(quote, &again) {
        Some(quote) => _ = pool.try_afresh(claiming(quote)),
        None => model
            .note_dropped(&what, &format!("too little of its quote {quote:?} came again on a fresh server")),
    }
}

/// The quote without the times in it, and without the numbers and ids that the replies of a second run lack.
fn lasting_part(quote: &str, again: &[&str]) -> Option<String> {
    let has = |text: &str| again.iter().any(|reply| reply.contains(text));
    let word = pattern!(r"\w(?:[\w:.+-]*\w)?");
    let is_a_time = |word: &str| pattern!(r"\d:\d\d|\d{4}-\d\d-\d\d|^\d{10,}").is_match(word);
    let lasting: Vec<&str> =
        again.iter().flat_map(|reply| word.find_iter(reply)).map(|it| it.as_str()).collect();
    let is_whole = has(quote);
    let kept = word.replace_all(quote, |found: &regex::Captures| {
        let is_passing =
            !is_whole && found[0].contains(|it: char| it.is_ascii_digit()) && !lasting.contains(&&found[0]);
        if is_passing || is_a_time(&found[0]) { ANY_WORD } else { &found[0] }.to_owned()
    });
    let letters = kept.chars().filter(|it| it.is_alphanumeric()).count();
    (letters >= MIN_QUOTE && kept.split(ANY_WORD).all(has)).then(|| kept.into_owned())
}

#[cfg(test)]
mod tests {
    use super::lasting_part;

    #[test]
    fn a_quote_loses_only_what_changes() {
        let part = |quote, again| lasting_part(quote, &["Opened.", again]);
        assert_eq!(part("balance -50", "Its balance -50.").unwrap(), "balance -50");
        assert_eq!(
            part("order a7f3 has balance -50", "order 91bc has balance -50").unwrap(),
            "order … has balance -50"
        );
        assert_eq!(part("paid twice at 10:02:11", "paid twice at 10:02:11").unwrap(), "paid twice at …");
        assert_eq!(part("paid twice", "paid once"), None);
        assert_eq!(part("a7f3", "91bc"), None);
    }
}
