//! Takes out of a run's effects the notes that only guide the search.

use toolcanary_sandbox::{Effect, EffectKind, NoteKind};

use crate::observation::{Comparison, Miss, Run};
use crate::redact::Redactor;

fn is_guidance(effect: &Effect) -> bool {
    let kinds = [NoteKind::Comparison, NoteKind::Miss, NoteKind::Caught];
    matches!(&effect.kind, EffectKind::Note(note) if kinds.contains(&note.kind))
}

/// They are no effects of the server's. A secret that one of them holds must not become a part of an input.
pub(super) fn set_apart(run: &mut Run, redactor: &Redactor) {
    for start in run.starts.iter_mut().filter(|start| **start > 0) {
        *start -= run.effects[..*start].iter().filter(|it| is_guidance(it)).count();
    }
    run.earlier_effects.retain(|effect| !is_guidance(effect));
    let is_public = |text: &String| redactor.shown(text) == *text;
    for effect in run.effects.extract_if(.., |effect| is_guidance(effect)) {
        let EffectKind::Note(note) = effect.kind else { continue };
        match note.kind {
            NoteKind::Miss => run.misses.extend(Miss::parse(&note.text).filter(|miss| is_public(&miss.name))),
            NoteKind::Caught => run.caught.push(redactor.shown(&note.text)),
            _ => {
                if let Some(mut comparison) = Comparison::parse(&note.text) {
                    comparison.values.retain(is_public);
                    run.comparisons.push(comparison);
                }
            }
        }
    }
}
