//! What a guard does when the collector behind `--otlp` does not take its records.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{Desk, at_home, mail};
use crate::support::fixtures::node;
use crate::support::{Scene, Talker};

/// Gives the next request this status line and these headers, and returns its body.
fn answer(collector: &TcpListener, head: &str) -> String {
    let mut reader = BufReader::new(collector.accept().unwrap().0);
    let lines: Vec<String> =
        (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let length = lines.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = String::new();
    (&mut reader).take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
    write!(reader.get_mut(), "HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n").unwrap();
    body
}

#[test]
fn a_busy_collector_gets_the_same_batch_again_and_holds_up_no_call() {
    let (scene, collector) = (Scene::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let flags = format!("--otlp http://{}", collector.local_addr().unwrap());
    let mut desk = Desk::before(&scene, &flags, &node("guard/desk.mjs"));
    let first = answer(&collector, "429 Too Many Requests\r\nRetry-After: 0");
    assert_eq!(answer(&collector, "503 Service Unavailable"), first);
    assert_eq!(answer(&collector, "503 Service Unavailable\r\nRetry-After: 200"), first);
    desk.request("initialize", json!({"capabilities": {}}));
    desk.allows("send_mail", mail("ann@mail.test", "Hello"));
}

#[test]
fn a_refusal_and_a_closed_port_are_each_told_once() {
    let (scene, collector) = (Scene::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let arguments = format!("guard --otlp http://{}", collector.local_addr().unwrap());
    let start =
        || Talker::start(&mut at_home(&scene, scene.toolcanary(&arguments, &node("guard/desk.mjs"))), true);
    let mut guard = start();
    let first = answer(&collector, "401 Unauthorized");
    assert!(guard.line().contains("HTTP status 401; check OTEL_EXPORTER_OTLP_HEADERS"));
    drop(guard.child.stdin.take());
    assert_ne!(answer(&collector, "401 Unauthorized"), first);
    assert_eq!(guard.lines.iter().filter(|line| line.contains("--otlp")).count(), 0);

    drop(collector);
    let mut guard = start();
    assert!(guard.line().contains("refused the connection"));
    drop(guard.child.stdin.take());
    assert_eq!(guard.lines.iter().filter(|line| line.contains("--otlp")).count(), 0);
}
