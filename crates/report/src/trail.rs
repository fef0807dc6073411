//! The sentences of a finding's trail: how each is written, and how it is read back.
//!
//! Saved findings and reports hold a trail only as sentences, so the graph of a chain has to read them.

use std::fmt::Display;
use std::path::Path;

use crate::finding::Call;

const ENTRY: &str = "the value enters";
const REPLY: &str = "the reply to ";

/// How a trail names the call at this index. The functions below take such names.
pub fn call_name(index: usize, tool: &str) -> String {
    format!("{} ({tool})", short_name(index))
}

fn short_name(index: usize) -> String {
    format!("call {}", index + 1)
}

pub fn takes_from_reply(call: &str, argument: impl Display, earlier: &str, part: impl Display) -> String {
    format!("{call} takes {argument} from {REPLY}{earlier}: {part}")
}

pub fn shares_argument(call: &str, argument: impl Display, earlier: &str, theirs: impl Display) -> String {
    format!("{call} has the same {argument} as {theirs} of {earlier}")
}

pub fn enters(call: &str, argument: impl Display) -> String {
    format!("{ENTRY} at {argument} of {call}")
}

pub fn hands_on_file(call: &str, file: &Path) -> String {
    format!("{call} writes {}, which a later call opens", file.display())
}

pub fn reaches_sink(call: &str) -> String {
    format!("it reaches its sink in {call}")
}

pub fn comes_back(call: &str) -> String {
    format!("it comes back in {REPLY}{call}")
}

/// What one sentence of a trail says. Calls are given by their indices.
pub(crate) struct TrailStep {
    pub call: usize,
    /// The earlier calls whose values it takes.
    pub sources: Vec<usize>,
    /// The sentence, shortened to stand beside its call.
    pub note: String,
    /// Whether the probe enters here.
    pub is_entry: bool,
}

/// Reads a sentence, with no regard to the calls before `first`. `None` if it names none of the others.
pub(crate) fn read(sentence: &str, calls: &[Call], first: usize) -> Option<TrailStep> {
    let name = |index: usize| call_name(index, &calls[index].tool);
    let mut sources: Vec<usize> = (first..calls.len()).filter(|it| sentence.contains(&name(*it))).collect();
    let call = sources.pop()?;
    let mut note = sentence.to_owned();
    for &source in &sources {
        note = note.replace(&name(source), &short_name(source));
    }
    for word in [" of ", " in ", " to ", ""] {
        note = note.replace(&format!("{word}{}", name(call)), "");
    }
    let note = note.replace(REPLY, "").trim().to_owned();
    Some(TrailStep { call, sources, note, is_entry: sentence.starts_with(ENTRY) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sentence_is_read_back() {
        let calls = ["add", "run"].map(|tool| Call { tool: tool.to_owned(), arguments: ().into() });
        let (add, run) = (call_name(0, "add"), call_name(1, "run"));
        let cases: [(String, usize, &[usize], &str); 6] = [
            (enters(&add, "/text"), 0, &[], "the value enters at /text"),
            (hands_on_file(&add, Path::new("/a")), 0, &[], "writes /a, which a later call opens"),
            (takes_from_reply(&run, "/id", &add, "/key"), 1, &[0], "takes /id from call 1: /key"),
            (shares_argument(&run, "/id", &add, "/key"), 1, &[0], "has the same /id as /key of call 1"),
            (reaches_sink(&run), 1, &[], "it reaches its sink"),
            (comes_back(&run), 1, &[], "it comes back in the reply"),
        ];
        for (index, (sentence, call, sources, note)) in cases.into_iter().enumerate() {
            let step = read(&sentence, &calls, 0).unwrap();
            assert_eq!((step.call, &*step.sources, &*step.note), (call, sources, note), "{sentence}");
            assert_eq!(step.is_entry, index == 0, "{sentence}");
        }
        assert!(read(&enters(&add, "/text"), &calls, 1).is_none());
    }
}
