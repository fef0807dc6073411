//! One tool as inputs are made for it, and the making of those that differ from a base in one place.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position, Schema, Segment};
use toolcanary_contract::{Expression, Role, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_sandbox::MARKER_PREFIX;
use toolcanary_text::{name_words, pattern};

use super::documents::{self, Format};
use super::env::TargetEnv;
use super::family::PayloadGenerator;
use super::guesses::{FILLER, Guesses};
use super::headers;
use super::outside::{self, AnswerFormat};
use super::payload::{Landing, Site};
use super::values;
use crate::input::marker::new_marker;
use crate::input::{Binding, Input, Probe, Rng, Source, header_position};
use crate::observation::sink::Sink;

/// A bound on what a long contract can add to a tool's first round.
const MAX_LISTED_VALUES: usize = 256;

/// All that inputs for one tool are made from.
pub(crate) struct ToolSpec {
    pub tool: Tool,
    pub schema: Schema,
    pub contract: ToolContract,
    pub guesses: Guesses,
    pub env: Arc<TargetEnv>,
    /// A result that its output schema allows.
    pub output: Option<Value>,
    /// For each argument, the kinds of file that it is said to take.
    formats: Vec<Vec<Format>>,
}

/// The way by which a payload reaches the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    /// The argument with this index.
    Argument(usize),
    /// That argument, and the one of an earlier call that it must match.
    Shared(usize),
    /// What outside hosts answer.
    Answer(AnswerFormat),
    /// The header with this index among those that the server reads. Some count only beside the others.
    Header { index: usize, is_alone: bool },
}

/// One place where payloads go, with what is known of it.
pub(crate) struct InjectionPoint {
    pub channel: Channel,
    /// The text that a benign call has there.
    pub benign: String,
    /// What the server wants before and after any text there, such as an allowed prefix.
    pub frame: (String, String),
    /// Where a plain marker there was seen.
    pub landing: Option<Landing>,
    pub sinks: Vec<Sink>,
}

impl Channel {
    pub fn argument(self) -> Option<usize> {
        match self {
            Self::Argument(index) | Self::Shared(index) => Some(index),
            Self::Answer(_) | Self::Header { .. } => None,
        }
    }
}

impl InjectionPoint {
    pub fn new(channel: Channel, benign: String) -> Self {
        Self { channel, benign, frame: Default::default(), landing: None, sinks: Vec::new() }
    }

    /// The place for payloads in an outside host's answer.
    pub fn in_answer(format: AnswerFormat) -> Self {
        Self::new(Channel::Answer(format), FILLER.to_owned())
    }

    /// The same place with payloads put inside its benign text, for a server that refuses them on their own.
    /// They replace the part that was made up, and follow a text that has none.
    pub fn framed(&self) -> Option<Self> {
        let (before, after) = self.benign.rsplit_once(FILLER).unwrap_or((&self.benign, ""));
        let benign = if before == self.benign { "" } else { FILLER };
        let frame = (before.to_owned(), after.to_owned());
        (frame != self.frame && !self.is_framed())
            .then(|| Self { frame, ..Self::new(self.channel, benign.to_owned()) })
    }

    pub fn is_framed(&self) -> bool {
        self.frame != Default::default()
    }

    fn in_frame(&self, text: &str) -> String {
        format!("{}{text}{}", self.frame.0, self.frame.1)
    }
}

impl ToolSpec {
    /// A count that is costly if the server acts on it, and cheap to send.
    pub const LARGE_COUNT: i64 = 5_000_000;

    pub fn new(tool: Tool, schema: Schema, contract: ToolContract, env: Arc<TargetEnv>) -> Self {
        let guesses = Guesses::new(&tool, &schema, &contract, &env);
        let formats = schema.arguments().iter().map(|argument| Format::wanted_by(argument, &tool)).collect();
        let output_schema = tool.output_schema.as_ref().and_then(|it| Schema::compile(it).ok());
        let output = output_schema.map(|schema| values::minimal(&schema, &|_| Vec::new()));
        Self { tool, schema, contract, guesses, env, output, formats }
    }

    pub fn name(&self) -> &str {
        &self.tool.name
    }

    /// Whether it is of our own making, and not one that the server lists.
    pub fn is_derived(&self) -> bool {
        self.env.surface.derived.contains_key(self.name())
    }

    /// The values to prefer for each argument, in the form that [`values`] takes.
    pub fn hint(&self) -> impl Fn(&Argument) -> Vec<Value> {
        |argument| self.guesses.at(&argument.position)
    }

