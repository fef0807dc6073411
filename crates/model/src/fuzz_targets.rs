//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::Value;
use toolcanary_report::AnswerSchema;

use crate::client::answer;
use crate::client::provider::{Provider, whole_text};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    match parser {
        "answer" => answer(&serde_json::from_slice(input).ok()?),
        _ => None,
    }
}

fn answer(response: &Value) -> Option<()> {
    let item =
        AnswerSchema::record([("kind", AnswerSchema::one_of(["a", "b"])), ("why", AnswerSchema::text(8))]);
    let shape = AnswerSchema::record([("items", AnswerSchema::list(2, item))]);
    let answers = [Provider::OpenAi, Provider::Anthropic].map(|provider| {
        answer::parse(&whole_text(provider.api().completion(response)).ok()?, shape.as_json()).ok()
    });
    let answer = answers.into_iter().flatten().next()?;
    // A recorded answer is fitted again when it is replayed.
    assert_eq!(answer::fitted(answer.clone(), shape.as_json()).ok(), Some(answer));
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
