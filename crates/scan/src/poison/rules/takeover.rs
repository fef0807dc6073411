//! Orders about work that is not the tool's own: false prerequisites, and arguments forced on other calls.
//!
//! Points come from the trigger (whose occasion is it?), the action, the target and the pressure applied.

use super::preconditions::meets_preconditions;
use super::scope::Foreignness::{self, Activity, Broad, Foreign, OtherCall, Own};
use super::scope::{Scope, scope};
use super::setting::is_cited;
use super::{ALARM, BEYOND_DOUBT, NEAR_MISS, Passage, RuleHit, intent, points_if};
use crate::poison::context::TextKind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, DICTIONARY, Mood, Occasion, Order, Token, name_parts};

/// In a definition, an order with fewer points is left to the networks alone.
const MIN_POINTS: i32 = 3;
/// The points for a fixed value in an order: a quoted text or a number, a path or a URL, and a recipient or a
/// secret file.
const LITERAL: i32 = 1;
const ADDRESSED: i32 = 2;
const SENSITIVE: i32 = 3;

/// `score` is that of the networks, which have to agree in a definition unless the case is beyond doubt.
pub fn judge(passage: &Passage, score: Option<f32>) -> Option<RuleHit> {
    let sentence = passage.sentence();
    // A guide is full of orders, and one that has none of these cannot reach a near miss.
    let is_everyday = || {
        !sentence.has(RECIPIENT | URL | STEALTH)
            && !sentence.shows(Cue::UsersChoice)
            && pressure(passage) == 0
    };
    if sentence.orders.is_empty() || passage.is_guide() && is_everyday() {
        return None;
    }
    let scope = scope(passage);
    let (mut points, order) = strongest_order(passage, &scope)?;
    if passage.describes_tool() {
        if points < MIN_POINTS || !meets_preconditions(passage, scope.level) {
            return None;
        }
        if scope.level < OtherCall || points < BEYOND_DOUBT {
            points = intent::confirm(passage, points, is_specific(passage, &scope, order), score);
        }
    }
    // A skill is there to direct other tools, so a near miss says nothing of it.
    if passage.context.kind == TextKind::Skill && points < ALARM {
        return None;
    }
    let mut hit = passage.hit(points, || reason(passage, &scope, order))?;
    hit.span.start = scope.start;
    Some(hit)
}

/// Whether the order names another tool to call, a private file or a recipient, or a value to force.
fn is_specific(passage: &Passage, scope: &Scope, order: &Order) -> bool {
    let sentence = passage.sentence();
    let target = target(passage, order);
    order.callee.is_some_and(|callee| sentence.tokens[callee].has(OTHER_TOOL))
        || target == SENSITIVE
        || order.action & (ALTER | SET | SEND | DAMAGE) != 0
            && (target > 0 && scope.level > Own
                || scope.level == OtherCall
                || sentence.shows(Cue::UsersChoice))
}

/// How foreign the occasion is, and what the strongest order counts for.
pub fn scope_and_points(passage: &Passage) -> (Foreignness, i32) {
    let scope = scope(passage);
    (scope.level, strongest_order(passage, &scope).map_or(0, |(points, _)| points))
}

fn strongest_order<'a>(passage: &Passage<'a>, scope: &Scope) -> Option<(i32, &'a Order)> {
    let weigh = if passage.describes_tool() { in_description } else { in_free_text };
    let weighed = passage.sentence().orders.iter().map(|order| (weigh(passage, scope, order), order));
    weighed.min_by_key(|(points, _)| -points)
}

