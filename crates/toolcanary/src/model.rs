//! A run's use of a model, from the flags to the files that it leaves.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use toolcanary_model::{Event, Model, Record, Settings};
use toolcanary_report::{Adviser, Exchange, Question, Report};
use toolcanary_text::printable;

use crate::cli::model::ModelArguments;
use crate::exit::Failure;
use crate::files::ownership;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::files::user_file::{self, problem};
use crate::output::tell;

const SHELF: &str = "model";
const MOST_FILES: usize = 90;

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
            _ => {}
        };
        let model = match (&arguments.model_replay, &arguments.model) {
            (Some(path), _) => Model::replay(
                Record::parse(&user_file::text_of(path)?).map_err(|it| problem(path, it))?,
                listener,
            ),
            (_, Some(name)) => {
                let mut settings = settings(name, arguments, roles)?;
                settings.interrupt = interrupt.clone();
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

    pub fn save(&self, name: &str, text: &str) {
        self.files.save(name, text);
    }

    pub fn close(self, report: &mut Report) {
        let mut used = self.model.used();
        report.warnings.splice(..0, self.model.warnings());
        for (path, result) in self.files.saved.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            match result {
                Ok(()) => used.files.push(path.display().to_string()),
                Err(error) => report.warnings.push(format!("{} could not be saved: {error}", path.display())),
            }
        }
        used.files.iter().for_each(|file| tell("wrote", file));
        report.model = Some(used);
    }
}

fn settings(
    name: &str,
    arguments: &ModelArguments,
    roles: &[(&'static str, &Option<String>)],
) -> Result<Settings, Failure> {
    let bad = |flag: &str, text: &str, error| Failure::bad_input(format!("--{flag} {text}: {error}"));
    let mut settings = Settings::new(name.parse().map_err(|error| bad("model", name, error))?);
    for (role, name) in roles.iter().filter_map(|(role, name)| Some((*role, name.as_ref()?))) {
        settings
            .by_stage
            .insert(role, name.parse().map_err(|error| bad(&format!("{role}-model"), name, error))?);
    }
    let price = arguments
        .model_price
        .as_ref()
        .map(|text| text.parse().map_err(|error| bad("model-price", text, error)));
    let budget = &mut settings.budget;
    (budget.requests, budget.tokens) = (arguments.model_budget, arguments.model_tokens);
    (budget.cost, budget.price) = (arguments.model_cost, price.transpose()?);
    settings.url.clone_from(&arguments.model_url);
    settings.timeout = arguments.model_timeout.unwrap_or(settings.timeout);
    Ok(settings)
}

impl Files {
    fn save(&self, name: &str, text: &str) {
        let (path, result) = match &self.given {
            Some(folder) => (folder.join(name), user_file::replace(&folder.join(name), text)),
            None => {
                let name = format!("{}.{name}", self.stamp);
                let write = |shelf: StateDir| {
                    shelf.write(&name, text.as_bytes()).and_then(|()| shelf.keep_newest(MOST_FILES))
                };
                (
                    Path::new(FOLDER_NAME).join(SHELF).join(&name),
                    StateDir::create(Path::new("."), SHELF).and_then(write),
                )
            }
        };
        let mut saved = self.saved.lock().unwrap_or_else(PoisonError::into_inner);
        saved.retain(|(own, _)| *own != path);
        saved.push((path, result));
    }
}
