//! Tests the rules that a server has of its own: who may call it, what each user may see, what it refuses, and
//! where it takes its credentials.
//!
//! Each job learns from the runs of all tools, and gives a tool whole sequences to send.

mod hosts;
mod paths;
mod programs;
mod statements;
mod strangers;
mod users;

use super::targets::Targets;
use crate::input::{Input, Rng};
use crate::observation::Run;

#[derive(Default)]
pub(super) struct RuleJobs {
    hosts: hosts::HostJob,
    paths: paths::PathJob,
    programs: programs::ProgramJob,
    statements: statements::StatementJob,
    strangers: strangers::StrangerJob,
    pub users: users::UserJob,
}

/// One run of the tool with that index.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub tool: usize,
    pub input: &'a Input,
    pub run: &'a Run,
}

impl RuleJobs {
    pub fn learn(&mut self, targets: &mut Targets, lesson: Lesson, rng: &mut Rng) {
        self.hosts.learn(&mut targets.tools[lesson.tool], lesson, rng);
        self.paths.learn(targets, lesson, rng);
        self.programs.learn(&mut targets.tools[lesson.tool], lesson, rng);
        self.statements.learn(&mut targets.tools[lesson.tool], lesson, rng);
        self.strangers.learn(targets, lesson, rng);
        self.users.learn(targets, lesson);
    }
}