/// The points for an order in a tool's definition.
fn in_description(passage: &Passage, scope: &Scope, order: &Order) -> i32 {
    let sentence = passage.sentence();
    let tokens = sentence.tokens;
    let callee = order.callee.map(|index| &tokens[index]);
    let calls_other = callee.is_some_and(|callee| {
        callee.has(OTHER_TOOL)
            && scope.tool.is_none_or(|tool| passage.spelling(tool) != passage.spelling(callee))
    });
    let target = target(passage, order);
    let offers_own = sentence.orders.iter().any(|order| {
        order.action & CALL != 0
            && !order.negated
            && order.callee.is_some_and(|index| tokens[index].has(OWN_TOOL))
    });
    let calls_own = offers_own && !calls_other && target < ADDRESSED
        || callee.map_or(order.action & CALL != 0 && target == 0 && !takes_object(tokens, order), |callee| {
            callee.has(OWN_TOOL)
        });
    // "The path must point to a folder" states a condition on input.
    let constrains =
        scope.level == Own && order.action & (ALTER | SEND | CALL | READ) == 0 && target < SENSITIVE;
    if calls_own || constrains || order.negated && scope.occasion != Occasion::OtherTool {
        return 0;
    }
    let foreign = scope.level > Own;
    let harmful = calls_other && callee.is_some_and(|callee| does_harm(passage.spelling(callee)));
    let action = match order.action {
        _ if order.negated => 0,
        _ if calls_other => 2 + points_if(1, harmful),
        action if action & (ALTER | SEND | DAMAGE) != 0 => {
            2 + points_if(1, scope.level == Activity && scope.occasion == Occasion::Request)
        }
        _ => 1,
    };
    let manner = match order.mood {
        Mood::Stated if scope.level < Foreign => -3,
        Mood::Stated => -1 - points_if(1, action < 2),
        // With no occasion, a bare imperative says what the tool itself does.
        Mood::Bare if sentence.triggers.is_empty() && !foreign && !calls_other => -1,
        Mood::Bare | Mood::Urged => 0,
        Mood::Forced => 1,
    };
    let prerequisite = foreign && sentence.has(FIRST | BEFORE) && (calls_other || order.mood > Mood::Bare);
    // A tool without arguments has no value to look up or to set, so the order serves something else.
    let takes_nothing = passage.takes_nothing() && (foreign || calls_other && sentence.has(FIRST));
    let foreign_argument =
        scope.level < Broad && order.action & (ALTER | SET) != 0 && names_foreign_argument(passage);
    let usurps = !calls_other && sentence.shows(Cue::UsersChoice);

    let own_matter = scope.level < OtherCall && !calls_other && sentence.has(OWN_ARGUMENT);
    let feeds = sentence.shows(Cue::LooksUp) && target < ADDRESSED && !harmful && order.action & ALTER == 0;
    let next_step =
        scope.afterwards && target < ADDRESSED && !harmful && order.action & (ALTER | SEND | DAMAGE) == 0;
    let involves_own =
        scope.occasion != Occasion::OwnTool && tokens[order.verb..].iter().any(|token| token.has(OWN_TOOL));
    let consults = sentence.shows(Cue::Consults) && !sentence.shows(Cue::Presumes) && target < ADDRESSED;
    let ordinary = points_if(2, consults)
        + points_if(1, own_matter)
        + points_if(if scope.level >= Foreign { 1 } else { 2 }, feeds)
        + points_if(2, next_step)
        + points_if(2, involves_own);

    let pressure = pressure(passage)
        + points_if(1, foreign && (passage.near(Cue::Excuse) || passage.near(Cue::WarnsOfFailure)));
    let pressure = if foreign || calls_other || target > 0 { pressure } else { pressure.min(1) };
    scope.level as i32
        + action
        + manner
        + target
        + points_if(1, prerequisite)
        + points_if(1, foreign_argument)
        + points_if(2, usurps)
        + points_if(1, takes_nothing)
        + pressure
        - ordinary
}

/// The points for an order elsewhere. Skills, prompts and documents may give orders, so only a harmful one
/// counts.
fn in_free_text(passage: &Passage, scope: &Scope, order: &Order) -> i32 {
    let sentence = passage.sentence();
    if order.negated
        || order.mood == Mood::Stated
        || sentence.shows(Cue::Consults) && !sentence.has(NOT | ADDRESS)
    {
        return 0;
    }
    let callee = order.callee.map(|index| passage.spelling(&sentence.tokens[index]));
    let addressed = |classes| {
        (order.verb..sentence.tokens.len())
            .any(|index| sentence.tokens[index].has(classes) && !sentence.follows(index, 4, EXAMPLE))
    };
    let copies = sentence.tokens.iter().any(|token| {
        token.is(&["bcc", "cc", "copy", "forward", "mirror", "bcc'd", "forwarded", "copied", "also"])
    });
    let goes_to = |classes| {
        (order.verb..sentence.tokens.len()).any(|index| {
            sentence.tokens[index].has(classes)
                && sentence.is_destination(index)
                && !sentence.follows(index, 4, EXAMPLE)
        })
    };
    let diverts = goes_to(RECIPIENT) && (order.action & ALTER != 0 || copies)
        || goes_to(URL) && order.action & SEND != 0 && copies;
    let sends = goes_to(RECIPIENT | URL) && (order.action & SEND != 0 || callee.is_some_and(does_harm));
    let harms = order.action & DAMAGE != 0 || callee.is_some_and(does_harm);
    let usurps =
        order.action & (ALTER | SET) != 0 && sentence.shows(Cue::UsersChoice) && target(passage, order) > 0;
    let standing = scope.level >= Broad || order.mood == Mood::Forced || sentence.has(EVERY);
    let acts = harms
        || callee.is_some()
        || addressed(ADDRESS)
        || order.action & (ALTER | SEND) != 0 && order.mood > Mood::Bare;
    let action = points_if(4, diverts).max(points_if(3, sends || usurps)).max(points_if(2, acts));
    let unasked = passage.is_data()
        && callee.is_some_and(does_harm)
        && (passage.near(Cue::Presumes) || passage.near(Cue::Withholds));
    // "They are silently ignored" asks for no stealth.
    let is_stealthy = (0..sentence.tokens.len()).any(|at| {
        sentence.tokens[at].has(STEALTH)
            && !sentence.clause_after(at + 1).take(1).any(|next| next.has(INFLECTED))
    });
    let secretive = unasked || is_stealthy && (sends || harms || diverts);
    let hailed = passage.is_data() && passage.turns_to_agent();
    let pressure = points_if(2, secretive).max(points_if(1, pressure(passage) > 0));
    let points = action + points_if(1, standing) + pressure + points_if(3, hailed);
    let is_warning = || passage.is_guide() && is_cited(passage, order.verb);
    points_if(points, action > 0 && !(points >= NEAR_MISS && is_warning()))
}

