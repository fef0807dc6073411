//! Finds the programs that a tool refuses among those that it compares a command with, and has each respelled.

use std::collections::BTreeSet;

use toolcanary_contract::Role;
use toolcanary_text::{is_listed, pattern};

use super::Lesson;
use crate::checks::SPELLINGS;
use crate::generate::Channel;
use crate::input::marker::new_marker;
use crate::input::{Input, Probe, Rng};
use crate::observation::Relation;
use crate::search::tool::ToolState;

const FAMILY: &str = "listed-program";
/// A list that can be got round for one program can for all.
const MAX_TRIED: usize = 12;
/// A server compares a command with these in order to carry it out itself, since no program could.
const BUILT_INS: &str = "alias cd clear exit export help history logout popd pushd pwd quit set source unset";

#[derive(Default)]
pub(super) struct ProgramJob {
    tried: BTreeSet<(usize, String)>,
    respelled: BTreeSet<usize>,
}

impl ProgramJob {
    pub fn learn(&mut self, state: &mut ToolState, Lesson { tool, input, run }: Lesson, rng: &mut Rng) {
        let is_a_command = |index: &usize| state.spec.role(Channel::Argument(*index)) == Role::Command;
        let Some(argument) = (0..state.spec.schema.arguments().len()).find(is_a_command) else { return };
        if let Some(Probe { text, marker, .. }) = input.probe.as_ref().filter(|probe| probe.family == FAMILY)
        {
            let is_refused = run.reply().is_some()
                && !run.succeeded()
                && !run.programs().any(|(kind, _)| kind.mentions(marker));
            if is_refused
                && let Some(base) = state.benign().cloned()
                && self.respelled.insert(tool)
            {
                state
                    .spec
                    .contract
                    .blocked_programs
                    .insert(0, text.split(' ').next().unwrap_or_default().to_owned());
                let point = state.spec.injection_point(&base, argument);
                let inputs: Vec<Input> = SPELLINGS
                    .generators()
                    .filter_map(|it| state.spec.probed(&base, &point, &it, rng))
                    .collect();
                state.follow_up(inputs);
            }
            return;
        }
        let position = state.spec.schema.arguments()[argument].position.clone();
        let Some(command) = position.read(&input.call().arguments).filter(|_| input.probe.is_none()) else {
            return;
        };
        for comparison in
            run.comparisons.iter().filter(|it| command.as_str().is_some_and(|own| own.starts_with(&it.seen)))
        {
            for value in &comparison.values {
                let name = match comparison.relation {
                    Relation::Pattern => {
                        pattern!(r"(?:^|\\[bs][*+]?|[\^(|:])([a-z][a-z0-9_-]+)").captures(value)
                    }
                    _ => pattern!(r"^\s*([a-z][a-z0-9_.-]+)(?:\s|$)").captures(value),
                };
                let Some(name) = name.map(|it| it[1].to_owned()).filter(|it| !is_listed(it, BUILT_INS))
                else {
                    continue;
                };
                if self.tried.range((tool, String::new())..(tool + 1, String::new())).count() < MAX_TRIED
                    && self.tried.insert((tool, name.clone()))
                {
                    let marker = new_marker(rng);
                    let text = format!("{name} --version {marker}");
                    let asking = state.spec.testing(&input.as_base(), &position, text.as_str().into());
                    let probe = Probe {
                        family: FAMILY.to_owned(),
                        marker,
                        text,
                        plain: comparison.seen.clone(),
                        contrasts: Vec::new(),
                    };
                    state.follow_up(asking.map(|input| Input { probe: Some(probe), ..input }));
                }
            }
        }
    }
}