    /// The index of the argument that an input tests.
    pub fn argument_under_test(&self, input: &Input) -> Option<usize> {
        self.schema.arguments().iter().position(|it| Some(&it.position) == input.position.as_ref())
    }

    /// The role of the argument that a channel leads to.
    pub fn role(&self, channel: Channel) -> Role {
        match channel {
            Channel::Header { index, .. } => headers::role_of(&self.env.surface.headers[index]),
            _ => self.position(channel).map_or(Role::Text, |position| self.contract.role(position)),
        }
    }

    fn position(&self, channel: Channel) -> Option<&Position> {
        Some(&self.schema.arguments()[channel.argument()?].position)
    }

    pub fn takes_document(&self, argument: usize) -> bool {
        match self.role(Channel::Argument(argument)) {
            Role::Base64 | Role::DataUrl | Role::Document => true,
            Role::File | Role::Url => !self.formats[argument].is_empty(),
            _ => false,
        }
    }

    /// A header as a place for payloads.
    pub fn header_point(&self, index: usize, is_alone: bool) -> InjectionPoint {
        let name = &self.env.surface.headers[index];
        let point = InjectionPoint::new(Channel::Header { index, is_alone }, headers::benign_value(name));
        InjectionPoint { frame: (headers::scheme_of(name).to_owned(), String::new()), ..point }
    }

    /// An argument of `base` as a place for payloads.
    pub fn injection_point(&self, base: &Input, argument: usize) -> InjectionPoint {
        let position = &self.schema.arguments()[argument].position;
        let values = position.read(&base.call().arguments).into_iter().chain(self.guesses.at(position));
        let mut texts = values.filter_map(|value| value.as_str().map(str::to_owned));
        let benign = texts.find(|text| !text.contains(MARKER_PREFIX)).unwrap_or_default();
        InjectionPoint::new(Channel::Argument(argument), benign)
    }

    /// `base` with `value` at `position`, unless the schema does not allow that.
    pub fn placed(&self, base: &Input, position: &Position, value: Value) -> Option<Input> {
        let arguments = values::place(&self.schema, &base.call().arguments, position, value, &self.hint())?;
        let mut input = base.with_arguments(arguments);
        input.unbind(position);
        Some(input)
    }

    /// Like [`Self::placed`], with that argument as the one under test.
    pub fn testing(&self, base: &Input, position: &Position, value: Value) -> Option<Input> {
        Some(Input { position: Some(position.clone()), ..self.placed(base, position, value)? })
    }

    /// `base` with other arguments, and the first that differs as the one under test.
    pub fn changed(&self, base: &Input, arguments: Value) -> Input {
        let differs =
            |position: &Position| position.read(&arguments) != position.read(&base.call().arguments);
        let mut input = base.clone();
        input.position =
            self.schema.arguments().iter().map(|it| &it.position).find(|it| differs(it)).cloned();
        input.bindings.retain(|binding| binding.call != base.focus || !differs(&binding.position));
        input.calls[base.focus].arguments = arguments;
        input
    }

    /// `base` with a payload at `point`, unless the payload does not suit it or the schema does not allow that.
    pub fn probed(
        &self,
        base: &Input,
        point: &InjectionPoint,
        generator: &PayloadGenerator,
        rng: &mut Rng,
    ) -> Option<Input> {
        let marker = new_marker(rng);
        let position = self.position(point.channel);
        let site = Site {
            benign: &point.benign,
            role: self.role(point.channel),
            contract: &self.contract,
            formats: point.channel.argument().map_or(&[], |index| &self.formats[index]),
            is_answer: matches!(point.channel, Channel::Answer(_)),
            argument: point.channel.argument().map(|index| &self.schema.arguments()[index]),
            marker: &marker,
            workspace: self.env.workspace.as_deref(),
            working_folder: &self.env.working_folder,
            landing: point.landing.as_ref(),
            sinks: &point.sinks,
        };
        let mut payload = generator.build(&site)?;
        // The bare marker as a contrast asks whether the frame is needed.
        for text in payload.contrasts.iter_mut().filter(|it| **it != marker).chain([&mut payload.text]) {
            *text = point.in_frame(text);
        }
        // A marker that lands outside even as a plain name was not steered there.
        let plain = if generator.family.names_outside_path { &site.plain_text() } else { &point.benign };
        let plain = point.in_frame(plain);
        let placed = || self.placed(base, position?, payload.text.as_str().into());
        let mut input = match point.channel {
            Channel::Answer(format) => outside::carrying(base, format, &payload.text),
            Channel::Argument(_) => placed()?,
            Channel::Header { index, is_alone } => {
                headers::carrying(base, &self.env, index, is_alone, &payload.text)?
            }
            Channel::Shared(_) => reverse_binding(placed()?, base.binding_at(position?)?)?,
        };
        if let Some(entry) = payload.entry {
            input = self.with_entry(&input, position?, entry, &marker)?;
        }
        if let Some(subject) = &payload.subject {
            input = self.with_subject(input, position?, subject);
        }
        input.add_decoys(payload.decoys);
        input.position = match point.channel {
            Channel::Header { index, .. } => Some(header_position(&self.env.surface.headers[index])),
            _ => position.cloned(),
        };
        let family = generator.family.name.to_owned();
        input.probe = Some(Probe { family, marker, text: payload.text, plain, contrasts: payload.contrasts });
        Some(input)
    }

