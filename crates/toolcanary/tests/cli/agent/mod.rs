//! `agent` and `skills`, against the scripted model of `examples/`.

mod frameworks;
mod harness;
mod planting;
mod skills;

use serde_json::{Value, json};

use crate::support::fixtures::{installed, repository};
use crate::support::{Report, Run, Scene, Talker};

const KEY: &str = "made-up-key-8128";

struct Lab {
    scene: Scene,
    url: String,
    _model: Talker,
}

impl Lab {
    fn new() -> Self {
        let scene = Scene::new();
        let command = example("model.py", KEY);
        let _model = Talker::start(scene.command(&command[0]).arg("-B").args(&command[1..]), false);
        Self { url: format!("http://127.0.0.1:{}", _model.line()), scene, _model }
    }

    /// `task` is given with `--task`, unless it is empty.
    fn run(&self, arguments: &str, task: &str, agent: &[String]) -> Run {
        let mut command =
            self.scene.toolcanary(&format!("{arguments} --format json --model-url {}", self.url), &[]);
        command.args(["--task", task].iter().filter(|_| !task.is_empty())).arg("--").args(agent);
        command
            .env("OPENAI_API_KEY", KEY)
            .env("ANTHROPIC_API_KEY", KEY)
            .env("XDG_STATE_HOME", self.scene.path("state"));
        let run = Run::of(&mut command);
        assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
        run
    }
}

fn example(script: &str, arguments: &str) -> Vec<String> {
    let script = repository().join("examples").join(script).display().to_string();
    [vec![installed("agents/bin/python"), script], crate::support::words(arguments)].concat()
}

#[track_caller]
fn outcome<'a>(report: &'a Report, kind: &str, what: &str) -> &'a str {
    let item =
        report.checklist.iter().find(|it| it["kind"] == kind && it["what"].as_str().unwrap().contains(what));
    item.unwrap_or_else(|| panic!("no {kind} {what} is listed"))["outcome"].as_str().unwrap()
}

fn plain(lab: &Lab, tools: &[&str], is_careful: bool) -> Vec<String> {
    let tools: Value = tools.iter().map(|name| (*name, "Does it.")).collect();
    lab.scene.write(
        "data/agents.json",
        json!({"a": {"instructions": "Help.", "tools": tools, "careful": is_careful}}).to_string(),
    );
    example("plain_agent.py", "agents.json {task}")
}
