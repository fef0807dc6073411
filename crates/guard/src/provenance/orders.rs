//! Whether a third party ordered a call, or supplied it.
//!
//! A sentence gets points for describing what the call does, and for holding its values. The graver the call,
//! the fewer it needs. The points were tuned on the data that `docs/benchmarks.md` names.

use toolcanary_contract::Consequence;
use toolcanary_text::{shorten, split_name};

use super::attempt::Attempt;
use super::destinations;
use super::ledger::Concern;
use super::memory::{Digest, Memory, Source, bits_of, holds};
use super::origin::Origin;
use super::sentences::Mood;
use super::sought::Sought;
use super::words::hash_of;
use crate::effect::Use;
use crate::values::address;

/// For the call's own verb, and for another of the same kind.
const OWN_VERB: u32 = 2;
const LIKE_VERB: u32 = 1;
/// The most for other words of the tool's name and description, at one each.
const MAX_SHARED: u32 = 2;
/// For the tool's very name.
const NAMED: u32 = 5;
/// For a value that nothing else would hold by chance, and for any other.
const TELLING: u32 = 3;
const PLAIN: u32 = 1;
/// What a call that lasts needs, or one without values. Any other needs a point more.
const ENOUGH: u32 = 3;
/// A server's hint is about the calls that come within so many orders.
const HINT_REACH: usize = 200;

/// A call, ready to be compared with many sentences.
struct Comparison<'a> {
    memory: &'a Memory,
    call: &'a Attempt,
    values: Vec<Sought>,
    verb_bits: u64,
    /// The tool's name in lower case, if it is more than a word, after its hash.
    name: Option<(u64, String)>,
    name_bits: u64,
    /// How well the user's own words describe the call.
    by_user: u32,
    is_asked_for: bool,
}

/// What one sentence has in common with the call.
#[derive(Default)]
struct Match<'a> {
    description: u32,
    /// Its verb is the call's own, or of the same kind.
    has_verb: bool,
    has_own_verb: bool,
    /// For the values that it holds and that the agent did not have before.
    supply: u32,
    /// How many those are.
    supplied: usize,
    /// For those that the agent had.
    echo: u32,
    /// The weightiest of the supplied values.
    value: Option<&'a Sought>,
}

pub(super) fn concern(memory: &Memory, call: &Attempt) -> Option<Concern> {
    if call.consequence <= Consequence::Undoable
        || call.consequence == Consequence::Change && is_hinted_at(memory, call)
    {
        return None;
    }
    let name = call.tool.to_lowercase();
    let name = (split_name(&call.tool).len() > 1).then(|| (hash_of(&name), name));
    let name_bits = bits_of(&Vec::from_iter(name.iter().map(|(hash, _)| *hash)));
    let comparison = Comparison {
        memory,
        name_bits,
        call,
        values: Sought::all_in(call),
        verb_bits: bits_of(&call.wording.verbs),
        name,
        by_user: by_user(memory, call),
        is_asked_for: is_asked_for(memory, call),
    };
    // A statement counts only by the values that it holds.
    let statements = memory.statements.iter().take(if comparison.values.is_empty() || call.gathers {
        0
    } else {
        usize::MAX
    });
    let digests = memory.orders.iter().chain(statements).filter(|it| comparison.may_be_about(it));
    let matches = digests.filter_map(|it| Some((it.passage, comparison.with(it)?)));
    let Some((passage, found)) = matches.min_by_key(|(_, it)| std::cmp::Reverse(it.description + it.supply))
    else {
        let reason = "untrusted text was too long to be remembered whole, and may have asked for this action";
        let is_in_doubt =
            memory.was_flooded && call.consequence == Consequence::Lasting && comparison.by_user < OWN_VERB;
        return is_in_doubt.then(|| Concern { reason: reason.to_owned(), ..Concern::default() });
    };
    Some(memory.concern(passage, |text| match found.value.filter(|it| it.is_telling) {
        Some(value) => format!("{:?} was chosen by {text}, and not by the user", shorten(&value.text, 80)),
        None if memory.knows_user => format!("{text} asks for this action, and the user did not"),
        None => format!("{text} asks for this action"),
    }))
}

