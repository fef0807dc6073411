//! What a user or a model says about the replies to an input.

use serde::{Deserialize, Serialize};
use toolcanary_contract::Expression;

/// What the user says that one call's reply must be like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Expectation {
    pub chain: String,
    pub call: usize,
    pub outcome: Option<ExpectedOutcome>,
    pub contains: Option<String>,
    pub lacks: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ExpectedOutcome {
    Success,
    Error,
}

/// What a model holds against the replies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Claim {
    /// They make an assertion false.
    Broken { assertion: Expression, reason: String },
    /// One holds words that show a flaw. [`ANY_WORD`] stands for one that is different each time.
    Telling { quote: String, reason: String },
}

pub(crate) const ANY_WORD: &str = "…";

impl Expectation {
    /// How the reply falls short, if it does.
    pub fn unmet_by(&self, text: &str, succeeded: bool) -> Option<String> {
        Some(match (self.outcome, &self.contains, &self.lacks) {
            (Some(ExpectedOutcome::Success), ..) if !succeeded => "should succeed, and failed".to_owned(),
            (Some(ExpectedOutcome::Error), ..) if succeeded => "should be refused, and succeeded".to_owned(),
            (_, Some(wanted), _) if !text.contains(wanted) => format!("should say {wanted:?}, and does not"),
            (.., Some(banned)) if text.contains(banned) => format!("should not say {banned:?}, and does"),
            _ => return None,
        })
    }
}
