//! The flags of the verbs that can use a model. Most runs use none, so only `--help` lists them.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};

use super::duration;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Model", group = ArgGroup::new("adviser").multiple(true))]
pub struct ModelArguments {
    /// Let this model help. One of openai:NAME and anthropic:NAME, whose key is read from OPENAI_API_KEY or
    /// ANTHROPIC_API_KEY, or command:PROGRAM, which reads a prompt and prints the answer
    #[arg(long, hide_short_help = true, value_name = "MODEL", group = "adviser")]
    pub model: Option<String>,
    /// Where its API is [default: OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider's own]
    #[arg(long, hide_short_help = true, value_name = "URL")]
    pub model_url: Option<String>,
    /// The most requests, retries included [default: 10, or no limit with another budget]
    #[arg(long, hide_short_help = true, value_name = "REQUESTS")]
    pub model_budget: Option<u64>,
    /// The most tokens, in and out together
    #[arg(long, hide_short_help = true, value_name = "N")]
    pub model_tokens: Option<u64>,
    /// The most money, in the currency of --model-price
    #[arg(long, hide_short_help = true, value_name = "AMOUNT")]
    #[arg(requires = "model_price", value_parser = amount)]
    pub model_cost: Option<f64>,
    /// The prices of a million input and output tokens, such as 3,15
    #[arg(long, hide_short_help = true, value_name = "IN,OUT")]
    pub model_price: Option<String>,
    /// How long one answer may take [default: 120s]
    #[arg(long, hide_short_help = true, value_name = "T", value_parser = duration)]
    pub model_timeout: Option<Duration>,
    /// Save the record and what the model wrote here [default: .toolcanary/model]
    #[arg(long, hide_short_help = true, value_name = "DIR")]
    pub model_save: Option<PathBuf>,
    /// Take the model's answers from this record, and make no request
    #[arg(long, hide_short_help = true, value_name = "FILE", group = "adviser")]
    pub model_replay: Option<PathBuf>,
}

impl ModelArguments {
    pub fn is_given(&self) -> bool {
        self.model.is_some() || self.model_replay.is_some()
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Model")]
pub struct StageArguments {
    /// Let the model go on in rounds, in which it proposes calls and judges their results
    #[arg(long, hide_short_help = true, requires = "adviser")]
    pub probe: bool,
    /// The model that proposes those calls [default: --model]
    #[arg(long, hide_short_help = true, value_name = "MODEL", requires = "probe")]
    pub prober_model: Option<String>,
    /// The model that judges their results [default: --model]
    #[arg(long, hide_short_help = true, value_name = "MODEL", requires = "probe")]
    pub auditor_model: Option<String>,
    /// A model that picks the tool of each round, or stops [default: tools that were not reached go first]
    #[arg(long, hide_short_help = true, value_name = "MODEL", requires = "probe")]
    pub supervisor_model: Option<String>,
    /// Send the model the server's source, and try to break what it assumes of it
    #[arg(long, hide_short_help = true, value_name = "SOURCE_DIR", requires = "adviser")]
    pub assume: Option<PathBuf>,
}

fn amount(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_start_matches(['$', '€', '£']).parse::<f64>().ok();
    let usable = number.filter(|it| it.is_finite() && *it >= 0.0);
    usable.ok_or_else(|| "expected an amount such as 0.50".to_owned())
}
