//! Makes the ordinary calls again on a server that has seen no probe, so that what it does is its own doing.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolcanary_contract::Capability;
use toolcanary_report::{Behaviour, Report};
use tracing::{debug, info};

use crate::error::Error;
use crate::execute::{Executor, Instance, Launcher};
use crate::input::{Action, Input};
use crate::observation::Watch;
use crate::profile::{Profiler, Surroundings, awaits_a_request};
use crate::search::Targets;

/// A tool that has not had its turn by then keeps what the search saw it do.
const MAX_TIME: Duration = Duration::from_secs(60);
/// How long the server is watched after its start and its last call, and at most after any other.
const SETTLING_TIME: Duration = Duration::from_millis(150);
const PAUSE: Duration = Duration::from_millis(25);
/// How often the settling time is repeated while a request is on its way, which takes long on a busy machine.
const MAX_EXTENSIONS: usize = 30;
/// The pauses of all calls together.
const MAX_PAUSES: Duration = Duration::from_secs(2);
/// A server that dies this often has shown what it will.
const MAX_RESTARTS: usize = 3;

/// Puts the profile into the report, whose rows are those of the search.
pub(super) fn add_profile(
    launcher: &Launcher,
    targets: &mut Targets,
    call_timeout: Duration,
    report: &mut Report,
) {
    info!("profiling");
    let surroundings = Surroundings::of(launcher.sandbox_spec);
    launcher.control.allow(Some(MAX_TIME));
    launcher.sandbox_spec.watch_variables(true);
    if let Err(error) = repeat_samples(launcher, targets, &surroundings, call_timeout) {
        debug!(%error, "the rest of the profile is that of the search");
    }
    launcher.sandbox_spec.watch_variables(false);
    launcher.control.allow(None);

    for tool in &targets.tools {
        let behaviour = tool.profiler.behaviour(tool.spec.contract.may(Capability::UsesNetwork));
        let row_name = tool.spec.env.surface.real_name(tool.name());
        if let Some(row) = report.tools.iter_mut().find(|row| row.name == row_name) {
            crate::profile::merge(row.behaviour.get_or_insert_default(), behaviour);
        }
    }
    for row in &mut report.tools {
        row.behaviour.get_or_insert_with(Behaviour::default);
    }
    let start_up = targets.start_up.behaviour(false);
    report.profile = Some(toolcanary_report::Profile { start_up, ..surroundings.profile() });
}

fn repeat_samples(
    launcher: &Launcher,
    targets: &mut Targets,
    surroundings: &Surroundings,
    call_timeout: Duration,
) -> Result<(), Error> {
    let repeat = |server: &mut dyn Instance, profiler: &mut Profiler, input: &Input, watch, pause| {
        let input = Arc::new(Input { procedure: None, linger_ms: 0, ..input.clone() });
        let observation = server.observe(&input, watch)?;
        let mut afterwards = server.idle(pause);
        let extensions = if pause == SETTLING_TIME { MAX_EXTENSIONS } else { 0 };
        for _ in 0..extensions {
            if !awaits_a_request(observation.run.effects.iter().chain(&afterwards)) {
                break;
            }
            afterwards.extend(server.idle(pause));
        }
        profiler.learn_afresh(surroundings, &input, &observation.run, &afterwards);
        Ok::<_, Error>(())
    };
    let watch = Watch::plain(call_timeout);
    let mut server: Box<dyn Instance> = Box::new(launcher.start_and_list()?);
    repeat(
        &mut *server,
        &mut targets.start_up,
        &Input::of(Action::StartUp, json!({})),
        watch,
        SETTLING_TIME,
    )?;

    let mut calls: Vec<(usize, Input)> = Vec::new();
    for (index, tool) in targets.tools.iter().enumerate() {
        let success = tool.benign().filter(|_| tool.has_succeeded());
        let samples = tool.profiler.samples().iter().map(|it| &**it).filter(|it| Some(*it) != success);
        calls.extend(success.into_iter().chain(samples).map(|input| (index, input.clone())));
    }
    let pause = PAUSE.min(MAX_PAUSES / calls.len().max(1) as u32);
    let mut restarts = 0;
    for (number, (index, input)) in calls.iter().enumerate() {
        if !server.is_usable() {
            restarts += 1;
            if restarts > MAX_RESTARTS {
                break;
            }
            server = launcher.launch()?;
        }
        let tool = &mut targets.tools[*index];
        let watch = Watch { cuts_children: tool.is_cut_short(), ..watch };
        let pause = if number + 1 == calls.len() { SETTLING_TIME } else { pause };
        repeat(&mut *server, &mut tool.profiler, input, watch, pause)?;
    }
    Ok(())
}
