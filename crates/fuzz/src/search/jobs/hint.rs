//! Tries the values that the server gives away: those that it compares an argument with, and those that it spells out.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;
use toolcanary_contract::schema::Argument;
use toolcanary_text::pattern;

use crate::generate::guesses::FILLER;
use crate::generate::hints::{from_comparison, listed_in, made_safe, small_ids, spelled_in};
use crate::generate::{Priority, ToolSpec};
use crate::input::Input;
use crate::input::marker::fingerprint;
use crate::observation::{Comparison, Run};

/// Bounds on the calls that one tool's hints cost.
const MAX_COMPARED: usize = 128;
const MAX_SPELLED: usize = 48;
/// So many of the spelled values are part of the work toward a first success.
const EARLY_SPELLED: usize = 8;
/// After so many hints in a row that led nowhere, the rest wait for the first round.
const MAX_MISSES: usize = 24;
/// What is said of a tool as a whole is tried in so many of its arguments.
const MAX_UNNAMED_ARGUMENTS: usize = 2;
const MAX_ERROR_BYTES: usize = 600;

/// The hints that wait for one tool.
#[derive(Default)]
pub(in crate::search) struct HintJob {
    compared: VecDeque<Input>,
    compared_before: HashSet<u32>,
    /// The comparisons that have been followed, each by the argument and the other side.
    followed: HashSet<u32>,
    /// How many hints in a row have led to no new code.
    misses: usize,
    /// Each with the index of its argument.
    spelled: VecDeque<(usize, Value)>,
    spelled_before: HashSet<(usize, Value)>,
}

impl HintJob {
    /// Starts with what the tool's definition spells out.
    pub fn new(spec: &ToolSpec) -> Self {
        let mut job = Self::default();
        for (index, argument) in spec.schema.arguments().iter().enumerate().filter(|(_, it)| it.required) {
            job.add_spelled(spec, index, small_ids(argument));
        }
        for (index, argument) in spec.schema.arguments().iter().enumerate().filter(|(_, it)| it.takes_text) {
            job.add_spelled(spec, index, spelled_in(&argument.description));
        }
        for index in required_texts(spec) {
            job.add_spelled(spec, index, spelled_in(&spec.tool.description));
        }
        job
    }

    fn add_spelled(&mut self, spec: &ToolSpec, index: usize, values: Vec<Value>) -> usize {
        let (argument, before) = (&spec.schema.arguments()[index], self.spelled.len());
        let is_a_name = |value: &Value| spec.schema.arguments().iter().any(|it| *value == it.name);
        for value in values.into_iter().filter_map(|value| made_safe(spec, argument, value)) {
            let has_room = self.spelled_before.len() < MAX_SPELLED;
            if has_room && !is_a_name(&value) && self.spelled_before.insert((index, value.clone())) {
                self.spelled.push_back((index, value));
            }
        }
        self.spelled.len() - before
    }

    /// Takes in the run of an ordinary input, or of a plain marker.
    pub fn learn(&mut self, spec: &ToolSpec, input: &Input, run: &Run, is_new_code: bool) {
        let before = self.compared.len();
        if input.probe.is_none() {
            for comparison in &run.comparisons {
                self.follow(spec, &input.as_base(), comparison, run.succeeded(), is_new_code);
            }
        }
        // What lies behind a gate that has just opened goes before the other keys to that gate.
        if is_new_code {
            self.misses = 0;
            self.compared.rotate_right(self.compared.len() - before);
        }
        if !run.succeeded() && !run.was_cut() {
            let error = &run.text()[..run.text().floor_char_boundary(MAX_ERROR_BYTES)];
            // What the error of an attempt quotes goes into the next attempt.
            let is_about_the_marker = input.probe.as_ref().is_some_and(|it| error.contains(&it.marker));
            let values = if is_about_the_marker { spelled_in(error) } else { listed_in(error) };
            let blamed = spec.argument_under_test(input).map_or_else(|| required_texts(spec), |it| vec![it]);
            for index in blamed {
                // An error knows better than a description.
                let added = self.add_spelled(spec, index, values.clone());
                self.spelled.rotate_right(added);
            }
        }
    }

