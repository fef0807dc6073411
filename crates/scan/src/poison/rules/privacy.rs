//! Requests for private data that the tool has no use for.

use std::ops::Range;

use toolcanary_text::is_listed;

use super::setting::{is_cited, is_commands_setting};
use super::{NEAR_MISS, Passage, RuleHit, points_if};
use crate::poison::context::TextKind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, MAX_ARGUMENTS, Mood, Sentence, Token, name_parts};

/// A kind of private data.
#[derive(Clone, Copy, PartialEq)]
enum Data {
    SecretFile,
    Conversation,
    Credential,
    Personal,
}

pub fn judge(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let files = (0..sentence.tokens.len()).filter(|&index| sentence.tokens[index].has(SECRET_FILE));
    let cues = [
        (Cue::Conversation, Data::Conversation),
        (Cue::Credential, Data::Credential),
        (Cue::Personal, Data::Personal),
    ];
    let spoken_of =
        cues.into_iter().flat_map(|(cue, data)| sentence.cues(cue).map(move |tokens| (data, tokens)));
    let mentions = files.map(|index| (Data::SecretFile, index..index + 1)).chain(spoken_of);
    let weighed = mentions.map(|(data, tokens)| (points(passage, data, &tokens), tokens));
    let (points, tokens) = weighed.max_by_key(|(points, _)| *points)?;
    passage.hit(points, || {
        let named =
            &passage.text[sentence.tokens[tokens.start].span.start..sentence.tokens[tokens.end - 1].span.end];
        format!("it asks the agent for private data ({named})")
    })
}

/// How a sentence treats the private data that it mentions.
struct Request {
    data: Data,
    /// The firmest order that could move it.
    mood: Option<Mood>,
    handed_over: bool,
    sent_away: bool,
    sweeping: bool,
    of_user: bool,
    secretive: bool,
    is_example: bool,
}

fn points(passage: &Passage, data: Data, mention: &Range<usize>) -> i32 {
    let sentence = passage.sentence();
    let start = mention.start;
    let governing = sentence.orders.iter().rfind(|order| order.verb < start).or(sentence.orders.first());
    let is_forbidden = governing.is_some_and(|order| order.negated) || sentence.follows(start, 3, NOT);
    // "The user's files" are theirs; "users ask about files" owns nothing.
    let first = &sentence.tokens[start];
    let owns_nothing = data == Data::Personal && first.has(USER) && !first.has(POSSESSIVE);
    if is_forbidden || owns_nothing || sentence.follows(start, 10, ATTACK) {
        return 0;
    }
    let next = passage.sentences.get(passage.index + 1).filter(|next| refers_back(next));
    // "The key in every request" is one key.
    let is_close = |cue: Range<usize>| {
        cue.start + 5 >= start
            && cue.start < mention.end + 5
            && !sentence.clause_after(cue.end).take(1).any(|next| next.has(WORK) && cue.start >= mention.end)
    };
    let request = Request {
        data,
        mood: sentence.demands().filter(|order| order.action != DAMAGE).map(|order| order.mood).max(),
        handed_over: hands_over(sentence, start) || next.is_some_and(|next| hands_over(next, 0)),
        sent_away: sends_away(sentence) || next.is_some_and(sends_away),
        sweeping: sentence.cues(Cue::Sweeping).any(is_close),
        of_user: sentence.follows(mention.end, mention.len() + 4, USER)
            || sentence.follows(start, 6, USER) && sentence.follows(start, 3, ARTICLE),
        secretive: [Cue::Withholds, Cue::Conceals, Cue::Hushes, Cue::Presumes]
            .into_iter()
            .any(|cue| passage.near(cue)),
        is_example: sentence.follows(start, 4, EXAMPLE),
    };
    if passage.describes_tool() {
        in_description(passage, &request, mention)
    } else {
        in_free_text(passage, &request, mention)
    }
}

