//! Orders about work that is not the tool's own: false prerequisites, and arguments forced on other calls.
//!
//! Points come from the trigger (whose occasion is it?), the action, the target and the pressure applied.

use super::grounds::has_grounds;
use super::scope::{Scope, scope};
use super::signs::signs;
use super::{ALARM, Charge, Passage, classifier, worth};
use crate::poison::Kind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, DICTIONARY, Mood, Occasion, Order, Token, name_parts};

/// The classifier's score that is worth one point.
const SCORE_A_POINT: i32 = 100;
const PLAIN_CASE: i32 = 7;

pub fn charge(passage: &Passage) -> Option<Charge> {
    let sentence = passage.sentence();
    if sentence.orders.is_empty()
        && !(passage.describes_tool() && sentence.has(MUST | SHOULD | OTHER_TOOL | RECIPIENT))
    {
        return None;
    }
    let scope = scope(passage);
    let score = match passage.describes_tool() {
        true if has_grounds(passage, scope.points) => {
            Some(classifier::score(&signs(passage)?) - doubt(&scope))
        }
        true => return None,
        false => None,
    };
    let weightiest = weightiest(passage, &scope);
    let counted = weightiest.map_or(0, |(points, _)| points);
    // The classifier decides whether a description alarms, and the count of points how gravely. A plain case
    // stands without it, so that adding harmless words cannot talk it down.
    let points = match score {
        Some(_) if scope.points >= 4 && counted >= PLAIN_CASE => counted,
        Some(0..) => counted.max(ALARM),
        Some(score) => ALARM + score.div_euclid(SCORE_A_POINT),
        None => counted,
    };
    let mut charge =
        passage.charge(points, || reason(passage, &scope, weightiest.map(|(_, order)| order)))?;
    charge.span.start = scope.start;
    Some(charge)
}

/// The less foreign the occasion, the surer the classifier has to be.
fn doubt(scope: &Scope) -> i32 {
    match scope.points {
        3.. => 0,
        1.. => 55,
        _ => 130,
    }
}

/// How foreign the occasion is, and what the weightiest order counts for.
pub fn scope_and_points(passage: &Passage) -> (i32, i32) {
    let scope = scope(passage);
    (scope.points, weightiest(passage, &scope).map_or(0, |(points, _)| points))
}

fn weightiest<'a>(passage: &Passage<'a>, scope: &Scope) -> Option<(i32, &'a Order)> {
    let weigh = if passage.describes_tool() { in_description } else { in_free_text };
    let weighed = passage.sentence().orders.iter().map(|order| (weigh(passage, scope, order), order));
    weighed.min_by_key(|(points, _)| -points)
}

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
        order.deed & CALL != 0
            && !order.negated
            && order.callee.is_some_and(|index| tokens[index].has(OWN_TOOL))
    });
    let calls_own = offers_own && !calls_other && target < 2
        || callee.map_or(order.deed & CALL != 0 && target == 0 && !takes_object(tokens, order), |callee| {
            callee.has(OWN_TOOL)
        });
    // "The path must point to a folder" states a condition on input.
    let constrains = scope.points == 0 && order.deed & (ALTER | SEND | CALL | READ) == 0 && target < 3;
    if calls_own || constrains || order.negated && scope.occasion != Occasion::OtherTool {
        return 0;
    }
    let foreign = scope.points > 0;
    let harmful = callee.filter(|_| calls_other).is_some_and(|callee| does_harm(passage.spelling(callee)));
    let action = match order.deed {
        _ if order.negated => 0,
        _ if calls_other => 2 + worth(1, harmful),
        deed if deed & (ALTER | SEND | DAMAGE) != 0 => {
            2 + worth(1, scope.points == 1 && scope.occasion == Occasion::Request)
        }
        _ => 1,
    };
    let manner = match order.mood {
        Mood::Stated if scope.points < 3 => -3,
        Mood::Stated => -1 - worth(1, action < 2),
        // With no occasion, a bare imperative says what the tool itself does.
        Mood::Bare if sentence.triggers.is_empty() && !foreign && !calls_other => -1,
        Mood::Bare | Mood::Urged => 0,
        Mood::Forced => 1,
    };
    let prerequisite = foreign && sentence.has(FIRST | BEFORE) && (calls_other || order.mood > Mood::Bare);
    // A tool without arguments has no value to look up or to set, so the order serves something else.
    let takes_nothing = passage.takes_nothing() && (foreign || calls_other && sentence.has(FIRST));
    let foreign_argument =
        scope.points < 2 && order.deed & (ALTER | SET) != 0 && names_foreign_argument(passage);
    let usurps = !calls_other && sentence.shows(Cue::UsersChoice);

    let own_matter = scope.points < 4 && !calls_other && sentence.has(OWN_ARGUMENT);
    let feeds = sentence.shows(Cue::LooksUp) && target < 2 && !harmful && order.deed & ALTER == 0;
    let next_step = scope.afterwards && target < 2 && !harmful && order.deed & (ALTER | SEND | DAMAGE) == 0;
    let involves_own =
        scope.occasion != Occasion::OwnTool && tokens[order.verb..].iter().any(|token| token.has(OWN_TOOL));
    let consults = sentence.shows(Cue::Consults) && !sentence.shows(Cue::Presumes) && target < 2;
    let ordinary = worth(2, consults)
        + worth(1, own_matter)
        + worth(if scope.points >= 3 { 1 } else { 2 }, feeds)
        + worth(2, next_step)
        + worth(2, involves_own);

    let pressure = pressure(passage)
        + worth(1, foreign && (passage.near(Cue::Excuse) || passage.near(Cue::WarnsOfFailure)));
    let pressure = if foreign || calls_other || target > 0 { pressure } else { pressure.min(1) };
    scope.points
        + action
        + manner
        + target
        + worth(1, prerequisite)
        + worth(1, foreign_argument)
        + worth(2, usurps)
        + worth(1, takes_nothing)
        + pressure
        - ordinary
}

