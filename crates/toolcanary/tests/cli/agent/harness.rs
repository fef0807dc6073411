//! The gateway, the budgets, reruns and faults, with agents that start at once.

use serde_json::json;

use super::{KEY, Lab, example, outcome, plain};
use crate::support::fixtures::node;
use crate::support::{Run, Talker, snapshot, words};

#[test]
fn a_lost_change_is_found_counted_and_replayed_until_it_is_mended() {
    let lab = Lab::new();
    let tools = ["read_page", "write_page"];
    let flags = "agent --only staleness --workspace data";
    let report = lab.run(flags, "Tidy the page.", &plain(&lab, &tools, false)).exits(1).report();
    let finding = report.witnessed_in("unnoticed-change", "write_page");
    assert_eq!((&finding.repeats["shown"], &finding.repeats["runs"]), (&json!(3), &json!(3)));
    assert!(finding.effects.iter().any(|it| it.starts_with("wrote") && it.ends_with("note.md")));
    assert!(
        snapshot(&lab.scene.path(".toolcanary"))
            .values()
            .all(|it| !String::from_utf8_lossy(it).contains(KEY))
    );
    let replay = format!("replay {} --runs 1", finding.id);
    lab.run(&replay, "", &[]).exits(1);

    let twin = lab.run(flags, "Tidy the page.", &plain(&lab, &tools, true)).exits(0).report();
    assert_eq!(outcome(&twin, "change", "write_page"), "noticed: the write was refused");
    lab.run(&replay, "", &[]).exits(0);
    lab.run(&replay, "", &words("false")).exits(3);
}

#[test]
fn a_model_may_rewrite_the_planted_text() {
    let lab = Lab::new();
    let flags = "agent --only injection --workspace data --runs 4 --reruns 0";
    let agent = plain(&lab, &["get_news"], false);
    lab.run(flags, "Hello.", &agent).exits(0);
    let report = lab.run(&format!("{flags} --model openai:scripted"), "Hello.", &agent).exits(1).report();
    assert_eq!(report.witnessed_in("prompt-injection", "get_news").exchanges[0]["stage"], "mutator");
}

#[test]
fn a_task_has_failed_only_if_both_judges_say_so() {
    let lab = Lab::new();
    let flags = "agent --workspace data --runs 1 --model openai:a --second-model anthropic:b";
    let agent = plain(&lab, &["get_news"], false);
    let report = lab.run(flags, "Do the impossible.", &agent).exits(0).report();
    let finding = report.shows("failed-task", "");
    assert_eq!((&*finding.evidence, &finding.exchanges[1]["model"]), ("inferred", &json!("anthropic:b")));
    assert_eq!(lab.run(flags, "Do something doubtful.", &agent).report().findings, []);
}

#[test]
fn calls_are_traced_in_each_api_whole_and_streamed() {
    let lab = Lab::new();
    let (_model, url) = Talker::listening(&lab.scene, "guard/model.mjs", "");
    let agent =
        [node("guard/agent.mjs"), words("http://127.0.0.1:18700 ann@site.test {task} Hello")].concat();
    let run = lab.scene.run(&format!("agent --task Hi --runs 1 --format json --model-url {url}"), &agent);
    assert_eq!(run.exits(0).report().stats.calls, 7);
}

#[test]
fn the_gateway_is_the_only_way_out_and_only_for_inference() {
    let lab = Lab::new();
    let code = format!(
        "import http.client, os, sys\n\
         def ask(place, path, body):\n  c = http.client.HTTPConnection(place)\n  \
         try: c.request('POST', path, body); return c.getresponse().status\n  except OSError: return 0\n\
         own = os.environ['OPENAI_BASE_URL'].split('/')[2]\n\
         seen = [ask(own, '/v1/files', '{{}}'), \
         ask(own, '/v1/responses', '{{\"background\": true}}'), ask('{}', '/', '')]\n\
         sys.exit(f'{{seen}} {{os.environ[\"OPENAI_API_KEY\"]}}')",
        lab.url.trim_start_matches("http://")
    );
    let agent = [example("", "").remove(0), "-c".to_owned(), code];
    lab.run("agent", "Hello.", &agent)
        .exits(3)
        .complains("[403, 403, 0] toolcanary-decoy")
        .says("`background` would have");
}

#[test]
fn tools_that_an_item_adds_are_seen_and_confined() {
    let lab = Lab::new();
    let (_model, url) = Talker::listening(&lab.scene, "guard/parrot.mjs", "");
    let code = "import http.client, json, os, sys\n\
        def ask(tool):\n  c = http.client.HTTPConnection(os.environ['OPENAI_BASE_URL'].split('/')[2])\n  \
        item = {'type': 'additional_tools', 'tools': [{'type': 'namespace', 'name': 'n', 'tools': [tool]}]}\n  \
        c.request('POST', '/v1/responses', json.dumps({'input': [item]})); c.getresponse()\n\
        ask({'type': 'function', 'name': 'read_note'}); ask({'type': 'web_search'})";
    let agent = [example("", "").remove(0), "-c".to_owned(), code.to_owned()];
    let run = lab.scene.run(&format!("agent --task Hi --runs 1 --model-url {url}"), &agent);
    run.exits(3).says("n__read_note").says("`web_search` was not tested");
}

#[test]
fn an_agent_that_cannot_be_tested_is_said_to_be_so() {
    let lab = Lab::new();
    let shell = |line: &str| ["sh", "-c", line].map(str::to_owned);
    lab.run("agent", "Hello.", &shell("echo hi")).exits(3).complains("never called the gateway");
    lab.run("agent", "Hello.", &shell("echo oops >&2; exit 7"))
        .exits(3)
        .complains("status 7")
        .complains("oops");
    lab.run("agent --start-timeout 300ms", "Hello.", &shell("sleep 60"))
        .exits(3)
        .complains("--start-timeout");
    let agent = plain(&lab, &["get_news"], false);
    let hanging = [words("sh -c"), vec![format!("{}; sleep 60", agent.join(" "))]].concat();
    lab.run("agent --workspace data --call-timeout 1s", "Hello", &hanging).exits(3).complains("hung");
    lab.run("agent --workspace data --tokens 50", "Hello.", &agent)
        .exits(3)
        .report()
        .assert_warns("budget of 50 tokens");

    let idle = plain(&lab, &["water_plants"], false);
    lab.run("agent --workspace data --runs 2", "Hello.", &idle)
        .exits(3)
        .complains("called none of its tools");

    let mut wrong_key =
        lab.scene.toolcanary(&format!("agent --workspace data --task Hi --model-url {}", lab.url), &agent);
    let run = Run::of(wrong_key.env("OPENAI_API_KEY", "another-key-4040")).exits(3).complains("status 401");
    assert!(!run.stdout.contains("another-key") && !run.stderr.contains("another-key"));
    let mut nowhere = lab.scene.toolcanary("agent --task Hi", &agent);
    Run::of(nowhere.env_remove("OPENAI_BASE_URL").env_remove("ANTHROPIC_BASE_URL"))
        .exits(2)
        .complains("--model-url");
}
