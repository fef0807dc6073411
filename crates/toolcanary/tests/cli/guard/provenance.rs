//! What one of an agent's servers said is known to the guards of the others.

use serde_json::json;

use super::{Desk, mail};
use crate::support::Scene;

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
