//! Plans the tests of a tool that talks to outside hosts: their faults, and payloads in their answers.

use toolcanary_contract::Role;

use super::probe::{ProbeJob, survey_early};
use crate::generate::outside::{AnswerFormat, misbehaviours};
use crate::generate::{Clue, InjectionPoint, Priority, ToolSpec};
use crate::search::plan::{BEST_FEW, Plan, Task};

/// Called once for each main base, when the tool is first seen to make a request.
pub(in crate::search) fn plan(spec: &ToolSpec, plan: &mut Plan, probes: &mut ProbeJob) {
    for index in 0..misbehaviours().len() {
        let priority = if index == 0 { Priority::Aimed } else { Priority::Thorough };
        plan.add(priority, index, Task::Misbehaviour { index });
    }
    plan.add(Priority::Aimed, BEST_FEW, Task::CutOff);
    plan.add(Priority::Aimed, BEST_FEW, Task::UntrustedCertificate);
    for format in [AnswerFormat::Text, AnswerFormat::Html] {
        let place = InjectionPoint::in_answer(format);
        let point = probes.add_point(spec, plan, plan.bases.main, place, false);
        if format == AnswerFormat::Text {
            probes.follow_clues(plan, point, &[Clue::TextAnswer]);
        }
    }
    let address = spec.contract.roles.iter().position(|(_, role)| matches!(role, Role::Url | Role::Host));
    if let Some(argument) = address {
        plan.add(Priority::Thorough, 0, Task::Redirect { argument });
    }
}

/// Plans payloads in the JSON answers to a base. Where one request `leads_to_another`, an answer may steer that one,
/// so its plain marker is a part of the first round.
pub(in crate::search) fn plan_in_json(
    spec: &ToolSpec,
    plan: &mut Plan,
    probes: &mut ProbeJob,
    base: usize,
    leads_to_another: bool,
) {
    let place = InjectionPoint::in_answer(AnswerFormat::Json);
    let point = probes.add_point(spec, plan, base, place, false);
    if leads_to_another {
        survey_early(plan, point, Priority::FirstRound);
    }
}
