//! Every question of a run with its answer or its fault, from which the run can be repeated offline.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_report::{Exchange, Question};

use super::fault::Error;

const FORMAT_VERSION: u64 = 1;

/// A run's exchanges with its models, in order. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    format_version: u64,
    /// Tools are batched by the requests that are left, so a replay has to count the same.
    #[serde(rename = "most_requests")]
    pub(crate) max_requests: Option<u64>,
    pub(crate) exchanges: Vec<Entry>,
}

/// One question, with its answer or its fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub topic: String,
    #[serde(flatten)]
    pub exchange: Exchange,
    pub requests: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Whether the model was given up after it.
    #[serde(default)]
    pub was_last: bool,
}

impl Record {
    pub(crate) fn new(max_requests: Option<u64>) -> Self {
        Self { format_version: FORMAT_VERSION, max_requests, exchanges: Vec::new() }
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let bad = |error: serde_json::Error| Error::Record(error.to_string());
        let document: Value = serde_json::from_str(text).map_err(bad)?;
        match document["format_version"].as_u64() {
            Some(later) if later > FORMAT_VERSION => Err(Error::LaterRecord(later)),
            _ => serde_json::from_value(document).map_err(bad),
        }
    }

    pub fn to_json(&self) -> String {
        toolcanary_text::printable_json(self)
    }

    /// Takes out the answer to the same question, or else the first on its topic.
    pub(crate) fn take(&mut self, question: &Question) -> Option<Entry> {
        let is_on_topic =
            |entry: &Entry| entry.exchange.stage == question.stage && entry.topic == question.topic;
        let is_same = |entry: &Entry| is_on_topic(entry) && entry.exchange.material == question.material;
        let same = self.exchanges.iter().position(is_same);
        let index = same.or_else(|| self.exchanges.iter().position(is_on_topic))?;
        Some(self.exchanges.remove(index))
    }
}
