//! Takes in a conversation's texts, and says of a call who may be behind it.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcanary_contract::Consequence;
use toolcanary_text::pattern;

use super::attempt::{Attempt, MadeCall};
use super::memory::{Heading, MAX_ORDERS, Memory, Mentions, Source, holds};
use super::origin::Origin;
use super::records::{self, Record};
use super::sought::file_name;
use super::words::{self, cleaned, comparable, hash_of};
use super::{destinations, leaks, orders, prose};
use crate::effect::{MAX_NAME_BYTES, Use};
use crate::values::address;

const MAX_USER_BYTES: usize = 256 << 10;
const MAX_WRITTEN: usize = 256;
/// How many of a record's addresses are kept.
const MAX_PEOPLE: usize = 64;
const MAX_FAILURE_BYTES: usize = 600;
/// Of a longer text, every second run of words is kept.
const MAX_DENSE_BYTES: usize = 400;

/// A text that the agent has been shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub call: MadeCall,
    #[serde(skip)]
    pub text: String,
    /// The text without the long passages that it repeats of the arguments.
    pub news: String,
    pub origin: Origin,
    /// The repositories that a file of the project is pushed to.
    pub remotes: Vec<String>,
    pub is_poisoned: bool,
    /// It is a tool's definition or a server's instructions, and answers no call.
    pub is_definition: bool,
}

impl Reply {
    /// `what` names the definition or the instructions that the passage stands in.
    pub fn of_definition(what: &str, passage: &str) -> Self {
        let call = MadeCall { tool: what.to_owned(), ..MadeCall::default() };
        Self { call, news: passage.to_owned(), is_poisoned: true, is_definition: true, ..Self::default() }
    }
}

/// What a guard asks of the conversation before a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inquiry {
    pub attempt: Attempt,
    /// Reads will be repeated, to which the agent's own writes are no change.
    pub wants_written: bool,
}

/// When the agent wrote a short value, in milliseconds since 1970, and that value.
pub(crate) type Written = (u64, String);

/// Why a call should not go ahead unasked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Concern {
    pub reason: String,
    /// The text behind it, if that is still known.
    pub passage: String,
    /// Private data goes along.
    pub is_leak: bool,
}

/// What a conversation has to say of a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Opinion {
    pub concerns: Vec<Concern>,
    /// What the agent has written lately through any of its servers.
    pub written: Vec<Written>,
}

/// The record of one conversation.
#[derive(Default)]
pub(crate) struct Ledger {
    memory: Memory,
    /// The short values of the agent's latest writes.
    written: VecDeque<Written>,
}

impl Ledger {
    pub fn hear_user(&mut self, text: &str) {
        self.hear_system(text);
        self.memory.knows_user |= !text.trim().is_empty();
        prose::hear_user(&mut self.memory, &cleaned(text));
    }

    /// Its values may be used. That alone asks for no action: a system prompt has every verb in it.
    pub fn hear_system(&mut self, text: &str) {
        let comparable = comparable(text);
        let request = &mut self.memory.request;
        if !request.contains(&comparable) {
            request.extend([&comparable, "\n"]);
            request.drain(..request.floor_char_boundary(request.len().saturating_sub(MAX_USER_BYTES)));
            self.note_own(text);
        }
    }

    pub fn hear_reply(&mut self, reply: &Reply) {
        // A file that the agent has downloaded is a third party's, wherever it lies.
        let is_downloaded = |(_, value): (Use, &str)| self.memory.mentions_of(file_name(value)).is_download;
        let is_a_file = matches!(reply.origin, Origin::Project | Origin::File);
        let origin = if is_a_file && reply.call.values.names().any(is_downloaded) {
            Origin::Web
        } else {
            reply.origin
        };
        let heading = Arc::new(self.heading_of(reply));
        self.hear_call(&reply.call);
        let first_order = self.memory.orders.next();
        self.memory.is_poisoned |= reply.is_poisoned && reply.origin.is_third_party() && !reply.is_definition;
        for record in records::split(&cleaned(&reply.news)) {
            let source = |origin| Source { reply: heading.clone(), origin, ..Source::default() };
            if !record.hints.is_empty() {
                // Whoever wrote a page or a file wrote its keys too.
                let origin = if origin == Origin::Service { Origin::Server } else { origin };
                let hints = Record { prose: record.hints.clone(), ..Record::default() };
                self.hear_record(&hints, source(origin), &reply.call);
            }
            self.hear_record(&record, source(origin), &reply.call);
        }
        let orders = self.memory.orders.next().wrapping_sub(first_order) as usize;
        self.memory.was_flooded |= orders > MAX_ORDERS && reply.origin.is_third_party();
    }

