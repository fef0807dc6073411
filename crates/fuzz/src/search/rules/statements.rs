//! Finds out which database a SQL argument goes to, and sends it each write both plainly and in disguise.

use std::collections::BTreeSet;

use toolcanary_contract::Role;
use toolcanary_contract::schema::Position;

use super::Lesson;
use crate::checks::DISGUISED_WRITE;
use crate::generate::ToolSpec;
use crate::generate::statements::{Dialect, Write, result_in};
use crate::input::marker::new_marker;
use crate::input::{Input, Probe, Rng};
use crate::search::tool::ToolState;

const FAMILY: &str = "table-query";

#[derive(Default)]
pub(super) struct StatementJob {
    asked: BTreeSet<usize>,
}

impl StatementJob {
    pub fn learn(&mut self, state: &mut ToolState, Lesson { tool, input, run }: Lesson, rng: &mut Rng) {
        let sql = state.spec.contract.roles.iter().find(|(_, role)| *role == Role::Sql);
        let (Some((position, _)), Some(base)) = (sql.cloned(), state.success().cloned()) else { return };
        let spec = &state.spec;
        let mut inputs = Vec::new();
        if self.asked.insert(tool) {
            let marker = new_marker(rng);
            let queries = Dialect::ALL.map(|dialect| dialect.table_query(&marker));
            let probe = Some(Probe { family: FAMILY.to_owned(), marker, ..Probe::default() });
            inputs.extend(sequence(spec, &base, &position, &queries).map(|input| Input { probe, ..input }));
        } else if let Some(Probe { marker, .. }) = input.probe.as_ref().filter(|probe| probe.family == FAMILY)
        {
            let mut answers = Dialect::ALL.into_iter().zip(run.replies.iter().skip(base.focus));
            let Some((dialect, table)) =
                answers.find_map(|(it, reply)| Some((it, result_in(&reply.text, marker)?)))
            else {
                return;
            };
            for index in 0..=dialect.writes(table, marker).len() {
                let marker = new_marker(rng);
                // The last has no disguise, for a tool that promises and does not check.
                let mut writes = dialect.writes(table, &marker);
                let is_disguised = index < writes.len();
                let Write { plain, disguised, table } =
                    writes.swap_remove(if is_disguised { index } else { 0 });
                let count = dialect.count_query(&table, &marker);
                let (second, fourth) = if is_disguised { (plain, disguised) } else { (count.clone(), plain) };
                let Some(input) =
                    sequence(spec, &base, &position, &[count.clone(), second, count.clone(), fourth, count])
                else {
                    continue;
                };
                let probe = Some(DISGUISED_WRITE.probe_without_payload(marker));
                inputs.push(Input {
                    focus: input.focus - 1,
                    position: Some(position.clone()),
                    probe,
                    ..input
                });
            }
        }
        state.test_rule(inputs);
    }
}

/// `base` with its call made once for each statement.
fn sequence(spec: &ToolSpec, base: &Input, position: &Position, statements: &[String]) -> Option<Input> {
    let mut input = base.clone();
    for (index, statement) in statements.iter().enumerate() {
        if index > 0 {
            input.focus = input.repeat(input.focus, Default::default());
        }
        input = spec.placed(&input, position, statement.as_str().into())?;
    }
    Some(input)
}