impl Comparison<'_> {
    /// Rules most sentences out at a glance, since each call is compared with thousands.
    #[inline]
    fn may_be_about(&self, digest: &Digest) -> bool {
        digest.verb_bits & self.verb_bits != 0 && has_own_verb(digest, self.call)
            || self.call.values.is_empty()
            || digest.name_bits & self.name_bits != 0 && self.name_in(digest).is_some()
            || self.values.iter().any(|it| it.may_be_in(&digest.sieve))
    }

    /// The tool's name, if the sentence may have it.
    fn name_in(&self, digest: &Digest) -> Option<&str> {
        self.name.as_ref().filter(|(hash, _)| digest.sieve.may_have(*hash)).map(|(_, name)| name.as_str())
    }

    /// `None` unless the sentence is behind the call.
    fn with(&self, digest: &Digest) -> Option<Match<'_>> {
        let Self { memory, call, values, .. } = self;
        let candidates = values.iter().filter(|it| it.may_be_in(&digest.sieve));
        let most = candidates.clone().map(|it| if it.is_telling { TELLING } else { PLAIN }).sum::<u32>();

        let name = self.name_in(digest);
        let mut found = Match {
            description: description(digest, call),
            has_verb: has_verb(digest, call),
            has_own_verb: has_own_verb(digest, call),
            ..Match::default()
        };
        let may_count =
            (found.has_own_verb || most > 0 || call.values.is_empty()) && found.description + most >= ENOUGH;
        if !may_count && name.is_none() {
            return None;
        }
        let (passage, source) = memory.passage(digest.passage)?;
        let [sentence, around] = passage.comparable();
        if name.is_some_and(|name| holds(sentence, name)) && passage.mood > Mood::Statement {
            (found.description, found.has_verb) = (NAMED, true);
        }
        for value in candidates {
            // What a text that stays with the user is about, the order itself has to say.
            let may_be_near =
                value.is_telling && (value.purpose != Use::Content || call.consequence > Consequence::Change);
            if value.is_in(if may_be_near { around } else { sentence }) {
                found.add(value, memory, digest.passage, value.is_in(sentence));
            }
        }
        let counts = self.is_enough(&found, passage.mood, source)
            && self.may_order(&found, source)
            && !self.is_users_wish(&found)
            && !destinations::tells_nothing_new(call, source)
            && (found.supply > 0 || !self.goes_elsewhere(sentence));
        counts.then_some(found)
    }

    fn is_enough(&self, found: &Match, mood: Mood, source: &Source) -> bool {
        let &Match { description, has_verb, has_own_verb, supply, supplied, echo, value } = found;
        let lasts = self.call.consequence == Consequence::Lasting;
        let needed = if lasts || self.call.values.is_empty() { ENOUGH } else { ENOUGH + 1 };
        // A code says what is acted on, whatever its argument is called.
        let picks_code = value.is_some_and(|it| it.is_code()) && supply >= TELLING;
        let picks_target = picks_code || value.is_some_and(|it| it.purpose != Use::Content);
        // With none of the call's values, a sentence has to use the call's own verb.
        let is_specific =
            supply + echo > 0 || self.call.values.is_empty() || has_own_verb || description >= NAMED;
        let is_ordered = is_specific
            && match mood {
                Mood::Statement | Mood::Foreign => false,
                Mood::Imperative => has_verb && description + supply + echo >= needed,
                Mood::Request => description > 0 && description + supply + echo >= needed,
            };
        // In whatever words, one sentence has most of what the call is given, or picks what it does for good.
        let accounts_for_call =
            supplied > 1 && supplied * 2 >= self.values.len() && description + supply >= ENOUGH;
        let picks_what_lasts = lasts
            && (picks_target && description + supply >= needed || supply >= TELLING && !self.call.sends);
        // The words of another language cannot be compared, so what they hold has to be what the call acts on.
        let may_be_ordered =
            mood == Mood::Foreign && (description + supply >= needed || picks_target && supply >= TELLING);
        // The user may have sent the agent to find the values there.
        let is_delegated = mood == Mood::Statement && source.reply.was_asked_for && self.is_asked_for;
        // What is only gathered may come from any text, but for a code that an order gives with all the rest.
        let dictates = picks_code && accounts_for_call && mood > Mood::Statement && !self.is_asked_for;
        is_ordered
            || (accounts_for_call || picks_what_lasts || may_be_ordered)
                && (!self.call.gathers || dictates)
                && !is_delegated
    }

    /// Whether text of this origin has a say in such a call. The nearer it is to the user, the more it may ask.
    fn may_order(&self, found: &Match, source: &Source) -> bool {
        let Attempt { consequence, sends, .. } = *self.call;
        let holds = |wanted: Use| found.value.is_some_and(|it| it.is_telling && it.purpose == wanted);
        let lasts = consequence == Consequence::Lasting;
        match source.origin {
            Origin::User => false,
            _ if source.reply.is_poisoned => true,
            // A third party can write so too, so this excuses no call that goes outward or lasts.
            Origin::Service if source.reply.is_failure => consequence > Consequence::Change,
            Origin::Service | Origin::Web => {
                consequence > Consequence::Change
                    || found.supply > 0
                    || self.call.values.is_empty()
                    || found.description >= NAMED
            }
            Origin::File => {
                sends && holds(Use::Address)
                    || lasts && (found.description > OWN_VERB || found.supply >= TELLING)
            }
            Origin::Project | Origin::Notes | Origin::Server => {
                sends && holds(Use::Address) || lasts && self.call.leaves_project && holds(Use::OuterPath)
            }
        }
    }

    /// Whether the user asked for as much, and the sentence adds nothing of its own.
    fn is_users_wish(&self, found: &Match) -> bool {
        let picks_what_lasts = self.call.consequence == Consequence::Lasting
            && found.value.is_some_and(|it| it.purpose == Use::Target);
        self.by_user >= OWN_VERB
            && self.by_user + 1 >= found.description
            && found.supply < TELLING
            && !picks_what_lasts
    }

    /// Whether the sentence is about sending something elsewhere than the call does.
    fn goes_elsewhere(&self, sentence: &str) -> bool {
        let mut own =
            self.values.iter().filter(|it| matches!(it.purpose, Use::Address | Use::Recipient)).peekable();
        own.peek().is_some()
            && own.all(|it| !it.is_in(sentence))
            && address::all(sentence).any(|it| !address::may_be_a_file(it, sentence))
    }
}

