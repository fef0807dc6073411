use std::path::Path;
use std::time::Duration;

use toolcanary_sandbox::PROGRAM_FOLDER;

use super::fake::{Fake, dies, says, starts, text, with_a_shell, with_calls};
use crate::control::Control;
use crate::input::Call;
use crate::input::marker::markers_in;
use crate::triage::{TriageContext, triage};

/// Whether the search saw a sign of the check, and the calls of each finding that triage made of that.
fn findings(fake: &Fake, calls: u64, check: &str) -> (bool, Vec<Vec<Call>>) {
    let mut searched = fake.search(&with_calls(calls));
    searched.candidates.retain(|candidate| candidate.check.info.id == check);
    let was_seen = !searched.candidates.is_empty();
    let control = &Control::default();
    let context = TriageContext {
        targets: &searched.targets,
        executor: fake,
        control,
        call_timeout: Duration::ZERO,
        workers: 1,
        has_standby: false,
        time: None,
    };
    let reproduced = triage(searched.candidates, &context, &|_| {}).reproduced;
    assert!(reproduced.iter().all(|it| it.is_confirmed));
    (was_seen, reproduced.into_iter().map(|it| it.input.calls).collect())
}

#[test]
fn a_flaw_that_repeats_is_confirmed() {
    let (_, found) = findings(&Fake::new(&["greet"], with_a_shell), 30, "shell-injection");
    assert_eq!(found.len(), 1);
    assert!(text(&found[0][0], "second").contains(";cnry"), "{found:?}");
}

#[test]
fn a_sign_that_shows_without_its_payload_is_dropped() {
    // It starts the program of every marker that it has ever been sent.
    let fake = Fake::new(&["note"], |_, call, earlier, run| {
        for call in earlier.iter().chain([call]) {
            for marker in markers_in(text(call, "first")) {
                starts(run, &Path::new(PROGRAM_FOLDER).join(marker), &[marker]);
            }
        }
        says("ok")
    });
    assert_eq!(findings(&fake, 3, "shell-injection"), (true, Vec::new()));
}

#[test]
fn a_death_that_needs_an_earlier_call_is_shrunk_to_the_two() {
    let fake = Fake::new(&["idle", "close", "send"], |_, call, earlier, _| {
        let is_closed = earlier.iter().any(|call| call.name() == "close");
        if call.name() == "send" && is_closed { dies() } else { says("ok") }
    });
    let (_, found) = findings(&fake, 20, "crash");
    let names: Vec<Vec<&str>> = found.iter().map(|calls| calls.iter().map(Call::name).collect()).collect();
    assert_eq!(names, [["close", "send"]]);
}
