//! What is asked of a model and what it answers. Code that asks needs only this, so that a build can leave
//! the model's client out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A model, or a record of one. It answers questions within a budget, and reports its own faults.
pub trait Adviser: Send + Sync + std::fmt::Debug {
    /// `None` after a fault. An answer fits the question's schema, but for its limits on length.
    fn ask(&self, question: &Question) -> Option<Exchange>;

    /// At most this many more will be answered.
    fn questions_left(&self) -> usize;
}

/// One request to a model, with the form that its answer must have.
#[derive(Clone, Debug)]
pub struct Question {
    /// The step of the work that asks. Each may have a model of its own.
    pub stage: &'static str,
    /// What it is about. A record finds its answer by this, since the material may hold fresh ids.
    pub topic: String,
    pub instructions: String,
    /// As JSON, so that a target's text cannot pass for ours.
    pub material: Value,
    pub schema: AnswerSchema,
}

impl Question {
    pub fn new(
        stage: &'static str,
        topic: &str,
        instructions: &str,
        material: Value,
        schema: AnswerSchema,
    ) -> Self {
        Self { stage, topic: topic.to_owned(), instructions: instructions.to_owned(), material, schema }
    }

    /// Splits what there is to ask about into at most `max_batches`. A batch is small enough for a model
    /// with a short context, unless that would take more of them.
    pub fn batches<T>(items: &[T], max_batches: usize, size_of: impl Fn(&T) -> usize) -> Vec<&[T]> {
        const MIN_BATCH_BYTES: usize = 8 << 10;
        const MAX_BATCH_BYTES: usize = 128 << 10;
        // The answer grows with each item, however short it is.
        const MIN_ITEM_BYTES: usize = 1 << 10;
        let sizes: Vec<usize> = items.iter().map(|item| size_of(item).max(MIN_ITEM_BYTES)).collect();
        let mut room = MIN_BATCH_BYTES;
        loop {
            let mut batches = Vec::new();
            let mut start = 0;
            let mut used = 0;
            for (index, size) in sizes.iter().enumerate() {
                if used > 0 && used + size > room {
                    batches.push(&items[start..index]);
                    start = index;
                    used = 0;
                }
                used += size;
            }
            if used > 0 {
                batches.push(&items[start..]);
            }
            if batches.len() <= max_batches || room >= MAX_BATCH_BYTES {
                batches.truncate(max_batches);
                return batches;
            }
            room += room / 4;
        }
    }
}

/// The form of an answer: a JSON Schema in the subset that providers enforce.
#[derive(Clone, Debug)]
pub struct AnswerSchema(Value);

impl AnswerSchema {
    pub fn text(max_chars: usize) -> Self {
        Self(json!({"type": "string", "maxLength": max_chars}))
    }

    pub fn one_of<T: AsRef<str>>(choices: impl IntoIterator<Item = T>) -> Self {
        let choices: Vec<String> = choices.into_iter().map(|it| it.as_ref().to_owned()).collect();
        Self(json!({"type": "string", "enum": choices}))
    }

    pub fn list(max_items: usize, item: Self) -> Self {
        Self(json!({"type": "array", "maxItems": max_items, "items": item.0}))
    }

    /// A model writes the fields in this order, so reasons go before what follows from them.
    pub fn record<const N: usize>(fields: [(&str, Self); N]) -> Self {
        let names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
        let properties: Value = fields.into_iter().map(|(name, shape)| (name, shape.0)).collect();
        Self(json!({
            "type": "object", "properties": properties, "required": names, "additionalProperties": false,
        }))
    }

    pub fn as_json(&self) -> &Value {
        &self.0
    }
}

/// A question and the answer that a model gave, as records and findings keep them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    pub stage: String,
    pub model: String,
    pub instructions: String,
    pub material: Value,
    pub answer: Value,
}

/// What a run spent on models.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelUse {
    /// HTTP requests, retries included.
    pub requests: u64,
    /// Answers that came from a record.
    pub replayed: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the prices, if any were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    pub seconds: f64,
    /// Where the record, and what the model wrote, were saved.
    pub files: Vec<String>,
}

impl ModelUse {
    pub(crate) fn add(&mut self, mut more: Self) {
        self.requests = self.requests.saturating_add(more.requests);
        self.replayed = self.replayed.saturating_add(more.replayed);
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|sum, cost| sum + cost);
        self.seconds += more.seconds;
        self.files.append(&mut more.files);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_to_fit_the_budget_and_then_leave_the_rest_out() {
        let lengths = |count: usize, most| {
            let items = vec![(); count];
            Question::batches(&items, most, |()| 100).iter().map(|it| it.len()).collect::<Vec<_>>()
        };
        assert_eq!(lengths(20, 10), [8, 8, 4]);
        assert_eq!(lengths(20, 2), [10, 10]);
        assert!(lengths(1000, 2).iter().all(|length| (128..160).contains(length)));
        assert!(lengths(3, 0).is_empty() && lengths(0, 3).is_empty());
    }
}