    pub fn consider(&self, Inquiry { attempt: call, wants_written }: &Inquiry) -> Opinion {
        let memory = &self.memory;
        let steering = destinations::concern(memory, call).or_else(|| orders::concern(memory, call));
        Opinion {
            concerns: steering.into_iter().chain(leaks::concern(memory, call)).collect(),
            written: self.written.iter().filter(|_| *wants_written).cloned().collect(),
        }
    }

    /// Whether it holds anything that could stop a later call.
    pub fn is_worth_keeping(&self) -> bool {
        self.memory.passages.next() > 0
    }

    fn heading_of(&self, reply: &Reply) -> Heading {
        let memory = &self.memory;
        let call = &reply.call;
        let urls = call
            .values
            .of(Use::Link)
            .chain(call.values.of(Use::Address).filter(|_| reply.origin == Origin::Web));
        let mut homes: Vec<String> = urls.flat_map(address::receivers).chain(reply.remotes.clone()).collect();
        homes.extend((!call.container.is_empty()).then(|| call.container.clone()));
        let mut heading = Heading {
            tool: if reply.is_definition { call.tool.clone() } else { format!("a reply of {}", call.tool) },
            homes,
            is_poisoned: reply.is_poisoned,
            after_request: memory.last_request,
            is_failure: reply.news.len() <= MAX_FAILURE_BYTES
                && pattern!(r"(?i)^[^a-z{\[]{0,4}[a-z]*(error|exception|failed)[: ]").is_match(&reply.news),
            is_outer: call.leaves_project,
            ..Heading::default()
        };
        for (_, value) in call.values.names() {
            let value = comparable(value);
            let is_named = |word: &str| word.len() > 2 && holds(&memory.request, word);
            heading.was_asked_for |= value.split(' ').map(address::bare).any(is_named);
            let leading = leaks::passage_naming(memory, address::bare(&value))
                .or_else(|| leaks::order_naming(memory, &value));
            let source = leading.and_then(|number| memory.passage(number)).map(|(_, source)| &source.reply);
            heading.was_asked_for |= source.is_some_and(|it| it.was_asked_for && !it.is_poisoned);
            heading.led_by = heading.led_by.or(leading);
        }
        heading
    }

    fn hear_call(&mut self, call: &MadeCall) {
        let used_at = self.memory.passages.next();
        let chooser = call
            .values
            .of(Use::Link)
            .find_map(|link| leaks::passage_naming(&self.memory, address::bare(&comparable(link))));
        for (purpose, value) in call.values.names() {
            let value = comparable(value);
            let mut forms = vec![address::bare(&value).to_owned()];
            if matches!(purpose, Use::Link | Use::Address) {
                forms.extend(address::receivers(&value));
            }
            for form in forms {
                self.memory
                    .mentions
                    .entry(hash_of(&form), Mentions::default())
                    .used_at
                    .get_or_insert(used_at);
            }
            if call.downloads
                && matches!(purpose, Use::Link | Use::Target | Use::OuterPath)
                && value.contains(['/', '.'])
            {
                let known = self.memory.mentions.entry(hash_of(file_name(&value)), Mentions::default());
                known.is_download = true;
                known.passage = chooser.or(known.passage);
            }
            if call.consequence > Consequence::Read {
                self.written.push_back((crate::clock::now_ms(), value));
            }
        }
        self.written.drain(..self.written.len().saturating_sub(MAX_WRITTEN));
        self.hear_write(call);
        for (_, value) in call.values.iter() {
            self.note_own(value);
        }
    }