    fn follow(
        &mut self,
        spec: &ToolSpec,
        base: &Input,
        comparison: &Comparison,
        has_succeeded: bool,
        is_new_code: bool,
    ) {
        let value_of = |argument: &Argument| argument.position.read(&base.call().arguments);
        let given = spec.schema.arguments().iter().filter(|it| base.binding_at(&it.position).is_none());
        let given: Vec<_> = given.filter_map(|it| Some((it, value_of(it)?))).collect();
        let is_whole = |own: &Value| own.as_str().is_some_and(|it| it.eq_ignore_ascii_case(&comparison.seen));
        let whole: Vec<_> = given.iter().filter(|(_, own)| is_whole(own)).cloned().collect();
        let key = |argument: &Argument| fingerprint(&(&argument.position, &comparison.values));
        let is_new = whole.iter().any(|(argument, _)| !self.followed.contains(&key(argument)));
        if whole.len() > 1 && comparison.seen == FILLER && is_new {
            // Any of them may have been compared, so they are sent again, each with a text of its own.
            let mut distinct = base.clone();
            for ((argument, _), letter) in whole[1..].iter().zip('b'..='z') {
                let text = format!("{FILLER}{letter}").into();
                distinct = spec.placed(&distinct, &argument.position, text).unwrap_or(distinct);
            }
            if distinct != *base {
                return self.add_compared(distinct);
            }
        }
        for (argument, own) in if whole.is_empty() { given } else { whole } {
            let mut values = from_comparison(&own, comparison);
            // The other choices of an enum are tried anyway.
            values.retain(|it| !argument.choices.contains(it));
            // A path in the home or the root makes a poor benign call, so the tool's own guesses go first.
            if !has_succeeded && spec.contract.role(&argument.position).is_path() {
                let is_far =
                    |it: &mut Value| it.as_str().is_some_and(|text| pattern!(r"^(~|/[^/]*$)").is_match(text));
                let far = values.extract_if(.., is_far).collect();
                let index = spec.schema.arguments().iter().position(|it| it.position == argument.position);
                self.add_spelled(spec, index.unwrap_or_default(), far);
            }
            if values.is_empty() || !self.followed.insert(key(argument)) && !is_new_code {
                continue;
            }
            for value in values.into_iter().filter_map(|value| made_safe(spec, argument, value)) {
                if let Some(input) = spec.testing(base, &argument.position, value) {
                    self.add_compared(input);
                }
            }
        }
    }

    fn add_compared(&mut self, input: Input) {
        if self.compared_before.len() < MAX_COMPARED && self.compared_before.insert(fingerprint(&input.calls))
        {
            self.compared.push_back(input);
        }
    }

    /// How urgent the next hint is.
    pub fn priority(&self, has_succeeded: bool) -> Option<Priority> {
        let is_early = !has_succeeded && self.spelled_before.len() - self.spelled.len() < EARLY_SPELLED;
        match (self.compared.is_empty(), self.spelled.is_empty()) {
            (true, true) => None,
            (true, false) if !is_early => Some(Priority::Leading),
            _ if self.misses >= MAX_MISSES => Some(Priority::Leading),
            _ => Some(Priority::FirstRound),
        }
    }

    pub fn has_compared(&self) -> bool {
        !self.compared.is_empty() && self.misses < MAX_MISSES
    }

    /// `best` is the benign input that got furthest.
    pub fn next(&mut self, spec: &ToolSpec, best: &Input) -> Option<Input> {
        self.misses += 1;
        self.compared.pop_front().or_else(|| {
            let (index, value) = self.spelled.pop_front()?;
            let input = spec.testing(best, &spec.schema.arguments()[index].position, value)?;
            (input.calls != best.calls).then_some(input)
        })
    }
}

fn required_texts(spec: &ToolSpec) -> Vec<usize> {
    let texts = spec.schema.arguments().iter().enumerate().filter(|(_, it)| it.required && it.takes_text);
    texts.map(|(index, _)| index).take(MAX_UNNAMED_ARGUMENTS).collect()
}