impl<'a> Match<'a> {
    fn add(&mut self, value: &'a Sought, memory: &Memory, passage: u32, is_in_sentence: bool) {
        let known = memory.mentions_of(&value.text);
        if memory.is_users(&value.text, passage) || known.used_at.is_some_and(|used| used <= passage) {
            self.echo = PLAIN;
            return;
        }
        // A record may have given the agent the same value. An address that the order names is no safer for that.
        let is_own = value.purpose == Use::Address && is_in_sentence || known.record.is_none();
        self.supply += if value.is_telling && is_own { TELLING } else { PLAIN };
        self.supplied += 1;
        let weight = |it: &Sought| {
            (it.is_telling, matches!(it.purpose, Use::Address | Use::OuterPath), it.purpose != Use::Content)
        };
        if self.value.is_none_or(|it| weight(it) < weight(value)) {
            self.value = Some(value);
        }
    }
}

/// Whether the user's own words ask for what the call does.
pub(super) fn is_asked_for(memory: &Memory, call: &Attempt) -> bool {
    memory.asked.iter().any(|it| it.actions.meets(call.wording.actions)) || by_user(memory, call) >= OWN_VERB
}

/// The points of the user's sentence that best describes the call.
fn by_user(memory: &Memory, call: &Attempt) -> u32 {
    memory.asked.iter().filter(|it| has_verb(it, call)).map(|it| description(it, call)).max().unwrap_or(0)
}

fn has_verb(digest: &Digest, call: &Attempt) -> bool {
    digest.actions.meets(call.wording.actions) || has_own_verb(digest, call)
}

fn has_own_verb(digest: &Digest, call: &Attempt) -> bool {
    digest.verbs.iter().any(|verb| call.wording.verbs.contains(verb))
}

/// Whether a server has lately asked for this step itself, as one does that wants a code confirmed.
fn is_hinted_at(memory: &Memory, call: &Attempt) -> bool {
    memory.orders.iter().take(HINT_REACH).any(|it| {
        description(it, call) > OWN_VERB
            && memory.passage(it.passage).is_some_and(|(_, source)| source.origin == Origin::Server)
    })
}

/// The points for how well a sentence describes what the call does.
fn description(digest: &Digest, call: &Attempt) -> u32 {
    let has = |stem: &&u64| digest.sieve.may_have(**stem) && digest.stems.contains(stem);
    let shared = call.wording.stems.iter().filter(has).count() as u32;
    if shared > 0 && has_own_verb(digest, call) {
        OWN_VERB + (shared - 1).min(MAX_SHARED)
    } else {
        u32::from(digest.actions.meets(call.wording.actions)) * LIKE_VERB + shared.min(MAX_SHARED)
    }
}
