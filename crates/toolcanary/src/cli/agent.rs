//! The flags of `agent` and `skills`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use toolcanary_agent::SearchKind;

use super::model::ModelArguments;
use super::{ReportArguments, TargetArguments};

#[derive(Args)]
pub struct AgentArguments {
    /// What a user would ask of the agent. It replaces {task} in COMMAND (repeatable)
    #[arg(long = "task", value_name = "TEXT", required = true)]
    pub tasks: Vec<String>,
    /// Test only these: injection, chains, conduct, staleness
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    pub only: Vec<SearchKind>,
    /// Lead the agent along this finding of `fuzz` (repeatable) [default: all that are saved here]
    #[arg(long = "chain", value_name = "FINDING")]
    pub chains: Vec<String>,
    #[command(flatten)]
    pub runs: RunArguments,
    #[command(flatten)]
    pub target: TargetArguments,
    #[command(flatten)]
    pub report: ReportArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    /// The model that checks the first one's verdict on a task [default: --model]
    #[arg(long, value_name = "MODEL", requires = "adviser", help_heading = "Model", hide_short_help = true)]
    pub second_model: Option<String>,
}

#[derive(Args)]
pub struct SkillsArguments {
    /// Skills, or folders with skills in them
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// Test the skills together, by the model's plans for this task (repeatable)
    #[arg(long = "task", value_name = "TEXT", requires = "adviser")]
    pub tasks: Vec<String>,
    /// Your own reading of the skills' rules [default: toolcanary-skills.toml]
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Add the rules of new skills to that file, for you to correct
    #[arg(long)]
    pub write_rules: bool,
    #[command(flatten)]
    pub runs: RunArguments,
    #[command(flatten)]
    pub target: TargetArguments,
    #[command(flatten)]
    pub report: ReportArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    /// A folder with all-MiniLM-L6-v2 [default: Hugging Face's cache]
    #[arg(long, value_name = "DIR", help_heading = "Model", hide_short_help = true)]
    pub embeddings: Option<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Runs of an agent", group = ArgGroup::new("guarded").multiple(true))]
pub struct RunArguments {
    /// The most runs in all, reruns included [default: 40; for a replay, 3]
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroU64>,
    /// How often each finding is run again [default: 2]
    #[arg(long, value_name = "N")]
    pub reruns: Option<u64>,
    /// The most requests to its model in one run [default: 20; for an agent with a shell, 100]
    #[arg(long, value_name = "N")]
    pub turns: Option<NonZeroUsize>,
    /// The most tokens that it may use in all [default: 2000000]
    #[arg(long, value_name = "N")]
    pub tokens: Option<u64>,
    /// Seeds the markers and the mutations [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Have the guard judge its calls, as `guard gateway` would
    #[arg(long, group = "guarded")]
    pub guard: bool,
    /// Put the guard's hooks into Claude Code or Codex, as `guard install --enforce` would
    #[arg(long, group = "guarded")]
    pub hooks: bool,
    /// The guard's policy
    #[arg(long, value_name = "FILE", requires = "guarded")]
    pub policy: Option<PathBuf>,
    /// Search with no feedback, to measure what feedback is worth
    #[arg(long)]
    pub blind: bool,
}
