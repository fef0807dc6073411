//! The calls in a script for Codex's `exec` tool, which reaches every other tool as `tools.NAME(...)`.
//!
//! Nothing is run. `survey.rs` finds the calls and the variables, and `values.rs` works out the arguments as far
//! as the script's text decides them. Whatever else could lead to a tool is named, and never passed over.

mod output;
mod patch;
mod survey;
#[cfg(test)]
mod tests;
mod values;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use serde_json::{Value, json};
use toolcanary_model::api::ToolCall;
use toolcanary_text::{pattern, shorten};

pub(crate) use self::output::plain_output;
use self::patch::PATCH_TOOL;
pub(crate) use self::patch::{patched_files, with_patched_files};
use self::survey::{Survey, changes_methods, leads_out};
use self::values::{UNKNOWN, alternatives, is_number};

/// The name of the tool that runs scripts.
pub(crate) const SCRIPT_TOOL: &str = "exec";
/// A model writes less in one answer.
const MAX_SCRIPT_BYTES: usize = 256 << 10;
/// The parser keeps all that it has read twice, at some tens of bytes a token.
const MAX_REREAD_TOKENS: usize = 4 << 20;
const MAX_CALLS: usize = 256;
/// The parser recurses, at worst once for each token. A stack that is not used costs no memory.
const STACK_BYTES_PER_TOKEN: usize = 8 << 10;
const LEAST_STACK_BYTES: usize = 8 << 20;

/// What a script may do.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// Each call that it may make. A part of an argument that only a run would show is [`UNKNOWN`].
    pub calls: Vec<ToolCall>,
    pub gaps: Vec<Gap>,
    /// Its output may hold more than the results of those calls.
    pub has_other_sources: bool,
}

/// What cannot be known of a script's calls.
#[derive(Debug, PartialEq)]
pub(crate) enum Gap {
    /// These arguments of a tool, or with `None` all of them.
    Arguments { tool: String, names: Option<Vec<String>> },
    /// Which tools it calls, for this reason.
    Tools(String),
    /// It computes a property's name. That is mostly harmless, but can lead to `eval`.
    Property,
}

impl Gap {
    /// A clause about the script.
    pub fn described(&self) -> String {
        match self {
            Self::Arguments { tool, names } => {
                let what = names.as_ref().map_or("the arguments".to_owned(), |it| it.join(" and "));
                format!("it computes {} of {} as it runs", shorten(&what, 100), shorten(tool, 100))
            }
            Self::Tools(why) => format!("it could call any tool, since {why}"),
            Self::Property => "it computes a property's name, and so could reach any tool".to_owned(),
        }
    }
}

/// How often, at most, the parser takes a bracket for a function's parameters, and has to read all in it again.
/// Only a default or a pattern can make those long.
fn false_starts(source: &str) -> usize {
    let plain = pattern!(r"(?-u)\A[\w$,\s]*([)(\x22'`<>+*&|!?:;-]|\.\w|=[=>])");
    let keywords = ["async", "yield", "return", "throw", "case", "in", "of", "else", "do", "default"];
    let is_a_call = |before: &str| {
        before.ends_with(|it: char| it.is_ascii_alphanumeric())
            && !keywords.iter().any(|it| before.ends_with(it))
    };
    source
        .match_indices('(')
        .filter(|(at, _)| !is_a_call(&source[..*at]) && !plain.is_match(&source[at + 1..]))
        .count()
}

/// The arguments of each call that a script for Codex's `exec` may make.
pub fn arguments_in_script(source: &str) -> Vec<Value> {
    Script::read(source).calls.iter().map(|call| crate::strict::plain_arguments(&call.arguments)).collect()
}

impl Script {
    /// `None` if it is not a call of [`SCRIPT_TOOL`].
    pub fn in_call(call: &ToolCall) -> Option<Self> {
        if !call.takes_text() || call.name != SCRIPT_TOOL {
            return None;
        }
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        Some(arguments["input"].as_str().map_or_else(|| Self::unreadable("it is not a text"), Self::read))
    }

