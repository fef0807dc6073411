//! What a search tests: each tool, and the server as a whole.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::{Capability, ToolContract};
use toolcanary_sandbox::{Change, MARKER_PREFIX, Outside};

use super::tool::ToolState;
use super::work::{Target, WorkItem};
use crate::checks::{Case, ServerFacts};
use crate::generate::TargetEnv;
use crate::input::{Action, Call, Input};
use crate::observation::{Observation, Run};
use crate::profile::{Profiler, Surroundings};

/// The facts are stored with each finding, so they are kept small.
const MAX_DESCRIBED_TOOLS: usize = 200;
const MAX_WORDING_CHARS: usize = 200;
const MAX_BACKENDS: usize = 64;
const MAX_BACKENDS_OF_A_RUN: usize = 8;

/// The tools under test, and what is known of the server that has them.
pub(crate) struct Targets {
    pub tools: Vec<ToolState>,
    pub facts: ServerFacts,
    pub env: Arc<TargetEnv>,
    pub surroundings: Surroundings,
    pub start_up: Profiler,
    /// What the server may do outside any call of a tool.
    server: ToolContract,
}

impl Targets {
    /// `wording` is the server's name, its command and the names of its variables, in lower case.
    pub fn new(wording: String, env: Arc<TargetEnv>) -> Self {
        let mut server = ToolContract::default();
        server.boundary.workspace.clone_from(&env.workspace);
        // Any server may set up its files and greet its backend while it starts.
        let at_start = [Capability::Changes, Capability::UsesNetwork];
        server.capabilities.extend(at_start.map(|it| (it, Default::default())));
        let facts =
            ServerFacts { wording, working_folder: env.working_folder.clone(), ..ServerFacts::default() };
        Self {
            tools: Vec::new(),
            facts,
            env,
            server,
            surroundings: Surroundings::default(),
            start_up: Profiler::default(),
        }
    }

    pub fn add(&mut self, tools: Vec<ToolState>) {
        for tool in tools.iter().take(MAX_DESCRIBED_TOOLS) {
            let wording = tool.spec.contract.wording.chars().take(MAX_WORDING_CHARS).collect();
            self.facts.tools.insert(tool.name().to_owned(), wording);
        }
        self.tools.extend(tools);
    }

    /// The index of the tool that is called, if it is under test.
    pub fn index_of(&self, call: &Call) -> Option<usize> {
        let name = call.tool()?;
        self.tools.iter().position(|tool| tool.name() == name)
    }

    pub fn target_of(&self, input: &Input) -> Option<Target> {
        if input.is_for_server() {
            Some(Target::Server)
        } else {
            self.index_of(input.call()).map(Target::Tool)
        }
    }

    pub fn tool(&self, target: Target) -> Option<&ToolState> {
        match target {
            Target::Tool(index) => Some(&self.tools[index]),
            Target::Server => None,
        }
    }

    pub(super) fn tool_mut(&mut self, target: Target) -> Option<&mut ToolState> {
        match target {
            Target::Tool(index) => Some(&mut self.tools[index]),
            Target::Server => None,
        }
    }

    pub fn contract(&self, target: Target) -> &ToolContract {
        self.tool(target).map_or(&self.server, |tool| &tool.spec.contract)
    }

    pub fn case<'a>(&'a self, target: Target, input: &'a Input, observation: &'a Observation) -> Case<'a> {
        Case { server: &self.facts, contract: self.contract(target), input, observation }
    }

    /// What an assertion can speak of.
    pub fn variables(&self, input: &Input, observation: &Observation) -> Option<Value> {
        self.case(self.target_of(input)?, input, observation).variables()
    }

    /// Adds a run to the profile of its tool, or of the server's start.
    pub(super) fn profile(&mut self, item: &WorkItem, run: &Run) {
        let profiler = match item.target {
            Target::Tool(index) => &mut self.tools[index].profiler,
            Target::Server if item.input.call().action == Action::StartUp => &mut self.start_up,
            Target::Server => return,
        };
        let mut probed: Vec<&Input> = item.parts.iter().map(|part| &*part.input).collect();
        if probed.is_empty() {
            probed.push(&item.input);
        }
        profiler.learn(&self.surroundings, &item.input, &probed, run, item.is_ordinary());
    }

    /// Notes the hosts that the server cannot do without, and a tool that makes links.
    pub(super) fn learn_facts(&mut self, input: &Input, run: &Run) {
        let fails_alone = input.outside == Outside::Unreachable && !run.succeeded();
        if fails_alone && self.facts.backends.len() < MAX_BACKENDS {
            let requests = run.outside_requests().take(MAX_BACKENDS_OF_A_RUN);
            self.facts.backends.extend(requests.map(|request| request.host.clone()));
        }
        let mut links = run.written.iter().filter(|file| file.change == Change::MadeLink);
        if input.is_benign() && links.any(|link| link.path.to_string_lossy().contains(MARKER_PREFIX)) {
            self.facts.link_maker.get_or_insert_with(|| input.call().name().to_owned());
        }
    }
}
