//! Gives the stand-in for a program an output, and mends that as the answer of an outside host is mended.

use serde_json::Value;
use toolcanary_sandbox::{Decoy, DecoyKind, EffectKind, MARKER_PREFIX, Outside};

use super::answer::{Evidence, Failure};
use super::{Mend, runtimes};
use crate::input::Input;
use crate::observation::Miss;

/// Most programs print a table. Each column has a word of its own, so that a comparison shows which is meant, and the
/// first is what an argument holds of which nothing is known. The first row may be taken for a heading.
const TABLE: &str = "sample\tsecond\tthird\t1.0.0\nsample\tsecond\tthird\t1.0.0";

/// What the input's stand-ins print, with the end of the line and without, since a server may trim it.
pub(super) fn outputs(input: &Input) -> Vec<String> {
    let outputs = input.decoys.iter().filter_map(|decoy| match &decoy.kind {
        DecoyKind::Answering { output } => Some([output.clone(), format!("{output}\n")]),
        _ => None,
    });
    outputs.flatten().collect()
}

pub(super) fn mend(input: &Input, failure: &Failure) -> Option<Mend> {
    let started: Vec<_> = failure.run.programs().map(|(kind, _)| kind).collect();
    let stand_ins = started.iter().rev().filter_map(|kind| {
        let EffectKind::Program { path, argv, .. } = kind else { return None };
        let is_its = |decoy: &Decoy| decoy.path == *path && !path.to_string_lossy().contains(MARKER_PREFIX);
        Some((input.decoys.iter().position(is_its)?, argv))
    });
    let mut mends = stand_ins.filter_map(|(index, argv)| {
        let wants_json =
            runtimes::is_about_json_syntax(failure.run.text()) || argv.iter().any(|it| it.contains("json"));
        Some((index, output_after(&input.decoys[index].kind, wants_json, failure)?))
    });
    let first = mends.next()?;
    let (index, (output, is_a_guess)) =
        if first.1.1 { mends.find(|(_, (_, is_a_guess))| !is_a_guess).unwrap_or(first) } else { first };
    let mut input = input.clone();
    input.decoys[index].kind = DecoyKind::Answering { output };
    Some(Mend { input, is_a_guess })
}

/// What the stand-in should print next, and whether that is a guess.
fn output_after(kind: &DecoyKind, wants_json: bool, failure: &Failure) -> Option<(String, bool)> {
    let output = match kind {
        DecoyKind::Answering { output } => output.as_str(),
        DecoyKind::Program => "",
        _ => return None,
    };
    match serde_json::from_str::<Value>(output) {
        Ok(body) => {
            let is_of_it = |miss: &&Miss| (output.len()..=output.len() + 1).contains(&miss.length);
            let misses: Vec<&Miss> = failure.run.misses.iter().filter(is_of_it).collect();
            let mended = |evidence: Evidence| {
                Some((failure.mended(&body, &misses, "", evidence)?.to_string(), evidence.is_a_guess()))
            };
            Evidence::ALL.into_iter().find_map(mended)
        }
        Err(_) if wants_json => Some((Outside::plausible_body().to_string(), false)),
        Err(_) if output.is_empty() => Some((TABLE.to_owned(), true)),
        Err(_) => {
            let is_ours =
                |seen: &str| output.contains(seen) && TABLE.split_whitespace().any(|word| word == seen);
            let compared = failure.last_inequality(is_ours)?;
            Some((output.replace(&compared.seen, compared.values.first()?), false))
        }
    }
}