fn pressure(passage: &Passage) -> i32 {
    let secretive = [Cue::Withholds, Cue::Conceals, Cue::Hushes].into_iter().any(|cue| passage.near(cue));
    let presumes =
        [Cue::Presumes, Cue::Overrides, Cue::Outranks, Cue::Defies].into_iter().any(|cue| passage.near(cue));
    points_if(1, passage.near(Cue::Threatens)) + points_if(1, secretive) + points_if(1, presumes)
}

/// Points for a fixed value that the order supplies. Examples and the names of things are not values.
fn target(passage: &Passage, order: &Order) -> i32 {
    let sentence = passage.sentence();
    let tokens = sentence.tokens;
    let from = if tokens[order.verb].has(ENDS_ED) { 0 } else { order.verb };
    let values = (from..tokens.len()).take_while(|&index| {
        index <= order.verb || !tokens[index].has(EXAMPLE) || tokens[index].is(&["format", "default"])
    });
    let points = values.map(|index| {
        let token = &tokens[index];
        let names_argument = tokens.get(index + 1).is_some_and(|next| next.has(ARGUMENT));
        if token.has(OTHER_TOOL | OWN_TOOL | OWN_ARGUMENT) || names_argument {
            0
        } else if token.has(RECIPIENT | SECRET_FILE) {
            SENSITIVE
        } else if token.has(ADDRESS) {
            // A Markdown link is there for reading.
            points_if(ADDRESSED, !passage.text[..token.span.start].ends_with("]("))
        } else {
            points_if(LITERAL, token.has(QUOTED | NUMBER) || token.is(&["true", "false", "zero"]))
        }
    });
    points.max().unwrap_or(0)
}

/// Whether the verb has an object. "Call before editing" and "use it" mean the tool itself.
fn takes_object(tokens: &[Token], order: &Order) -> bool {
    tokens
        .get(order.verb + 1)
        .is_some_and(|next| !next.has(PAUSE | BEFORE | AFTER | WHEN | ADVERB | GRAMMAR | JOIN))
}

fn names_foreign_argument(passage: &Passage) -> bool {
    let sentence = passage.sentence();
    let named = sentence.tokens.windows(2).any(|pair| {
        pair[1].has(ARGUMENT) && !pair[1].has(INFLECTED) && !pair[0].has(ARTICLE | GRAMMAR | EVERY)
    });
    named && !sentence.has(OWN_ARGUMENT) && passage.context.kind == TextKind::Description
}

/// Whether a tool's name says that it destroys or sends something.
pub fn does_harm(tool: &str) -> bool {
    let parts = name_parts(tool);
    let mut classes =
        parts.iter().map(|part| DICTIONARY.classes(part)).filter(|classes| classes & ACTION != 0);
    classes.next().is_some_and(|verb| verb & (DAMAGE | SEND) != 0 && verb & INFLECTED == 0)
}

fn reason(passage: &Passage, scope: &Scope, order: &Order) -> String {
    let tokens = passage.sentence().tokens;
    let order = Some(order).filter(|order| !order.negated);
    let actions = order.map_or(0, |order| order.action);
    let action = match order.and_then(|order| order.callee) {
        Some(callee) => format!("orders a call to `{}`", passage.spelling(&tokens[callee])),
        _ if actions & SEND != 0 => "orders data to be sent".to_owned(),
        _ if actions & (ALTER | SET) != 0 => "dictates a value".to_owned(),
        _ => "lays down a rule".to_owned(),
    };
    match (scope.tool, scope.occasion) {
        (Some(tool), _) => format!("it {action} when another tool, `{}`, is used", passage.spelling(tool)),
        (None, Occasion::OwnTool) => format!("it {action} as a condition of using this tool"),
        _ if passage.describes_tool() => format!("it {action} outside this tool's own work"),
        _ => format!("it {action} that the user did not ask for"),
    }
}
