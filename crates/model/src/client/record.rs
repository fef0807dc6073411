//! Every question of a run with its answer or its fault, from which the run can be repeated offline.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_report::{Exchange, Question};

use super::fault::Error;
use crate::api::items;

const FORMAT_VERSION: u64 = 2;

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
            Some(1) => serde_json::from_value(document).map(Self::migrated).map_err(bad),
            _ => serde_json::from_value(document).map_err(bad),
        }
    }

    /// Version 1 asked about other groups of tools, and for assumptions apart from seeds. So all the answers of
    /// such a stage become one, which serves for any topic.
    fn migrated(self) -> Self {
        let mut exchanges: Vec<Entry> = Vec::new();
        let mut results_before = 0;
        for mut entry in self.exchanges {
            let Exchange { stage, material, answer, .. } = &mut entry.exchange;
            if stage == "assumptions" {
                "seeds".clone_into(stage);
            }
            let lists: &[&str] = match stage.as_str() {
                "rules" => &["checks", "refusals"],
                "seeds" | "prober" => &["sequences", "assumptions"],
                "auditor" => &["judgements"],
                _ => &[],
            };
            if lists.is_empty() || !answer.is_object() {
                exchanges.push(entry);
                continue;
            }
            for judgement in answer.get_mut("judgements").and_then(Value::as_array_mut).into_iter().flatten()
            {
                if let Some(number) = judgement["result"].as_str().and_then(|it| it.parse::<u32>().ok()) {
                    judgement["result"] = (number as usize + results_before).to_string().into();
                }
            }
            results_before += material["results"].as_object().map_or(0, |it| it.len());
            let is_merged =
                |it: &Entry| it.exchange.stage == entry.exchange.stage && it.exchange.answer.is_object();
            let earlier = exchanges.iter().position(is_merged);
            for list in lists {
                let before = earlier.map_or(&[][..], |index| items(&exchanges[index].exchange.answer[list]));
                entry.exchange.answer[list] = [before, items(&entry.exchange.answer[list])].concat().into();
            }
            entry.topic.clear();
            match earlier {
                Some(index) => exchanges[index] = entry,
                None => exchanges.push(entry),
            }
        }
        Self { exchanges, ..Self::new(self.max_requests) }
    }

    pub fn to_json(&self) -> String {
        toolcanary_text::printable_json(self)
    }

    /// Takes out the answer to the same question, or else the first on its topic or on none.
    pub(crate) fn take(&mut self, question: &Question) -> Option<Entry> {
        let is_on_topic = |entry: &Entry| {
            entry.exchange.stage == question.stage
                && (entry.topic == question.topic || entry.topic.is_empty())
        };
        let is_same = |entry: &Entry| is_on_topic(entry) && entry.exchange.material == question.material;
        let same = self.exchanges.iter().position(is_same);
        let index = same.or_else(|| self.exchanges.iter().position(is_on_topic))?;
        Some(self.exchanges.remove(index))
    }
}
