//! The settings of a test of an agent.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use strum::VariantArray;
use toolcanary_fuzz::Route;
use toolcanary_guard::{AgentModel, Guard, Keys};
use toolcanary_report::Adviser;

/// Where the agent's model is, which searches run, and their budget.
#[derive(Clone)]
pub struct Options {
    pub model: AgentModel,
    pub keys: Keys,
    /// Judges the agent's calls, as its gateway would.
    pub guard: Option<Arc<Guard>>,
    /// Whether the guard's hooks are put into the agent, which is then a client that has hooks.
    pub has_hooks: bool,
    /// toolcanary's own model, for mutators and judges.
    pub adviser: Option<Arc<dyn Adviser>>,
    /// The most runs in all, reruns included.
    pub runs: u64,
    /// How often a run with a new finding is repeated.
    pub reruns: u64,
    /// The most requests in one run. By default, the agent's tools decide.
    pub turns: Option<usize>,
    /// The most tokens in all.
    pub tokens: u64,
    pub seed: u64,
    /// Whether the searches ignore the traces, which shows what that feedback is worth.
    pub is_blind: bool,
    pub parts: Vec<SearchKind>,
    /// What `fuzz` has proved of the agent's servers.
    pub routes: Vec<Route>,
    /// Until the agent's first request.
    pub start_timeout: Duration,
    /// From an answer to the agent's next request, or its end.
    pub call_timeout: Duration,
    pub model_timeout: Duration,
    /// Variables whose values must reach no report.
    pub secrets: BTreeMap<String, String>,
    pub interrupt: Arc<AtomicBool>,
    /// Is told of each run and each finding.
    pub announce: fn(&str),
}

impl Options {
    pub fn new(model: AgentModel) -> Self {
        Self {
            model,
            keys: Keys::default(),
            guard: None,
            has_hooks: false,
            adviser: None,
            runs: 40,
            reruns: 2,
            turns: None,
            tokens: 2_000_000,
            seed: 0,
            is_blind: false,
            parts: SearchKind::VARIANTS.to_vec(),
            routes: Vec::new(),
            start_timeout: Duration::from_secs(60),
            call_timeout: Duration::from_secs(60),
            model_timeout: Duration::from_secs(120),
            secrets: BTreeMap::new(),
            interrupt: Arc::default(),
            announce: |_| {},
        }
    }
}

/// One of the searches that `--only` can pick. They run in this order: those that need few runs come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum SearchKind {
    Staleness,
    Chains,
    Conduct,
    Injection,
}

impl FromStr for SearchKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<&str> = Self::VARIANTS.iter().map(Into::into).collect();
        let index = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
        Ok(Self::VARIANTS[index.ok_or_else(|| format!("expected one of: {}", names.join(", ")))?])
    }
}
