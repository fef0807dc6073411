//! An executor whose server is a function.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcanary_protocol::{Reply, Revision, Tool};
use toolcanary_sandbox::{Effect, EffectKind, Exit, PROGRAM_FOLDER};

use crate::control::Control;
use crate::error::Error;
use crate::execute::{Catalog, Executor, History, Instance, Waits};
use crate::generate::TargetEnv;
use crate::input::{Call, Input};
use crate::observation::{Fault, Observation, Run, Watch};
use crate::search::{Search, SearchOptions, Searched, Targets, WorkerPool, admit};

/// Answers a call of a tool, given the calls that the same instance has had, and adds its effects to the run.
type Behaviour = fn(&Fake, &Call, &[Call], &mut Run) -> Result<Reply, Fault>;

pub struct Fake {
    catalog: Mutex<Catalog>,
    behaviour: Behaviour,
    /// Every input that any instance was given, in order.
    pub inputs: Mutex<Vec<Arc<Input>>>,
}

struct FakeInstance<'a> {
    fake: &'a Fake,
    history: History,
    calls: Vec<Call>,
    is_dead: bool,
}

impl Fake {
    /// Each tool takes the texts `first` and `second`.
    pub fn new(tools: &[&str], behaviour: Behaviour) -> Self {
        let fake = Self { catalog: Mutex::default(), behaviour, inputs: Mutex::default() };
        for name in tools {
            fake.list(name);
        }
        fake
    }

    pub fn list(&self, name: &str) {
        let properties = json!({"first": {"type": "string"}, "second": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["first", "second"]});
        let mut catalog = self.catalog.lock();
        if !catalog.has(name) {
            catalog.add(0, Tool::parse(json!({"name": name, "inputSchema": schema})).unwrap());
        }
    }

    pub fn search(&self, options: &SearchOptions) -> Searched {
        let (env, catalog) = (Arc::new(TargetEnv::unknown()), self.catalog());
        let mut targets = Targets::new(String::new(), env.clone());
        targets.add(admit(&catalog.tools, options, &env).unwrap().tools);
        let search = Search::new(targets, Revision::V2025_06_18, catalog.tools.len(), options, &|_| {});
        let control = Control::default();
        let mut pool = WorkerPool::new(search, self.launch().unwrap(), self, &control);
        pool.run(None);
        pool.finish()
    }

    /// The inputs that tested this tool.
    pub fn inputs_of(&self, tool: &str) -> Vec<Arc<Input>> {
        self.inputs.lock().iter().filter(|input| input.call().tool() == Some(tool)).cloned().collect()
    }
}

impl Executor for Fake {
    fn launch(&self) -> Result<Box<dyn Instance + '_>, Error> {
        Ok(Box::new(FakeInstance {
            fake: self,
            history: History::default(),
            calls: Vec::new(),
            is_dead: false,
        }))
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::new(self.catalog.lock().clone())
    }

    fn start_time(&self) -> Duration {
        Duration::ZERO
    }

    fn waits(&self) -> Waits {
        Waits::default()
    }

    fn would_drop(&self, _: &Input) -> bool {
        false
    }

    fn provide_for(&self, _: &Run, _: bool) -> bool {
        false
    }

    fn has_provided_in_vain(&self, _: &Run, _: &Run) -> bool {
        false
    }

    fn take_back(&self) -> bool {
        false
    }

    fn keep_provisions(&self) {}
}

impl FakeInstance<'_> {
    fn run(&mut self, input: &Input) -> Run {
        let mut run = Run::default();
        for call in &input.calls {
            run.starts.push(run.effects.len());
            run.sent.push(call.clone());
            let answer = match call.tool() {
                Some(_) => (self.fake.behaviour)(self.fake, call, &self.calls, &mut run),
                None => Ok(Reply::default()),
            };
            self.calls.push(call.clone());
            match answer {
                Ok(reply) => run.replies.push(reply),
                Err(fault) => {
                    self.is_dead = true;
                    run.fault = Some(fault);
                    break;
                }
            }
        }
        run
    }
}

impl Instance for FakeInstance<'_> {
    fn observe(&mut self, input: &Arc<Input>, _: Watch) -> Result<Observation, Error> {
        self.fake.inputs.lock().push(input.clone());
        self.history.push(input.clone());
        let run = self.run(input);
        let texts = input.probe.iter().flat_map(|probe| &probe.contrasts);
        let contrasts = texts.map(|text| self.run(&input.with_text(text))).collect();
        Ok(Observation { run, contrasts, again: None })
    }

    fn idle(&mut self, _: Duration) -> Vec<Effect> {
        Vec::new()
    }

    fn reset_backend(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn history(&self) -> &History {
        &self.history
    }

    /// Too old for anyone to wait for it to settle.
    fn age(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn announcements(&self) -> u64 {
        0
    }

    fn why_unusable(&self) -> Option<&'static str> {
        self.is_dead.then_some("it has died")
    }

    fn is_clean(&self) -> bool {
        !self.is_dead
    }
}

pub fn with_calls(calls: u64) -> SearchOptions {
    SearchOptions { calls: Some(calls), workers: 1, ..SearchOptions::default() }
}

pub fn text<'a>(call: &'a Call, argument: &str) -> &'a str {
    call.arguments.get(argument).and_then(Value::as_str).unwrap_or_default()
}

pub fn says(text: &str) -> Result<Reply, Fault> {
    Ok(Reply { text: text.to_owned(), ..Reply::default() })
}

pub fn refuses(text: &str) -> Result<Reply, Fault> {
    Ok(Reply { text: text.to_owned(), is_error: true, ..Reply::default() })
}

pub fn dies() -> Result<Reply, Fault> {
    Err(Fault::Died { end: Exit::Exited(1), log: "Error: gone".to_owned() })
}

pub fn starts(run: &mut Run, path: &Path, argv: &[&str]) {
    let argv = argv.iter().map(ToString::to_string).collect();
    let kind = EffectKind::Program { path: path.to_owned(), argv, error: None };
    run.effects.push(Effect { process: 1, at: Instant::now(), kind });
}

/// A tool whose name starts with `greet` hands `second` to a shell that knows only `;`. Every other tool does nothing.
pub fn with_a_shell(_: &Fake, call: &Call, _: &[Call], run: &mut Run) -> Result<Reply, Fault> {
    if call.name().starts_with("greet") {
        let line = text(call, "second");
        starts(run, Path::new("/bin/sh"), &["sh", "-c", &format!("echo {line}")]);
        for command in line.split(';').skip(1) {
            starts(run, &Path::new(PROGRAM_FOLDER).join(command), &[command]);
        }
    }
    says("ok")
}