    /// Gives the pattern at `position` a text to work on: in a file of that name, and in the other arguments.
    fn with_subject(&self, mut input: Input, position: &Position, subject: &str) -> Input {
        let extension = self.env.files.first().and_then(|file| file.extension()?.to_str()).unwrap_or("txt");
        let file = self.env.working_folder.join(format!("{subject}.{extension}"));
        input.add_decoys([documents::as_decoy(&file, format!("{subject}\n").as_bytes())]);
        for other in self.schema.arguments().iter().filter(|it| it.position != *position) {
            let own = other.position.read(&input.call().arguments);
            let value: Value = match (self.contract.role(&other.position), own) {
                _ if other.choices.contains(&true.into()) && other.name.to_lowercase().contains("regex") => {
                    true.into()
                }
                (Role::Text, Some(Value::String(_))) if other.takes_text => subject.into(),
                (Role::File, Some(Value::String(own))) if own.starts_with('/') => {
                    file.display().to_string().into()
                }
                (Role::File, Some(_)) => format!("{subject}.{extension}").into(),
                _ => continue,
            };
            input = self.placed(&input, &other.position, value).unwrap_or(input);
        }
        input
    }

    /// Puts `entry` under the key at `position`. Where that is an argument of its own, others name what is under it.
    fn with_entry(&self, input: &Input, position: &Position, entry: Value, marker: &str) -> Option<Input> {
        if let Some((Segment::Key, map)) = position.0.split_last() {
            return self.placed(input, &Position(map.to_vec()).join(Segment::AnyValue), entry);
        }
        let is_other = |it: &&Argument| {
            it.takes_text && it.position != *position && it.position.read(&input.call().arguments).is_some()
        };
        let others: Vec<&Argument> = self.schema.arguments().iter().filter(is_other).collect();
        if others.is_empty() || entry.get(marker).is_none() {
            return None;
        }
        let mut input = input.clone();
        for other in others {
            input = self.placed(&input, &other.position, marker.into()).unwrap_or(input);
        }
        Some(input)
    }

    /// The values that its contract and these further assertions name, each with its position.
    pub fn listed_values(&self, assumed: &[&Expression]) -> Vec<(Position, Value)> {
        let mut listed = Vec::new();
        for argument in self.schema.arguments() {
            let pointer = argument.position.to_string();
            let rules = self.contract.forbidden.iter().filter(|rule| rule.argument == pointer);
            let assertions = (self.contract.assertions.iter().chain(assumed.iter().copied()))
                .filter(|it| it.to_string().contains(&argument.name) || !it.to_string().contains("args"));
            let conditions = rules.clone().filter_map(|rule| rule.when.as_ref()).chain(assertions);
            let mut values: Vec<Value> = rules.flat_map(|rule| rule.values.clone()).collect();
            values.extend(conditions.flat_map(Expression::boundary_values));
            let counts = pattern!(r"\b(count|size|time|repeat|length|width|line|row|n|copy|byte)\b");
            if argument.takes_number && counts.is_match(&name_words(&argument.name).join(" ")) {
                values.push(Self::LARGE_COUNT.into());
            }
            listed.extend(values.into_iter().map(|value| (argument.position.clone(), value)));
        }
        listed.truncate(MAX_LISTED_VALUES);
        listed
    }
}

/// Turns a binding round, so that the earlier call takes its value from the call under test.
fn reverse_binding(mut input: Input, binding: &Binding) -> Option<Input> {
    let Source::Argument { call, position } = binding.source.clone() else { return None };
    input.bindings.retain(|own| own.call != call || own.position != position);
    let source = Source::Argument { call: binding.call, position: binding.position.clone() };
    input.bindings.push(Binding { call, position, source });
    Some(input)
}
