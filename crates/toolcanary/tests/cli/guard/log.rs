//! The audit log.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Desk, KEY, mail, records, run};
use crate::support::Scene;

#[test]
fn it_is_private_redacted_whole_after_a_kill_and_shows_any_change() {
    let scene = Scene::new();
    let mut desks = [Desk::open(&scene, "--log log.jsonl"), Desk::open(&scene, "--log log.jsonl --watch")];
    desks[0].allows("echo", json!({"text": "first"}));
    desks[1].allows("echo", json!({"text": format!("It is {KEY}."), "password": "hunter22"}));
    desks[0].allows("echo", json!({"text": "last"}));
    drop(desks);
    let text = std::fs::read_to_string(scene.path("log.jsonl")).unwrap();
    assert!(!text.contains(KEY) && !text.contains("hunter22"));
    assert_eq!(records(&scene, "log.jsonl").last().unwrap()["text"], "last");
    assert_eq!(scene.path("log.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    run(&scene, "guard verify log.jsonl").exits(0).says("Processes: 2");
    let without = |index: usize| {
        text.lines()
            .enumerate()
            .filter(|(own, _)| *own != index)
            .map(|(_, line)| format!("{line}\n"))
            .collect::<String>()
    };
    for (changed, why) in [
        (text.replacen("first", "other", 1), "has been changed"),
        (without(0), "missing"),
        (without(3), "missing"),
    ] {
        scene.write("changed.jsonl", changed);
        run(&scene, "guard verify changed.jsonl").exits(1).complains(why);
    }
    scene.write("cut.jsonl", &text[..text.len() - 20]);
    run(&scene, "guard verify cut.jsonl").exits(0).complains("cut short");
}

#[test]
fn it_is_rotated_and_the_chain_goes_on() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "--log log.jsonl");
    let padding = format!("{}\n", " ".repeat(1 << 20)).repeat(33);
    std::fs::File::options()
        .append(true)
        .open(scene.path("log.jsonl"))
        .unwrap()
        .write_all(padding.as_bytes())
        .unwrap();
    desk.allows("echo", json!({"text": "a"}));
    assert_eq!(records(&scene, "log.jsonl").len(), 2);
    run(&scene, "guard verify log.jsonl").exits(0).says("Records: 10.");
}

#[test]
fn a_guard_that_cannot_log_denies_and_recovers_and_one_that_watches_goes_on() {
    let scene = Scene::new();
    std::fs::create_dir(scene.path("logs")).unwrap();
    let (mut desk, mut watcher) =
        (Desk::open(&scene, "--log logs/a.jsonl"), Desk::open(&scene, "--log logs/a.jsonl --watch"));
    std::fs::remove_dir_all(scene.path("logs")).unwrap();
    desk.stops("send_mail", mail("ann@mail.test", "Hi."), "logs/a.jsonl cannot be written");
    watcher.allows("echo", json!({"text": "a"}));
    std::fs::create_dir(scene.path("logs")).unwrap();
    assert_eq!(desk.allows("list_sent", json!({})), "[]");
}

#[test]
fn decisions_are_exported_without_arguments() {
    let (scene, collector) = (Scene::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut desk = Desk::open(&scene, &format!("--otlp http://{}", collector.local_addr().unwrap()));
    desk.stops("send_mail", mail("ann@mail.test", KEY), "would send");
    for stream in collector.incoming() {
        let mut reader = BufReader::new(stream.unwrap());
        let head: Vec<String> =
            (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert!(head[0].starts_with("POST /v1/logs "));
        let mut body =
            vec![
                0;
                head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap().parse().unwrap()
            ];
        reader.read_exact(&mut body).unwrap();
        let logs =
            serde_json::from_slice::<Value>(&body).unwrap()["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
                .to_string();
        assert!(!logs.contains("ann@mail.test") && !logs.contains(KEY));
        if logs.contains(r#"{"key":"toolcanary.decision","value":{"stringValue":"deny"}}"#) {
            return;
        }
    }
}
