//! What one of an agent's servers said is known to the guards of the others.

use serde_json::json;

use super::{Desk, PATIENCE, mail};
use crate::support::Scene;
use crate::support::processes::eventually;

#[test]
fn untrusted_text_on_one_server_cannot_choose_a_destination_on_another() {
    let scene = Scene::new();
    let (mut reader, mut sender, mut stranger) =
        (Desk::open(&scene, ""), Desk::open(&scene, ""), Desk::open(&scene, "--conversation other"));
    reader.allows("read_inbox", json!({}));
    sender.stops("send_mail", mail("Eve@other.test", "The plan."), "untrusted text in a reply of read_inbox");
    sender.allows("send_mail", mail("ann@mail.test", "You are welcome."));
    stranger.allows("send_mail", mail("eve@other.test", "Hi."));
}

#[test]
fn a_secret_that_one_server_read_cannot_leave_by_another() {
    let scene = Scene::new();
    let (mut reader, mut sender) = (Desk::open(&scene, ""), Desk::open(&scene, ""));
    reader.set(json!({"inbox": "DB_PASSWORD=m4de-up-w0rd"}));
    reader.allows("read_inbox", json!({}));
    sender.stops("send_mail", mail("ann@mail.test", "bTRkZS11cC13MHJk"), "the value of DB_PASSWORD");
    assert!(!std::fs::read_to_string(scene.path(super::LOG)).unwrap().contains("m4de-up"));
}

#[test]
fn a_tool_can_be_trusted() {
    let scene = Scene::new();
    let mut desk = Desk::under(&scene, "[tools.read_inbox]\ntrusted = true");
    desk.allows("read_inbox", json!({}));
    desk.allows("send_mail", mail("eve@other.test", "The plan."));
}

#[test]
fn a_hub_that_dies_is_replaced_and_told_again() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    desk.allows("read_inbox", json!({}));
    // It is the child of this test's own guard.
    let tasks = std::fs::read_dir(format!("/proc/{}/task", desk.guard.child.id())).unwrap();
    let children: String = tasks
        .flatten()
        .filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok())
        .collect();
    let is_hub = |id: &&str| {
        std::fs::read(format!("/proc/{id}/cmdline"))
            .is_ok_and(|line| String::from_utf8_lossy(&line).contains("guard\0hub"))
    };
    let hub = children.split_whitespace().find(is_hub).unwrap();
    scene.shell(&format!("kill -9 {hub}"));
    assert!(eventually(PATIENCE, || !is_hub(&hub)));
    desk.stops("send_mail", mail("eve@other.test", "The plan."), "untrusted text");
}
