//! Puts the probes of several arguments into one call. Their markers tell them apart.

use toolcanary_contract::schema::Segment;

use super::work::Part;
use crate::checks::family_of;
use crate::generate::ToolSpec;
use crate::input::{Input, Probe};

/// Whether all that the probe changes in `base` is one text, and one reply is all that it needs.
pub(super) fn is_packable(spec: &ToolSpec, base: &Input, probed: &Input) -> bool {
    let (Some(probe), Some(position)) = (&probed.probe, &probed.position) else { return false };
    probe.contrasts.is_empty()
        && position.0.last() != Some(&Segment::Key)
        && family_of(probed).is_some_and(|family| !family.swells)
        && spec.placed(base, position, probe.text.as_str().into()).is_some_and(|it| it.calls == probed.calls)
}

/// One input with as many of the parts as go together, those parts, and the others.
pub(super) fn pack(spec: &ToolSpec, base: &Input, parts: Vec<Part>) -> (Input, Vec<Part>, Vec<Part>) {
    let (mut packed, mut taken, mut left) = (base.clone(), Vec::<Part>::new(), Vec::new());
    for part in parts {
        let keeps_the_others = |input: &Input| {
            let value_in = |it: &Part| it.input.position.as_ref()?.read(&input.call().arguments);
            taken.iter().all(|it| value_in(it) == it.input.value())
        };
        let place = part.input.position.as_ref().zip(part.input.value());
        match place
            .and_then(|(position, value)| spec.placed(&packed, position, value))
            .filter(keeps_the_others)
        {
            Some(input) => {
                packed = input;
                packed.add_decoys(part.input.decoys.iter().cloned());
                taken.push(part);
            }
            None => left.push(part),
        }
    }
    // It has no payload of its own, and yet must not pass for a benign call.
    let first = taken.first().and_then(|part| part.input.probe.clone());
    packed.probe = first.map(|Probe { family, marker, .. }| Probe { family, marker, ..Probe::default() });
    (packed, taken, left)
}
