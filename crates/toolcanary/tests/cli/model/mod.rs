//! A model's help, against a scripted one. This proves the plumbing, and says nothing of recall.

mod command;
mod faults;
mod informed;
mod reasoning;
mod stages;
mod vendors;

use serde_json::Value;

use crate::support::fixtures::node;
use crate::support::{Run, Scene, Talker, fuzz_arguments};

const PROVIDERS: [&str; 2] = ["openai", "anthropic"];
const KEY: &str = "made-up-key-5150";
const LOG: &str = "requests.jsonl";

/// A scene with the scripted model beside it.
struct Lab {
    scene: Scene,
    url: String,
    _model: Talker,
}

impl Lab {
    fn new() -> Self {
        let scene = Scene::new();
        scene.write(LOG, "");
        let (_model, url) = Talker::listening(&scene, "model/scripted.mjs", LOG);
        Self { scene, url, _model }
    }

    fn run(&self, arguments: &str, server: &[String]) -> Run {
        let mut command = self.scene.toolcanary(&format!("{arguments} --model-url {}", self.url), server);
        let run = Run::of(command.env("OPENAI_API_KEY", KEY).env("ANTHROPIC_API_KEY", KEY));
        assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
        run
    }

    fn fuzz(&self, flags: &str) -> Run {
        self.run(&fuzz_arguments(&format!("--format json {flags}")), &node("model/depot.mjs"))
    }

    /// Those since the last reading.
    fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.scene.path(LOG)).unwrap();
        self.scene.write(LOG, "");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