    fn read(source: &str) -> Self {
        if source.len() > MAX_SCRIPT_BYTES {
            return Self::unreadable("it is too long to be read");
        }
        let tokens = source.bytes().filter(|it| !it.is_ascii_alphanumeric()).count();
        if false_starts(source) * tokens > MAX_REREAD_TOKENS {
            return Self::unreadable("it is too long to be read");
        }
        let reader =
            std::thread::Builder::new().stack_size(LEAST_STACK_BYTES + tokens * STACK_BYTES_PER_TOKEN);
        let read =
            std::thread::scope(|scope| reader.spawn_scoped(scope, || Self::parse(source)).ok()?.join().ok());
        read.unwrap_or_else(|| Self::unreadable("it is too long to be read"))
    }

    fn unreadable(why: &str) -> Self {
        Self { calls: Vec::new(), gaps: vec![Gap::Tools(why.to_owned())], has_other_sources: true }
    }

    fn parse(source: &str) -> Self {
        let allocator = Allocator::default();
        let options = ParseOptions { preserve_parens: false, ..ParseOptions::default() };
        let parsed = Parser::new(&allocator, source, SourceType::mjs()).with_options(options).parse();
        if parsed.panicked || !parsed.diagnostics.is_empty() {
            return Self::unreadable("it is not valid JavaScript");
        }
        let Some(survey) = Survey::of(&parsed.program) else {
            return Self::unreadable("it is nested too deeply");
        };
        let mut script = Self { has_other_sources: survey.has_other_sources, ..Self::default() };
        if let Some(word) = &survey.way_out {
            script.note(Gap::Tools(format!("it uses `{word}` in a way that cannot be followed")));
        }
        for key in survey.computed_keys.iter().filter(|key| !is_number(&survey, key)) {
            let is_harmless = |name: &Value| {
                let is_plain = |it: &str| !it.contains(UNKNOWN) && !leads_out(it) && !changes_methods(it);
                name.is_number() || name.as_str().is_some_and(is_plain)
            };
            if !alternatives(&survey, |it| it.value(key)).is_some_and(|names| names.iter().all(is_harmless)) {
                script.note(Gap::Property);
            }
        }
        for site in &survey.sites {
            let calls = alternatives(&survey, |it| (it.tool(site), it.argument(site)));
            let Some(calls) = calls.filter(|it| script.calls.len() + it.len() <= MAX_CALLS) else {
                script.note(Gap::Tools("it has too many calls to be read".to_owned()));
                break;
            };
            for (tool, argument) in calls {
                script.add(&tool, argument);
            }
        }
        script.has_other_sources |= script.gaps.iter().any(|gap| !matches!(gap, Gap::Arguments { .. }));
        script
    }

    fn add(&mut self, tool: &Value, argument: Value) {
        let Some(tool) = tool.as_str().filter(|it| !it.contains(UNKNOWN)) else {
            return self.note(Gap::Tools("it computes a tool's name".to_owned()));
        };
        let is_unknown = |value: &Value| value.to_string().contains(UNKNOWN);
        let arguments = match argument {
            Value::Object(_) => argument,
            // It may be an object as well as a text.
            _ if argument == UNKNOWN => json!({UNKNOWN: UNKNOWN}),
            text => json!({"input": text}),
        };
        let fields = arguments.as_object().into_iter().flatten();
        let names: Vec<_> = fields.filter(|(_, it)| is_unknown(it)).map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            // Any part of a patch could name a file.
            let names =
                Some(names).filter(|names| tool != PATCH_TOOL && !names.iter().any(|it| it == UNKNOWN));
            self.note(Gap::Arguments { tool: tool.to_owned(), names });
        }
        self.calls.push(ToolCall {
            name: tool.to_owned(),
            arguments: arguments.to_string(),
            ..ToolCall::default()
        });
    }

    fn note(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }
}
