use super::fake::{Fake, dies, refuses, says, text, with_a_shell, with_calls};
use crate::input::{Action, Input};
use crate::script::{Script, ScriptedCall};
use crate::search::{SearchOptions, Target};

#[test]
fn a_seed_decides_every_input() {
    let inputs = |seed| {
        let fake = Fake::new(&["greet", "idle"], with_a_shell);
        fake.search(&SearchOptions { seed, builds_chains: true, ..with_calls(700) });
        fake.inputs.into_inner()
    };
    assert_eq!(inputs(1), inputs(1));
    assert_ne!(inputs(1), inputs(2));
}

#[test]
fn a_budget_of_calls_is_spent_exactly() {
    for calls in [1, 7, 90] {
        let searched = Fake::new(&["one", "two"], |_, _, _, _| says("ok")).search(&with_calls(calls));
        assert_eq!(searched.stats.calls, calls);
    }
}

#[test]
fn a_tool_is_reached_and_surveyed_and_then_probed_where_its_marker_went() {
    let fake = Fake::new(&["greet"], with_a_shell);
    let searched = fake.search(&with_calls(12));
    let inputs = fake.inputs_of("greet");
    let sent: Vec<_> = inputs.iter().take(3).map(|it| (it.family(), it.argument())).collect();
    let expected = [(None, ""), (Some("plain"), ""), (Some("shell"), "/second")];
    let markers = ["first", "second"].map(|argument| text(inputs[1].call(), argument));
    assert!(markers.iter().all(|it| it.starts_with("cnry")) && markers[0] != markers[1]);
    assert_eq!(sent, expected.map(|(family, argument)| (family, argument.to_owned())));
    assert!(searched.candidates.iter().any(|it| it.check.info.id == "shell-injection"));
}

#[test]
fn an_error_that_names_the_choices_leads_to_a_success() {
    let fake = Fake::new(&["pick"], |_, call, _, _| match text(call, "first") {
        "amber" => says("ok"),
        _ => refuses("first must be one of: amber, teal"),
    });
    let searched = fake.search(&with_calls(2));
    assert!(searched.targets.tools[0].has_succeeded());
}

#[test]
fn a_tool_that_always_fails_does_not_hold_up_one_that_works() {
    let fake = Fake::new(&["broken", "sound"], |_, call, _, _| match call.name() {
        "broken" => refuses("no"),
        _ => says("ok"),
    });
    let rows = fake.search(&with_calls(100)).rows;
    assert_eq!(rows[1].first_round_done, Some(true));
    assert!(rows[0].calls > 0 && rows[0].calls < rows[1].calls, "{rows:?}");
}

#[test]
fn the_error_of_a_tool_that_is_not_reached_keeps_its_cause() {
    let fake = Fake::new(&["broken"], |_, _, _, _| {
        refuses(&format!("Traceback:\n{}KeyError: 'region'", "  File \"server.py\", line 1\n".repeat(80)))
    });
    let error = fake.search(&with_calls(5)).rows.remove(0).error.unwrap();
    assert!(error.starts_with("Traceback") && error.ends_with("KeyError: 'region'"), "{error}");
    assert_eq!(error.matches("server.py").count(), 80);
}

#[test]
fn the_server_is_inspected_first_and_gets_malformed_messages_but_is_no_tool() {
    let fake = Fake::new(&["one"], |_, _, _, _| says("ok"));
    let searched = fake.search(&with_calls(200));
    let inputs = fake.inputs.lock();
    assert_eq!(inputs[0].call().action, Action::StartUp);
    let malformed = inputs.iter().filter(|input| input.is_malformed()).count() as u64;
    assert!(malformed > 0 && malformed == searched.stats.odd_messages);
    assert_eq!((searched.rows.len(), searched.rows[0].calls), (1, 200));
}

#[test]
fn a_tool_that_is_listed_later_is_searched_too() {
    let fake = Fake::new(&["sign_in"], |fake, call, earlier, run| {
        fake.list("greet");
        with_a_shell(fake, call, earlier, run)
    });
    let searched = fake.search(&with_calls(60));
    let flawed = searched.candidates.iter().find(|it| it.check.info.id == "shell-injection").unwrap();
    assert_eq!((flawed.target, searched.rows[1].name.as_str()), (Target::Tool(1), "greet"));
}

#[test]
fn chains_that_the_budget_left_unrun_are_named_in_a_warning() {
    let chain = |name| Script::new(name, vec![ScriptedCall::new("one", Default::default(), None)]).unwrap();
    let options = SearchOptions { scripts: ["a", "b", "c"].map(chain).into(), ..with_calls(1) };
    let warnings = Fake::new(&["one"], |_, _, _, _| says("ok")).search(&options).warnings;
    assert_eq!(warnings, ["The budget ran out before 2 of your chains were run."]);
}

#[test]
fn probes_share_a_call_only_while_the_server_takes_them_all() {
    let is_packed = |input: &Input| input.probe.is_some() && input.payload().is_none() && !input.is_benign();
    let idle = Fake::new(&["idle"], |_, _, _, _| says("ok"));
    assert_eq!(idle.search(&with_calls(40)).rows[0].first_round_done, Some(true));
    assert!(idle.inputs_of("idle").iter().any(|input| is_packed(input)));

    // It refuses a line break in `first` before it would die of one in `second`.
    let picky = Fake::new(&["picky"], |_, call, _, _| {
        match ["first", "second"].map(|it| text(call, it).contains("\ncnry")) {
            [true, _] => refuses("no line breaks"),
            [_, true] => dies(),
            _ => says("ok"),
        }
    });
    let candidates = picky.search(&with_calls(60)).candidates;
    let crash = candidates.iter().find(|it| it.check.info.id == "crash").unwrap();
    assert_eq!(crash.witnesses[0].input.argument(), "/second");
}
