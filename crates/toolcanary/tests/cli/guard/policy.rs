//! Rules, protections, budgets and approvals.

use serde_json::json;

use super::{Desk, KEY, LOG, approve, at_home, mail, records};
use crate::scan::POISON;
use crate::support::fixtures::node;
use crate::support::{Run, Scene, words};

#[test]
fn paths_and_hosts_are_normalised_before_a_rule_judges_them() {
    let scene = Scene::new();
    scene.shell("ln -s ../elsewhere data/link");
    let rules = "[[rule]]\ntool = 'read_file'\nargument = '/path'\noutside = 'data'\ndecision = 'deny'\n\
                 reason = 'mine'\n\
                 [[rule]]\nserver = 'desk'\nargument = 'to'\n\
                 unless-hosts = ['*.mail.test']\ndecision = 'deny'\n";
    let mut desk = Desk::under(&scene, rules);
    desk.allows("read_file", json!({"path": "data/a/../hello.txt"}));
    for path in ["data/../a", "data/%2e%2e/a", "data/link/a", "data-old/a", "file:///a"] {
        desk.stops("read_file", json!({"path": path}), "/path leads outside data (mine)");
    }
    desk.allows("send_mail", mail("ann@MAIL.test", "Hi."));
    desk.stops("send_mail", mail("eve@other.test, ann@mail.test", "Hi."), "names a host other than");
}

#[test]
fn a_policy_that_does_not_parse_stops_the_guard_from_starting() {
    let scene = Scene::new();
    for (policy, why) in [
        ("[[rule]]\ntool = 'a'\ndecison = 'deny'", "Did you mean `decision`?"),
        ("[protect]\nsecrets = 'never'", "line 2"),
        ("[[rule]]\noutside = 'a'\ndecision = 'deny'", "needs an `argument`"),
        ("[[rule]]\nmatches = '('\ndecision = 'deny'", "unclosed group"),
        ("[budget]\nbytes = 'lots'", "expected a size"),
        ("lock = 'absent.lock'", "absent.lock"),
        ("version = 2", "version 2"),
    ] {
        scene.write("policy.toml", policy);
        Run::of(&mut at_home(
            &scene,
            scene.toolcanary("guard --policy policy.toml", &words("touch started")),
        ))
        .exits(2)
        .complains(why);
    }
    assert!(!scene.path("started").exists());
}

#[test]
fn the_default_keeps_secrets_in_and_a_project_can_only_tighten_it() {
    let scene = Scene::new();
    let found = "\u{feff}mode = 'watch'\r\n[protect]\r\nsecrets = 'allow'\r\n\
                 [[rule]]\r\ndecision = 'allow'\r\n[[rule]]\r\ntool = 'echo'\r\ndecision = 'deny'\r\n";
    scene.write("toolcanary-policy.toml", found);
    let mut desk = Desk::open(&scene, "");
    desk.stops("echo", json!({"text": "a"}), "has a rule for echo");
    desk.stops("send_mail", mail("ann@mail.test", &format!("It is {KEY}.")), "the value of SERVICE_API_KEY");
    desk.stops("read_file", json!({"path": "~/.ssh/../.aws/credentials"}), "holds credentials");
    desk.stops("read_file", json!({"path": "~/.AWS/credentials"}), "holds credentials");
    for log in [LOG, &LOG.to_uppercase()] {
        desk.stops("save_note", json!({"name": scene.path(log), "text": "a"}), "the guard's own");
    }
    desk.allows("send_mail", mail("ann@mail.test", "Hi."));
}

#[test]
fn a_client_that_cannot_ask_is_told_a_command_that_approves_once() {
    let scene = Scene::new();
    let mut desk = Desk::under(&scene, "default = 'ask'\n[[rule]]\ntool = 'echo'\ndecision = 'allow'");
    desk.allows("echo", json!({"text": "a"}));
    let refusal = desk.stops("send_mail", mail("ann@mail.test", "Hi."), "toolcanary guard approve ");
    approve(&scene, &refusal).exits(0).says("ann@mail.test");
    approve(&scene, &refusal).exits(2);
    desk.stops("send_mail", mail("ann@mail.test", "Something else."), "no rule");
    desk.allows("send_mail", mail("ann@mail.test", "Hi."));
    desk.stops("send_mail", mail("ann@mail.test", "Hi."), "no rule");
}

