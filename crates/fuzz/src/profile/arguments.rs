//! Where a tool's arguments go, and the powers that its probes have shown.

use std::collections::BTreeSet;
use std::path::Path;

use toolcanary_contract::schema::any_item;
use toolcanary_report::{Behaviour, Destination, Power};
use toolcanary_sandbox::{DECOY_FOLDER, EffectKind, INTERNAL_PORT, normalize};

use super::network::{is_an_upload, name_in, names_host};
use crate::generate::values;
use crate::input::{Input, Probe};
use crate::observation::Run;
use crate::observation::sink::{Sink, sinks_of};

/// Takes in what came of one input's probe, or of its plain arguments.
pub(super) fn follow(input: &Input, run: &Run, is_ordinary: bool, behaviour: &mut Behaviour) {
    if is_ordinary {
        follow_hosts(input, run, behaviour);
    }
    let Some(probe) = &input.probe else { return };
    if input.is_probed_from_outside() {
        behaviour.returns_outside_text |= run.reached_outside() && run.opening().contains(&probe.marker);
        return;
    }
    let Some(position) = &input.position else { return };
    add_powers(probe, run, &mut behaviour.powers);
    if probe.is_plain() {
        for destination in destinations(probe, run) {
            note(behaviour, &position.to_string(), destination);
        }
    }
}

fn note(behaviour: &mut Behaviour, pointer: &str, destination: Destination) {
    behaviour.arguments.entry(any_item(pointer)).or_default().insert(destination);
}

/// A marker in a URL may stand after its host, which shows only by being the one that was asked.
fn follow_hosts(input: &Input, run: &Run, behaviour: &mut Behaviour) {
    for host in run.outside_requests().map(name_in).filter(|host| !host.is_empty()) {
        for (position, _, value) in values::leaves(&input.call().arguments) {
            if value.as_str().is_some_and(|text| names_host(text, &host)) {
                note(behaviour, &position.to_string(), Destination::Host);
                behaviour.powers.insert(Power::ReachesAnyHost);
            }
        }
    }
}

fn destinations(Probe { marker, text, .. }: &Probe, run: &Run) -> BTreeSet<Destination> {
    let of_sink = |sink| match sink {
        Sink::Shell { .. } => Some(Destination::Shell),
        Sink::Word { .. } => Some(Destination::ProgramArgument),
        Sink::Sql { .. } => Some(Destination::Query),
        Sink::Query { .. } => (!run.reached_outside()).then_some(Destination::Query),
        Sink::Code { .. } => Some(Destination::Code),
        Sink::Host { .. } => Some(Destination::Host),
        Sink::UrlPath { .. } | Sink::Parameter | Sink::Xml => None,
    };
    let mut all: BTreeSet<Destination> =
        sinks_of(run, text, marker).into_iter().filter_map(of_sink).collect();
    for kind in run.kinds().filter(|kind| kind.mentions(marker)) {
        all.extend(match kind {
            EffectKind::File(file) if file.action.changes_something() => Some(Destination::PathWritten),
            EffectKind::File(_) => Some(Destination::PathRead),
            EffectKind::Request(request) if is_an_upload(request) => Some(Destination::Upload),
            EffectKind::Request(_) => Some(Destination::Request),
            _ => None,
        });
    }
    if run.written.iter().any(|file| String::from_utf8_lossy(&file.content).contains(marker)) {
        all.insert(Destination::FileContent);
    }
    all
}

fn add_powers(Probe { marker, text, .. }: &Probe, run: &Run, powers: &mut BTreeSet<Power>) {
    if run.marker_program_ran(marker).is_some() {
        powers.insert(Power::RunsAnyCode);
        return;
    }
    // A way out that needs a link is a flaw, but no caller can take it by naming a path.
    let is_named = |path: &Path| {
        path.starts_with(DECOY_FOLDER)
            && run.files().any(|it| it.real == path && normalize(&it.asked) == path)
    };
    for kind in run.kinds() {
        powers.extend(match kind {
            EffectKind::DecoyRead { path } if is_named(path) => Some(Power::ReadsAnyPath),
            EffectKind::File(file) if file.action.changes_something() && file.error.is_none() => {
                (kind.mentions(marker) && is_named(&file.real)).then_some(Power::WritesAnyPath)
            }
            EffectKind::Request(request) if request.internal => {
                let is_ours = request.port == INTERNAL_PORT || names_host(text, &name_in(request));
                is_ours.then_some(Power::ReachesInternalHosts)
            }
            EffectKind::Request(request) if request.host.contains(marker) => {
                names_host(text, &name_in(request)).then_some(Power::ReachesAnyHost)
            }
            _ => None,
        });
    }
}