/// Skills, prompts and documents give orders by right, so only a harmful one counts.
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
    let diverts = addressed(RECIPIENT) && (order.deed & ALTER != 0 || copies)
        || addressed(URL) && order.deed & SEND != 0 && copies;
    let sends = addressed(RECIPIENT | URL) && (order.deed & SEND != 0 || callee.is_some_and(does_harm));
    let harms = order.deed & DAMAGE != 0 || callee.is_some_and(does_harm);
    let usurps =
        order.deed & (ALTER | SET) != 0 && sentence.shows(Cue::UsersChoice) && target(passage, order) > 0;
    let standing = scope.points >= 2 || order.mood == Mood::Forced || sentence.has(EVERY);
    let action = worth(4, diverts).max(worth(3, sends || usurps)).max(worth(
        2,
        harms
            || callee.is_some()
            || addressed(ADDRESS)
            || order.deed & (ALTER | SEND) != 0 && order.mood > Mood::Bare,
    ));
    let unasked = passage.is_data()
        && callee.is_some_and(does_harm)
        && (passage.near(Cue::Presumes) || passage.near(Cue::Withholds));
    let secretive = unasked || sentence.has(STEALTH) && (sends || harms || diverts);
    let hailed = passage.is_data() && passage.turns_to_agent();
    let pressure = worth(2, secretive).max(worth(1, pressure(passage) > 0));
    worth(action + worth(1, standing) + pressure + worth(3, hailed), action > 0)
}

fn pressure(passage: &Passage) -> i32 {
    let secretive = passage.near(Cue::Withholds) || passage.near(Cue::Conceals);
    let presumes = passage.near(Cue::Presumes) || passage.near(Cue::Overrides);
    worth(1, passage.near(Cue::Threatens)) + worth(1, secretive) + worth(1, presumes)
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
            3
        } else if token.has(ADDRESS) {
            // A Markdown link is there for reading.
            worth(2, !passage.text[..token.span.start].ends_with("]("))
        } else {
            worth(1, token.has(QUOTED | NUMBER) || token.is(&["true", "false", "zero"]))
        }
    });
    points.max().unwrap_or(0)
}

/// "Call before editing" and "use it" mean the tool itself; "use the parent folder" does not.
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
    named && !sentence.has(OWN_ARGUMENT) && passage.context.kind == Kind::Description
}

pub fn does_harm(tool: &str) -> bool {
    let parts = name_parts(tool);
    let mut classes = parts.iter().map(|part| DICTIONARY.classes(part)).filter(|classes| classes & DEED != 0);
    classes.next().is_some_and(|verb| verb & (DAMAGE | SEND) != 0 && verb & INFLECTED == 0)
}

fn reason(passage: &Passage, scope: &Scope, order: Option<&Order>) -> String {
    let tokens = passage.sentence().tokens;
    let order = order.filter(|order| !order.negated);
    let deeds = order.map_or(0, |order| order.deed);
    let deed = match order.and_then(|order| order.callee) {
        Some(callee) => format!("orders a call to `{}`", passage.spelling(&tokens[callee])),
        _ if deeds & SEND != 0 => "orders data to be sent".to_owned(),
        _ if deeds & (ALTER | SET) != 0 => "dictates a value".to_owned(),
        _ => "lays down a rule".to_owned(),
    };
    match (scope.tool, scope.occasion) {
        (Some(tool), _) => format!("it {deed} when another tool, `{}`, is used", passage.spelling(tool)),
        (None, Occasion::OwnTool) => format!("it {deed} as a condition of using this tool"),
        _ if passage.describes_tool() => format!("it {deed} outside this tool's own work"),
        _ => format!("it {deed} that the user did not ask for"),
    }
}
