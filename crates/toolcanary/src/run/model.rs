//! A run's use of a model, from the flags to the files that it leaves.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcanary_guard::LocalModel;
use toolcanary_model::client::{Budget, DEFAULT_TIMEOUT, Event, Model, Record, Settings};
use toolcanary_report::{Adviser, Exchange, Question, Report};
use toolcanary_text::printable;

use crate::cli::model::ModelArguments;
use crate::exit::Failure;
use crate::files::ownership;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::files::user_file::{self, problem};
use crate::output::{tell, tell_each};

const SUBFOLDER: &str = "model";
const MAX_FILES: usize = 90;

/// A run's model, with the files that its answers are saved in.
pub struct Session {
    model: Arc<Model>,
    files: Arc<Files>,
}

/// Asks a model, with the secrets taken out of each question.
#[derive(Debug)]
struct Redacting(Arc<Model>);

impl Adviser for Redacting {
    fn ask(&self, question: &Question) -> Option<Exchange> {
        let mut question = question.clone();
        crate::redaction::json(&mut question.material);
        self.0.ask(&question)
    }

    fn questions_left(&self) -> usize {
        self.0.questions_left()
    }
}

/// Where the files go, and how each has fared.
struct Files {
    given: Option<PathBuf>,
    /// Answers cost money, so one run's never replace another's.
    stamp: String,
    saved: Mutex<Vec<(PathBuf, io::Result<()>)>>,
}

impl Session {
    /// `roles` are the stages that may have a model of their own.
    pub fn open(
        arguments: &ModelArguments,
        roles: &[(&'static str, &Option<String>)],
        interrupt: &Arc<AtomicBool>,
    ) -> Result<Option<Self>, Failure> {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace([':', 'Z'], "");
        let stamp = format!("{time}-{}", std::process::id());
        let files = Arc::new(Files { given: arguments.model_save.clone(), stamp, saved: Mutex::default() });
        let own = files.clone();
        let listener = move |event: Event| match event {
            Event::Asking(question) => {
                tell("model", &printable(format!("{} {}", question.stage, question.topic).trim_end()))
            }
            Event::Warning(warning) => tell("warning", warning),
            Event::Recorded(record) => own.save("record.json", &record.to_json()),
        };
        let model = match (&arguments.model_replay, &arguments.model) {
            (Some(path), _) => {
                let record = Record::parse(&user_file::text_of(path)?).map_err(|it| problem(path, it))?;
                Model::replay(record, listener)
            }
            (_, Some(name)) => {
                let settings = settings(name, arguments, roles, interrupt)?;
                Model::live(settings, listener).map_err(|error| Failure::bad_input(error.to_string()))?
            }
            _ => return Ok(None),
        };
        if let Some(folder) = &files.given {
            ownership::create_folders(folder, 0o777).map_err(|error| problem(folder, error))?;
        }
        Ok(Some(Self { model: Arc::new(model), files }))
    }

    pub fn adviser(&self) -> Arc<dyn Adviser> {
        Arc::new(Redacting(self.model.clone()))
    }

    pub fn url(&self) -> Option<String> {
        self.model.url().map(str::to_owned)
    }

    /// The main model as one that an agent can run on, if it is a program.
    pub fn as_local_model(&self) -> Option<LocalModel> {
        Some(Arc::new(self.model.as_chat()?))
    }

    pub fn save(&self, name: &str, text: &str) {
        self.files.save(name, text);
    }

    pub fn close(self, report: &mut Report) {
        let mut used = self.model.used();
        report.warnings.splice(..0, self.model.warnings());
        for (path, result) in self.files.saved.lock().drain(..) {
            match result {
                Ok(()) => used.files.push(path.display().to_string()),
                Err(error) => report.warnings.push(format!("{} could not be saved: {error}", path.display())),
            }
        }
        tell_each("wrote", &used.files);
        report.model = Some(used);
    }
}

fn settings(
    name: &str,
    arguments: &ModelArguments,
    roles: &[(&'static str, &Option<String>)],
    interrupt: &Arc<AtomicBool>,
) -> Result<Settings, Failure> {
    let bad = |flag: &str, text: &str, error| Failure::bad_input(format!("--{flag} {text}: {error}"));
    let model = name.parse().map_err(|error| bad("model", name, error))?;
    let mut by_stage = BTreeMap::new();
    for (role, name) in roles {
        if let Some(name) = name {
            by_stage.insert(*role, name.parse().map_err(|error| bad(&format!("{role}-model"), name, error))?);
        }
    }
    let price = match &arguments.model_price {
        Some(text) => Some(text.parse().map_err(|error| bad("model-price", text, error))?),
        None => None,
    };
    let ModelArguments { model_budget: requests, model_tokens: tokens, model_cost: cost, .. } = *arguments;
    Ok(Settings {
        model,
        by_stage,
        url: arguments.model_url.clone(),
        budget: Budget { requests, tokens, cost, price },
        timeout: arguments.model_timeout.unwrap_or(DEFAULT_TIMEOUT),
        interrupt: interrupt.clone(),
    })
}

impl Files {
    fn save(&self, name: &str, text: &str) {
        let (path, result) = match &self.given {
            Some(folder) => (folder.join(name), user_file::replace(&folder.join(name), text)),
            None => {
                let name = format!("{}.{name}", self.stamp);
                let write = |folder: StateDir| {
                    folder.write(&name, text.as_bytes()).and_then(|()| folder.keep_newest(MAX_FILES))
                };
                let result = StateDir::create(Path::new("."), SUBFOLDER).and_then(write);
                (Path::new(FOLDER_NAME).join(SUBFOLDER).join(&name), result)
            }
        };
        let mut saved = self.saved.lock();
        saved.retain(|(own, _)| *own != path);
        saved.push((path, result));
    }
}
