//! Notices a request that goes on to another host, which an earlier answer may have chosen, and lets the answers try.

use std::collections::BTreeSet;

use super::Lesson;
use crate::checks::DETOURS;
use crate::generate::outside::AnswerFormat;
use crate::generate::{InjectionPoint, backend};
use crate::input::{Input, Rng};
use crate::search::tool::ToolState;

const MAX_HOSTS_OF_A_TOOL: usize = 4;

#[derive(Default)]
pub(super) struct HostJob {
    seen: BTreeSet<(usize, String)>,
}

impl HostJob {
    pub fn learn(&mut self, state: &mut ToolState, Lesson { tool, input, run }: Lesson, rng: &mut Rng) {
        let mut hosts = run.outside_requests().map(|request| &request.host);
        let Some(first) = hosts.next().filter(|_| input.probe.is_none() && input.procedure.is_none()) else {
            return;
        };
        let has_room = self.seen.iter().filter(|(own, _)| *own == tool).count() < MAX_HOSTS_OF_A_TOOL;
        if !has_room || !hosts.any(|host| host != first && self.seen.insert((tool, host.clone()))) {
            return;
        }
        let point = InjectionPoint::in_answer(AnswerFormat::Json);
        let mut inputs: Vec<Input> = Vec::new();
        // The server may have kept the answers that it has just had.
        for base in [input.as_base()].into_iter().chain(backend::with_fresh_names(&state.spec, input)) {
            inputs.extend(DETOURS.generators().filter_map(|it| state.spec.probed(&base, &point, &it, rng)));
        }
        state.follow_up(inputs);
    }
}
