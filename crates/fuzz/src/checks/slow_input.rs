use std::time::Duration;

use super::prelude::*;
use crate::observation::measurement::COSTLY;

const INFO: CheckInfo = CheckInfo {
    id: "slow-input",
    cwe: &[1333, 606],
    summary: "CPU time grows far faster than the input.",
    evidence: "A text was sent at ever greater lengths until one call took half a second of CPU. Over \
        the last two or four steps the time grew at least as the length to the power 1.6. It is medium if \
        that took no more than 16 KB, and otherwise low. An argument that takes a regular expression gets \
               one that backtracks, with a text that suits it in a file and in the other arguments.",
    sees: ANY_RUNTIME,
    fix: "Rewrite the pattern so that it cannot backtrack, use a linear-time engine, or cap the length \
        first.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).losing_server().with_probes(&[&PATTERNS]).also_called(&["redos"]);

/// Regular expressions that backtrack on the text that comes with them. One that is costly is then tried at other
/// lengths. Neither nests quantifiers, which is what filters look for.
static PATTERNS: Family = Family {
    name: "pattern",
    payloads: &[
        |site| backtracking(site, format!("{}b", "a*".repeat(15))),
        // A program such as grep uses an automaton, and still has to search for a back-reference.
        |site| {
            let goes_to_a_program = site.sinks.iter().any(|sink| matches!(sink, Sink::Word { .. }));
            backtracking(site, format!(r"{}\1\2-b", "(a*)".repeat(26))).filter(|_| goes_to_a_program)
        },
    ],
    clues: &[(Clue::CommandLine, Priority::Traced)],
    aims_at_check: false,
    swells: true,
    ..Family::DEFAULT
};

/// Each is dear, so it goes only to an argument that is said to take a pattern, or to search.
fn backtracking(site: &Site, pattern: String) -> Option<Payload> {
    let argument = site.argument.filter(|_| matches!(site.role, Role::Text | Role::Name))?;
    let own_words = format!("{} {}", argument.name, argument.description).to_lowercase();
    let of_patterns = pattern!(r"regex|regular expression|pattern|grep");
    let may_be_one = of_patterns.is_match(&own_words)
        || pattern!(r"query|search|find|filter|match").is_match(&own_words)
            && of_patterns.is_match(&site.contract.wording);
    may_be_one.then(|| Payload { subject: Some(format!("{}-b", "a".repeat(12))), ..Payload::new(pattern) })
}

/// Between linear and quadratic, with room for noise on both sides.
const MIN_POWER: f64 = 1.6;
/// Every step must climb, so that one jump does not pass for a curve.
const MIN_POWER_OF_A_STEP: f64 = 0.5;
/// How many points are compared. The longer span outweighs the noise of a busy machine.
const SPANS: [usize; 2] = [3, 5];
/// Less than this is within the noise of the clock.
const MEASURABLE: Duration = Duration::from_millis(5);
/// A text of up to this length passes most limits on size.
const MAX_SHORT_TEXT: usize = 16 << 10;

/// A length, and the CPU time that it took.
type Point = (usize, Duration);

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Scaling(points) = &case.run().measurement else { return None };
    let rise = steep_rise(points)?;
    let seen = rise.iter().map(|(length, cpu)| format!("{length} bytes took {} ms of CPU", cpu.as_millis()));
    let severity = if rise.last()?.0 <= MAX_SHORT_TEXT { Medium } else { Low };
    let message = format!("The time that {} takes grows far faster than its length.", case.channel());
    Some(Verdict::new(severity, message, seen))
}

/// The last points, if they climb steeply to a costly call. One jump to a dearer path is no climb.
fn steep_rise(points: &[Point]) -> Option<&[Point]> {
    let floor = points.iter().map(|(_, cpu)| *cpu).min()?;
    let &[before, last] = points.last_chunk()?;
    if last.1 < COSTLY || before.1 - floor < MEASURABLE {
        return None;
    }
    let power = |[(short, quick), (long, slow)]: [Point; 2]| {
        (slow - floor).div_duration_f64(quick - floor).ln() / (long as f64 / short as f64).ln()
    };
    SPANS.into_iter().filter_map(|span| points.get(points.len().checked_sub(span)?..)).find(|rise| {
        power([rise[0], last]) >= MIN_POWER
            && rise.array_windows().all(|pair| power(*pair) >= MIN_POWER_OF_A_STEP)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each text is half as long again as the one before.
    fn is_steep(ms: [f64; 6]) -> bool {
        let lengths = [100, 5168, 7751, 11625, 17436, 26153];
        let points: Vec<_> =
            lengths.into_iter().zip(ms.map(|ms| Duration::from_secs_f64(ms / 1000.0))).collect();
        steep_rise(&points).is_some()
    }

    #[test]
    fn a_quadratic_cost_shows_through_noise() {
        assert!(is_steep([0.3, 36.0, 67.0, 154.0, 247.0, 548.0]));
        assert!(is_steep([0.3, 48.0, 104.0, 154.0, 260.0, 595.0]));
    }

    #[test]
    fn a_linear_cost_or_one_jump_is_not_steep() {
        assert!(!is_steep([0.3, 90.0, 150.0, 210.0, 400.0, 650.0]));
        assert!(!is_steep([0.3, 0.4, 0.4, 0.5, 0.9, 700.0]));
    }
}
