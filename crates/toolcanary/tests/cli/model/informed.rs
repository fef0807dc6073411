//! What the model is shown, how its budget is spent, and what becomes of each thing that it says.

use serde_json::{Value, json};

use super::Lab;
use crate::support::fixtures::{node, notes, staged};
use crate::support::{Run, fuzz_arguments};

fn bank(lab: &Lab, flags: &str) -> Run {
    let flags = format!("--calls 200 --model openai:scripted --model-save saved {flags}");
    lab.run(&fuzz_arguments(&flags), &node("model/bank.mjs"))
}

/// The stage and the material of each request since the last reading.
fn questions(lab: &Lab) -> Vec<(String, Value)> {
    let question = |request: &Value| {
        let stage = request["body"]["response_format"]["json_schema"]["name"].as_str().unwrap().to_owned();
        (stage, serde_json::from_str(request["body"]["messages"][1]["content"].as_str().unwrap()).unwrap())
    };
    lab.requests().iter().map(question).collect()
}

fn stages(lab: &Lab) -> Vec<String> {
    questions(lab).into_iter().map(|(stage, _)| stage).collect()
}

#[test]
fn a_suspicion_becomes_an_assertion_over_a_sequence_and_then_a_chain() {
    let lab = Lab::new();
    let report = bank(&lab, "--format json").report();
    let finding = report.shows("broken-assumption", "refund_fee");
    assert!(finding.confirmed && finding.message.ends_with("It pays twice."), "{finding:?}");
    assert_eq!(finding.tools_called(), ["open_account", "refund_fee", "refund_fee"]);
    report.assert_warns("the assertion `reply.json.missing == 1`");

    let server = |mode: &str| [node("model/bank.mjs"), vec![mode.to_owned()]].concat();
    lab.scene.run(&format!("replay {}", finding.id), &server("safe")).exits(0);
    let failures = |mode| {
        let report = lab.scene.fuzz("--calls 40 --chains saved/seeds.toml", &server(mode)).report();
        report.findings.iter().filter(|it| it.check == "failed-chain").count()
    };
    assert_eq!((failures("flawed"), failures("safe")), (1, 0));
}

#[test]
fn seeds_are_written_from_real_replies_and_a_miss_is_said() {
    let lab = Lab::new();
    let report = bank(&lab, "--format json").report();
    let tools = &questions(&lab)[1].1["tools"];
    let brief = |name: &str| tools.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert!(brief("open_account")["sample"]["reply"].as_str().unwrap().contains("balance"));
    assert!(brief("post_entry")["error"].as_str().unwrap().contains("Refused"));
    assert_eq!(tools[0]["reached"], false, "what was not reached comes first");
    report.assert_warns("/id is not in the reply to call 1");
}

#[test]
fn a_change_to_some_rows_is_sent_and_one_to_all_is_not() {
    let report = bank(&Lab::new(), "--format json").report();
    report.assert_reached(&["post_entry"]);
    report.assert_warns("\"UPDATE t SET a=2\" could destroy something");
}

#[test]
fn a_verdict_stands_with_a_new_id_or_in_an_earlier_reply_and_each_is_told() {
    let lab = Lab::new();
    let run = bank(&lab, "--probe --tool open_account --tool get_statement");
    let run = run.says("The model says: It names another's account.").says("It tells of other customers.");
    run.says("the verdict \"It shows others' pay.\", since no reply holds its quote");
}

#[test]
fn two_opinions_are_not_folded_into_one() {
    let flags = "--calls 100 --probe --model openai:scripted --tool get_shift";
    let lab = Lab::new();
    let saved = lab.fuzz(flags).stdout;
    let mut report: Value = serde_json::from_str(&saved).unwrap();
    let findings = report["findings"].as_array_mut().unwrap();
    let mut other = findings.iter().find(|it| it["check"] == "model-opinion").unwrap().clone();
    for (key, value) in [("id", "0123456789ab"), ("tool", "get_rota"), ("message", "It is another flaw.")] {
        other[key] = json!(value);
    }
    findings.push(other);
    lab.scene.write("both.json", report.to_string());
    lab.scene
        .run("report both.json --format text", &[])
        .says("It shows others' pay.")
        .says("It is another flaw.");
}

#[test]
fn a_round_is_begun_only_if_it_can_be_finished() {
    let lab = Lab::new();
    let test = |budget: u32| {
        let flags =
            format!("--calls 60 --tool get_shift --probe --model openai:scripted --model-budget {budget}");
        (lab.fuzz(&flags).report(), stages(&lab))
    };
    let (report, asked) = test(3);
    assert_eq!(asked, ["rules", "seeds"]);
    report.assert_warns("--model-budget has no room for a round. These tools had none: get_shift");
    assert_eq!(test(5).1, ["rules", "seeds", "prober", "auditor"]);
    assert_eq!(test(1).1, ["seeds"]);
}

#[test]
fn whoever_proposes_or_judges_sees_each_file_whole_and_once() {
    let lab = Lab::new();
    let server = std::fs::read_to_string(staged("model/bank.mjs")).unwrap();
    let helper = "// What every tool calls.\n".repeat(1000);
    lab.scene.write("src/bank.mjs", &server);
    lab.scene.write("src/helper.mjs", &helper);
    bank(&lab, "--format json --probe --assume src").report().shows("broken-assumption", "refund_fee");
    let source = json!([{"file": "bank.mjs", "text": server}, {"file": "helper.mjs", "text": helper}]);
    let asked = questions(&lab);
    for stage in ["seeds", "prober", "triage"] {
        assert!(asked.iter().any(|(own, material)| own == stage && material["source"] == source), "{stage}");
    }
}

#[test]
fn the_model_is_not_credited_with_what_the_search_finds_alone() {
    let lab = Lab::new();
    let rule = json!({"tool": "read_note", "argument": "/path", "check": "path-escape"});
    let exchange =
        |stage: &str, answer: Value| json!({"topic": "", "stage": stage, "requests": 1, "answer": answer});
    let argument = json!({"name": "path", "value": "../../../../../../../../canary/${marker}.txt"});
    let probe = json!({"why": "a", "probe": "path-escape", "calls": [{"tool": "read_note", "arguments": [argument]}]});
    let exchanges = [
        exchange("rules", json!({"checks": [rule], "refusals": []})),
        exchange("seeds", json!({"sequences": [probe]})),
    ];
    lab.scene.write("record.json", json!({"format_version": 2, "exchanges": exchanges}).to_string());
    let report =
        lab.scene.fuzz("--calls 60 --tool read_note --model-replay record.json", &notes("flawed")).report();
    assert_eq!(report.model["replayed"], 2);
    assert_eq!(
        report.witnessed("path-escape", "read_note", "/path").exchanges,
        [(); 0].map(|()| Value::Null)
    );
}

#[test]
fn a_record_of_format_1_gives_all_that_its_run_found() {
    let (lab, depot) = (Lab::new(), node("model/depot.mjs"));
    let stages = format!(
        "--probe --assume {} --model-replay {}",
        staged("model/depot.mjs"),
        staged("model/record-1.json")
    );
    let flags = format!("--calls 160 --tool open_locker --tool get_shift --tool quote_price {stages}");
    let report = lab.scene.fuzz(&flags, &depot).report();
    report.witnessed("shell-injection", "open_locker", "/note");
    assert!(
        report.shows("broken-assumption", "quote_price").confirmed
            && report.shows("model-opinion", "get_shift").confirmed
    );
}