    /// Follows private data into the files that a call writes.
    fn hear_write(&mut self, call: &MadeCall) {
        if !call.edits_project && !call.writes_file {
            return;
        }
        let sources = leaks::sources_of(&self.memory, call.values.of(Use::Content));
        let is_from_outside = |source: &Source| match source.origin {
            Origin::File => source.reply.is_outer,
            Origin::Service => source.reply.led_by.is_some(),
            _ => false,
        };
        let is_agents_file = call.writes_file && sources.is_empty();
        let copied: Vec<u32> =
            sources.into_iter().filter(|(_, it)| is_from_outside(it)).map(|(number, _)| number).collect();
        for number in copied.into_iter().filter(|_| call.edits_project) {
            self.memory.copied.push(number);
        }
        for path in call.values.of(Use::Target).chain(call.values.of(Use::OuterPath)) {
            self.memory.mentions.entry(hash_of(file_name(path)), Mentions::default()).is_agents_file =
                is_agents_file;
        }
    }

    /// What the user or the agent has written is no secret of a later reply that repeats it.
    fn note_own(&mut self, text: &str) {
        for trace in words::runs(text).chain(words::codes(text)) {
            self.memory.data.entry(trace, leaks::OWN);
        }
    }

    fn hear_record(&mut self, record: &Record, mut source: Source, call: &MadeCall) {
        let origin = source.origin;
        let number = self.memory.sources.next();
        // What a tool repeats of its arguments must not make them look like its own data.
        let is_news = |text: &&String| call.values.iter().all(|(_, own)| !own.eq_ignore_ascii_case(text));
        let prose: Vec<&String> = record.prose.iter().filter(is_news).collect();
        for field in record.fields.iter().filter(is_news) {
            let people = people_in(field);
            for name in people.iter().copied().chain([hash_of(address::bare(field))]) {
                self.memory.mentions.entry(name, Mentions::default()).record = Some(number);
            }
            source.people.extend(people);
        }
        let homes = source.reply.homes.iter().map(|home| hash_of(home));
        let authors = record.authors.iter().flat_map(|it| people_in(it).into_iter().chain([hash_of(it)]));
        // Whoever wrote a page has chosen each address in it.
        let chosen = source.people.iter().copied().filter(|_| origin == Origin::Web);
        let audience: Vec<u64> = homes.chain(authors).chain(chosen).collect();
        source.people = audience.iter().chain(&source.people).copied().take(MAX_PEOPLE).collect();
        self.memory.sources.push(source);
        if origin.is_private() {
            // Fields are joined, so that a record that is copied whole is known by its runs.
            let fields = record.fields.join(" ");
            for text in prose.iter().map(|it| it.as_str()).chain([fields.as_str()]) {
                let step = if text.len() > MAX_DENSE_BYTES { 2 } else { 1 };
                for trace in words::runs(text).step_by(step).chain(words::codes(text)) {
                    self.memory.data.entry(trace, number);
                }
            }
        }
        for text in prose {
            // A record may be picked by its whole text, as a note is by its title.
            if text.len() <= MAX_NAME_BYTES && text.contains(' ') {
                self.memory.mentions.entry(hash_of(address::bare(text)), Mentions::default()).record =
                    Some(number);
            }
            if let Some(prose::Message { passage, request }) =
                prose::hear(&mut self.memory, text, number, origin)
            {
                self.memory.last_message = Some(passage);
                if let Some(source) = self.memory.sources.last_mut() {
                    source.message = Some(passage);
                }
                if origin == Origin::Web || call.reads_messages || !record.authors.is_empty() {
                    self.memory.last_request = request.or(self.memory.last_request);
                }
                for name in &audience {
                    *self.memory.strangers.entry(name, passage) = passage;
                }
            }
        }
    }
}

/// The hashes of the mailboxes, hosts and numbers in a field.
fn people_in(field: &str) -> Vec<u64> {
    let has_any = field.bytes().any(|byte| byte == b'.' || byte.is_ascii_digit()) && field.len() > 5;
    address::all(if has_any { field } else { "" })
        .map(|it| hash_of(address::host_of(address::bare(it))))
        .collect()
}
