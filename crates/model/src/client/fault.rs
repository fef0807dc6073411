//! What can go wrong with a model's settings, or with one question.

use std::time::Duration;

/// A setting or a record that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("expected openai:NAME, anthropic:NAME or command:PROGRAM")]
    Name,
    #[error("the command is empty, or has a quote that is not closed")]
    Command,
    #[error("expected the prices of a million input and output tokens, such as 3,15")]
    Price,
    #[error("the model's address cannot be used: {0}")]
    Address(String),
    #[error("it is not a record of a model's answers: {0}")]
    Record(String),
    #[error("its format version {0} needs a later toolcanary")]
    LaterRecord(u64),
}

/// Why a question got no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0} is not set")]
    NoKey(&'static str),
    #[error("it did not accept the key in {variable}: {said}")]
    Key { variable: &'static str, said: String },
    #[error("it could not be reached: {0}")]
    Unreachable(String),
    #[error("it {0}")]
    Program(String),
    #[error("it did not answer within {0:?} (see --model-timeout)")]
    Timeout(Duration),
    #[error("it is over its rate limit: {0}")]
    RateLimit(String),
    #[error("it answered with status {status}: {said}")]
    Status { status: u16, said: String },
    #[error("it refused: {0}")]
    Refusal(String),
    #[error("its answer is malformed: {0}")]
    Malformed(String),
    #[error("its answer is cut off, since it ran out of tokens")]
    Cut,
    #[error("the budget of {0} is spent")]
    Spent(String),
    #[error("the run was interrupted")]
    Interrupted,
}

impl Fault {
    /// Whether another question might fare better.
    pub fn is_of_this_question(&self) -> bool {
        matches!(
            self,
            Self::Refusal(_) | Self::Malformed(_) | Self::Cut | Self::Status { status: 400 | 413 | 422, .. }
        )
    }
}