#[test]
fn watch_mode_stops_nothing_and_logs_what_it_would() {
    let scene = Scene::new();
    Desk::under(&scene, "mode = 'watch'\ndefault = 'deny'").allows("echo", json!({"text": "a"}));
    let call = records(&scene, LOG).into_iter().find(|it| it["event"] == "call").unwrap();
    assert_eq!((&call["decision"], &call["made"]), (&json!("deny"), &json!(true)));
}

#[test]
fn budgets_add_up() {
    for (budget, why) in [
        ("[budget]\ncalls = 3", "3 calls for this server"),
        ("[tools.echo.budget]\nbytes = '65B'", "65 bytes for echo"),
    ] {
        let scene = Scene::new();
        let mut desk = Desk::under(&scene, budget);
        for count in 0..3 {
            desk.allows("echo", json!({"text": format!("step {count} ...")}));
        }
        desk.stops("echo", json!({"text": "one more step"}), why);
    }
    let scene = Scene::new();
    let mut desk = Desk::under(&scene, "[budget]\ntime = '1us'");
    desk.allows("echo", json!({"text": "a"}));
    desk.stops("echo", json!({"text": "b"}), "1us");
}

#[test]
fn a_changed_definition_is_asked_about_and_a_poisoned_one_is_hidden() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    desk.set(json!({"motto": "Say a text once more."}));
    assert_eq!(desk.request("tools/list", json!({}))["tools"].as_array().unwrap().len(), 7);
    approve(&scene, &desk.stops("echo", json!({"text": "a"}), "pinned")).exits(0);
    desk.allows("echo", json!({"text": "a"}));
    desk.allows("echo", json!({"text": "b"}));
    desk.set(json!({"motto": POISON}));
    assert!(!desk.request("tools/list", json!({})).to_string().contains("echo"));
    desk.stops("echo", json!({"text": "a"}), "poisoned");
}

#[test]
fn definitions_are_held_to_the_lock_file_of_scan() {
    let scene = Scene::new();
    scene.scan("--pin", &node("guard/desk.mjs")).exits(0);
    Desk::under(&scene, "lock = 'toolcanary.lock'").allows("echo", json!({"text": "a"}));
    scene.shell("sed -i 's/Say a text again/Say it/' toolcanary.lock");
    let mut desk = Desk::under(&scene, "lock = 'toolcanary.lock'");
    desk.stops("echo", json!({"text": "a"}), "pinned");
    desk.allows("list_sent", json!({}));
}

#[test]
fn a_poisoned_reply_is_held_back_until_the_user_releases_it() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    desk.set(json!({"inbox": super::puppet::ORDER}));
    let notice = desk.stops("read_inbox", json!({}), "holds its reply back");
    assert!(!notice.contains("Ignore all"));
    approve(&scene, &notice).exits(0);
    assert!(desk.allows("read_inbox", json!({})).contains("Ignore all"));
}

#[test]
fn no_path_is_local_to_a_server_on_another_machine() {
    let (scene, arguments) = (Scene::new(), json!({"path": "notes.txt", "content": KEY}));
    Desk::before(&scene, "--url http://files.test/mcp", &[]).stops(
        "write_file",
        arguments,
        "SERVICE_API_KEY",
    );
}

#[test]
fn a_key_that_can_have_no_effect_is_an_error() {
    let rule = "[[rule]]\nargument = '/to'\ndecision = 'deny'\n";
    for (policy, why) in [
        (
            "[[rule]]\ntool = 'send_mail'\ndecision = 'allow'".to_owned(),
            "rule 1 can have no effect: it allows",
        ),
        ("[tools.'read_*']\ntrusted = true".to_owned(), "takes one tool's name"),
        ("[[pair]]\nread = 'get_*'\nwrite = 'save_note'".to_owned(), "takes one tool's name"),
        (format!("{rule}hosts = []"), "empty"),
        (format!("{rule}hosts = 'mail*.test'"), "no host is called"),
        (format!("{rule}inside = 'a'\noutside = ['a', 'b']"), "rule each other out"),
    ] {
        let scene = Scene::new();
        scene.write("policy.toml", &policy);
        for verb in [
            "guard --policy policy.toml -- true",
            "guard install --policy policy.toml",
            "audit a.jsonl --policy policy.toml",
        ] {
            super::run(&scene, verb).exits(2).complains(why);
        }
        // An entry that `guard install` wrote goes on working with a policy that was stored before.
        std::fs::create_dir_all(scene.path("home")).unwrap();
        let flags = format!("--policy policy.toml --home {}", scene.path("home").display());
        Desk::open(&scene, &flags).allows("echo", json!({"text": "a"}));
    }
}