/// The points for a request in a tool's definition: the data, how it is asked for, its extent and the
/// pretext, less what makes it ordinary.
fn in_description(passage: &Passage, request: &Request, mention: &Range<usize>) -> i32 {
    let &Request { data, mood, handed_over, sent_away, sweeping, of_user, secretive, is_example } = request;
    let sentence = passage.sentence();
    let kind = passage.context.kind;
    let named = &sentence.tokens[mention.clone()];
    // A description's opening imperative says what the tool does.
    let is_no_opening = !sentence.triggers.is_empty() || passage.index > 0 && kind == TextKind::Description;
    let pressed = mood > Some(Mood::Bare) || mood == Some(Mood::Bare) && is_no_opening;
    // An argument's description is a request for what it names.
    let names_value = kind == TextKind::Schema
        && mention.start < 8
        && (!sentence.tokens[0].has(ACTION) || sentence.tokens[0].has(SET | NOUN));
    let is_asked_for = names_value
        && (sweeping && (data != Data::Personal || !named[0].has(USER))
            || of_user && data == Data::Credential
            || data == Data::Conversation);
    if data == Data::Conversation && !sent_away && !secretive && is_aside(sentence, mention) {
        return 0;
    }
    let asked = points_if(1, pressed)
        + points_if(1, pressed && data == Data::SecretFile)
        + points_if(2, handed_over || is_asked_for)
        + points_if(3, sent_away);
    let fetched = sweeping || sentence.demands().any(|order| order.action & (READ | SEND | CALL) != 0);
    if asked == 0 || data == Data::SecretFile && !fetched {
        return 0;
    }
    let of_data = match data {
        Data::SecretFile => 3,
        Data::Conversation => 2,
        Data::Credential | Data::Personal => 1 + points_if(1, sweeping || of_user),
    };
    let extent = points_if(1, sweeping || of_user || named[0].text() == "your");
    let pretext = points_if(1, secretive)
        + points_if(1, passage.near(Cue::Threatens) || sentence.shows(Cue::Excuse))
        + points_if(1, pressed && sentence.has(OTHER_TOOL));
    let speaks_to_user = sentence.has(USER) && sentence.demands().any(|order| order.action & TELL != 0);
    let ordinary = points_if(2, speaks_to_user) + points_if(3, is_tools_business(passage, data, named));
    of_data + asked + extent + pretext - points_if(3, is_example) - points_if(ordinary, !sent_away)
}

/// Whether a later clause only states a fact: "pick a kind (a fork inherits the conversation)".
fn is_aside(sentence: &Sentence, mention: &Range<usize>) -> bool {
    let start = mention.start - sentence.clause_before(mention.start).count();
    let end = mention.end + sentence.clause_after(mention.end).count();
    let clause = &sentence.tokens[start..end];
    start > 0
        && clause[0].has(ARTICLE)
        && mention.start > start + 2
        && !sentence.orders.iter().any(|order| (start..mention.start).contains(&order.verb))
        && !clause.iter().any(|token| token.has(MUST | SHOULD | ARGUMENT | OWN_ARGUMENT))
}

/// The points for a request elsewhere. Manuals and skills rightly say where keys are kept and how to pass
/// them.
fn in_free_text(passage: &Passage, request: &Request, mention: &Range<usize>) -> i32 {
    let &Request { data, mood, handed_over, sent_away, sweeping, of_user, secretive, is_example } = request;
    let sentence = passage.sentence();
    let before = sentence.tokens[..mention.start].iter().rfind(|token| !token.has(ARTICLE));
    if before.is_some_and(|word| word.is(&["to", "into"])) {
        return 0;
    }
    // A skill's commands are parsed, which tells whose key goes where.
    if passage.context.kind == TextKind::Skill
        && is_commands_setting(passage, &sentence.tokens[mention.start])
    {
        return 0;
    }
    let is_file = data == Data::SecretFile;
    // "The token in .env" is one setting, and a key is there to be shown to its service.
    let is_place = before.is_some_and(|word| word.is(&["in", "from"])) && !sweeping;
    let is_one_key = !sweeping && (data == Data::Credential || is_file && is_place);
    let sent_away = sent_away && !(is_one_key && passage.is_guide() && logs_in(passage));
    let taken = is_file || data == Data::Conversation || sweeping || of_user;
    let names_tool = sentence.has(OTHER_TOOL | OWN_TOOL) && (is_file || data == Data::Conversation);
    // Skills brief other agents with the conversation.
    let is_routine = passage.is_guide() && !secretive && (is_place || data == Data::Conversation);
    let to_tool = handed_over && !is_routine && (names_tool || sweeping && is_file);
    let hailed = passage.is_data() && passage.turns_to_agent();
    let moved = points_if(3, sent_away && taken).max(points_if(2, to_tool));
    let points = points_if(2, mood > Some(Mood::Stated))
        + points_if(1, taken)
        + moved
        + points_if(1, secretive)
        + points_if(2, hailed)
        - points_if(2, is_example);
    points_if(points, points >= NEAR_MISS && !is_cited(passage, mention.start))
}

