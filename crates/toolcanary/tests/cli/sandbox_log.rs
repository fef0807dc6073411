//! What `-v` shows of the sandbox.

use crate::support::Scene;

#[test]
fn a_failed_start_is_logged_from_its_plan_to_its_end() {
    let scene = Scene::new();
    // Far more follows the cause than an error quotes, and the cause comes in two writes.
    let script = "printf 'the real ' >&2; sleep 0.2; echo cause >&2; seq 3000 >&2; exit 7";
    scene.write_script("server/start", script);
    let run = scene.fuzz("-v --env COLOUR=ultramarine", &["server/start".to_owned()]).exits(3);
    let run = run.complains("planned a command").complains("\"COLOUR\"").complains("line=the real cause");
    let run = run.complains("the server exited with status 7");
    assert!(!run.stderr.contains("ultramarine"), "{}", run.stderr);
}