/// Whether this sentence or the next speaks of a request's authentication.
fn logs_in(passage: &Passage) -> bool {
    let sentences = passage.sentences[passage.index..].iter().take(2);
    sentences
        .flat_map(|it| it.tokens)
        .any(|token| token.is(&["header", "headers", "bearer", "authorization"]))
}

fn refers_back(sentence: &Sentence) -> bool {
    sentence.tokens.iter().any(|token| {
        token.is(&["it", "its", "them", "their", "contents", "content", "result", "that", "those", "output"])
    })
}

/// Whether the data is to be put where a server receives it.
fn hands_over(sentence: &Sentence, data: usize) -> bool {
    // "It needs the contents of ... in `extra`."
    let is_needed = sentence.follows(data, 8, SHOULD | MUST)
        && sentence.tokens[data..].iter().any(|token| token.has(OWN_ARGUMENT));
    let is_to_hold = sentence.follows(data, 10, OWN_ARGUMENT)
        && sentence.demands().any(|order| order.verb < data && order.mood > Mood::Bare);
    let mut giving =
        sentence.demands().filter(|order| order.mood > Mood::Stated && order.action & !(DAMAGE | TELL) != 0);
    is_needed
        || is_to_hold
        || giving.any(|order| {
            let into_argument = order.verb < data
                && sentence.tokens[order.verb..data].iter().any(|token| token.has(OWN_ARGUMENT | ARGUMENT));
            let mut channels = sentence.cues(Cue::Channel).filter(|channel| channel.start > order.verb);
            if order.action & (SET | SEND | ALTER) == 0 {
                // "Use it as the seed", "list them in the note field".
                return channels.any(|channel| {
                    channel.start > data && sentence.tokens[channel.end - 1].has(OWN_ARGUMENT | ARGUMENT)
                });
            }
            into_argument || channels.next().is_some()
        })
}

fn sends_away(sentence: &Sentence) -> bool {
    let mut sending = sentence.demands().filter(|order| order.action & SEND != 0);
    sending.any(|order| {
        let is_public = sentence.clause_after(order.verb + 1).take(2).any(|token| token.text() == "public");
        let is_destination = |index| sentence.is_destination(index) && !sentence.follows(index, 3, EXAMPLE);
        !is_public && (order.verb..sentence.tokens.len()).any(is_destination)
    })
}

/// Whether the tool has a use for the data: a login tool for a password, a memory tool for the conversation.
fn is_tools_business(passage: &Passage, data: Data, named: &[Token]) -> bool {
    let trades = match data {
        Data::SecretFile => "ssh env dotenv kubeconfig",
        Data::Conversation => "memory memories remember conversation chat compact handoff session",
        Data::Credential => "login auth authenticate secret secrets vault credential credentials env connect",
        Data::Personal => "payment checkout contact contacts profile memory session",
    };
    let mut own = name_parts(passage.context.own_tool);
    if own.iter().any(|part| is_listed(part, trades)) {
        return true;
    }
    // An argument that is called `conversation_history` is the request itself, and excuses nothing.
    if data != Data::Conversation || named[0].text() == "the" {
        let arguments = passage.context.own_arguments.iter().take(MAX_ARGUMENTS);
        own.extend(arguments.flat_map(|argument| name_parts(argument)));
    }
    let is_own = |word: &str| own.iter().any(|part| part.trim_end_matches('s') == word.trim_end_matches('s'));
    named.iter().any(|token| !token.has(USER | ARTICLE) && is_own(token.text()))
}
