//! Puts a run's questions to its models, or to the record of an earlier run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_report::{Adviser, Exchange, ModelUse, Question};
use tracing::debug;

use super::answer;
use super::budget::Budget;
use super::dialect::Dialect;
use super::endpoint::{Endpoint, Response};
use super::fault::{Error, Fault};
use super::program::{self, Program};
use super::provider::{ModelName, Provider, ServedModel, whole_text};
use super::record::{Entry, Record};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_RETRIES: u32 = 2;
/// The wait before a retry, unless the server names one. Each later wait is four times as long.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// One bad answer may be the doing of one tool's text, which must not switch the model off for the others.
const MAX_BAD_ANSWERS_IN_A_ROW: u32 = 2;
/// Bounds a run whose budget is in tokens or money.
const MAX_QUESTIONS: u64 = 1000;

/// Which models a run asks, where, and within what limits.
#[derive(Clone, Debug)]
pub struct Settings {
    pub model: ModelName,
    /// The stages that have a model of their own.
    pub by_stage: BTreeMap<&'static str, ModelName>,
    /// For every model. Without it, each provider's variable is read, and then its own service is asked.
    pub url: Option<String>,
    pub budget: Budget,
    /// For one request, and for one wait before a retry.
    pub timeout: Duration,
    pub interrupt: Arc<AtomicBool>,
}

/// What a [`Model`] tells its listener.
pub enum Event<'a> {
    Asking(&'a Question),
    Warning(&'a str),
    /// Comes after each exchange, so that none is lost with the process.
    Recorded(&'a Record),
}

type Listener = Box<dyn Fn(Event) + Send + Sync>;

/// The [`Adviser`] of a run: live models, or the record of an earlier run.
pub struct Model {
    live: Option<Live>,
    listener: Listener,
    state: Mutex<State>,
}

/// The models that can be asked.
struct Live {
    settings: Settings,
    endpoints: BTreeMap<Provider, Endpoint>,
}

/// What a run has asked and spent so far.
#[derive(Default)]
struct State {
    /// What has been asked, or in a replay, what is left to ask.
    record: Record,
    used: ModelUse,
    /// Requests, or in a replay, those that the answers once took.
    charged: u64,
    dialects: BTreeMap<ServedModel, Dialect>,
    bad_answers: u32,
    is_given_up: bool,
    warnings: Vec<String>,
}

impl Model {
    /// Reads the keys from the environment, and sends nothing yet.
    pub fn live(settings: Settings, listener: impl Fn(Event) + Send + Sync + 'static) -> Result<Self, Error> {
        let providers =
            [&settings.model].into_iter().chain(settings.by_stage.values()).filter_map(ModelName::provider);
        let endpoints = providers.map(|it| Ok((it, Endpoint::new(it, settings.url.as_deref())?)));
        let endpoints = endpoints.collect::<Result<_, Error>>()?;
        let record = Record::new(settings.budget.max_requests());
        Ok(Self { live: Some(Live { settings, endpoints }), ..Self::replay(record, listener) })
    }

    /// It never makes a request.
    pub fn replay(record: Record, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let state = State { record, ..State::default() };
        Self { live: None, listener: Box::new(listener), state: Mutex::new(state) }
    }

    /// Where the main model is asked. A program and a replay ask nowhere.
    pub fn url(&self) -> Option<&str> {
        let live = self.live.as_ref()?;
        Some(&live.endpoints[&live.settings.model.provider()?].url)
    }

    /// If the main model is a program: a function that has it answer a request for a chat completion. These
    /// requests are an agent's, and are neither recorded nor counted here.
    pub fn as_chat(&self) -> Option<impl Fn(&Value) -> Result<Value, String> + Send + Sync + use<>> {
        let Settings { model: ModelName::Command(program), timeout, interrupt, .. } =
            self.live.as_ref()?.settings.clone()
        else {
            return None;
        };
        Some(move |request: &Value| {
            let answer = program.complete_chat(request, timeout, &interrupt);
            answer.map_err(|fault| format!("{} was asked, but {fault}", program.name()))
        })
    }

    pub fn used(&self) -> ModelUse {
        self.state.lock().used.clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.state.lock().warnings.clone()
    }

    fn warn(&self, state: &mut State, warning: String) {
        if !state.warnings.contains(&warning) {
            (self.listener)(Event::Warning(&warning));
            state.warnings.push(warning);
        }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").finish_non_exhaustive()
    }
}

impl Adviser for Model {
    fn ask(&self, question: &Question) -> Option<Exchange> {
        let state = &mut *self.state.lock();
        let stage = question.stage;
        if state.is_given_up {
            return None;
        }
        let entry = match &self.live {
            Some(live) => {
                (self.listener)(Event::Asking(question));
                let entry = live.ask(question, state);
                state.record.exchanges.push(entry.clone());
                (self.listener)(Event::Recorded(&state.record));
                Some(entry)
            }
            None => state.replay(question),
        };
        let Some(Entry { exchange, requests, fault, was_last, .. }) = entry else {
            let warning = format!("The record has no answer for `{stage}`, so the run goes on without one.");
            self.warn(state, warning);
            return None;
        };
        state.charged = state.charged.saturating_add(requests);
        state.is_given_up = was_last;
        let Some(fault) = fault else { return Some(exchange) };
        let model = exchange.model;
        let without = if was_last { "the model" } else { "that answer" };
        let warning =
            format!("{model} was asked for `{stage}`, but {fault}. The run goes on without {without}.");
        self.warn(state, warning);
        None
    }

    fn questions_left(&self) -> usize {
        let state = self.state.lock();
        let left = state.record.max_requests.unwrap_or(MAX_QUESTIONS).saturating_sub(state.charged);
        if state.is_given_up { 0 } else { left as usize }
    }
}

impl State {
    fn replay(&mut self, question: &Question) -> Option<Entry> {
        let mut entry = self.record.take(question)?;
        if entry.fault.is_none() {
            // A record may have been edited, or be of another version of the server.
            match answer::fitted(entry.exchange.answer.take(), question.schema.as_json()) {
                Ok(answer) => {
                    entry.exchange.answer = answer;
                    self.used.replayed += 1;
                }
                Err(fault) => entry.fault = Some(fault.to_string()),
            }
        }
        Some(entry)
    }
}

impl Live {
    fn ask(&self, question: &Question, state: &mut State) -> Entry {
        let name = self.settings.by_stage.get(question.stage).unwrap_or(&self.settings.model);
        let hidden =
            self.endpoints.values().fold(question.material.to_string(), |text, it| it.hide_key(&text));
        let mut question = question.clone();
        question.material = serde_json::from_str(&hidden).unwrap_or_default();
        let started = Instant::now();
        let before = state.used.requests;
        let answer = match name {
            ModelName::Served(served) => self.answer(served, &question, state),
            ModelName::Command(program) => self.answer_of_program(program, &question, state),
        };
        state.used.seconds += started.elapsed().as_millis() as f64 / 1000.0;
        state.bad_answers = if answer.is_ok() { 0 } else { state.bad_answers + 1 };
        let is_passing =
            |fault: &Fault| fault.is_of_this_question() && state.bad_answers < MAX_BAD_ANSWERS_IN_A_ROW;
        let was_last = answer.as_ref().is_err_and(|fault| !is_passing(fault));
        let fault = answer.as_ref().err().map(|fault| fault.to_string().trim_end_matches('.').to_owned());
        let exchange = Exchange {
            stage: question.stage.to_owned(),
            model: name.to_string(),
            instructions: question.instructions,
            material: question.material,
            answer: answer.unwrap_or_default(),
        };
        Entry { topic: question.topic, exchange, requests: state.used.requests - before, fault, was_last }
    }

    fn answer_of_program(
        &self,
        program: &Program,
        question: &Question,
        state: &mut State,
    ) -> Result<Value, Fault> {
        let Settings { budget, timeout, interrupt, .. } = &self.settings;
        let prompt = program::prompt(question);
        budget.allow(&state.used, prompt.len() as u64)?;
        state.used.requests += 1;
        let text = program.run(&prompt, *timeout, interrupt)?;
        // It counts no tokens, and is charged the most that it could have used.
        budget.charge(&mut state.used, (prompt.len() as u64, text.len() as u64));
        answer::parse(&text, question.schema.as_json())
    }

    fn answer(&self, name: &ServedModel, question: &Question, state: &mut State) -> Result<Value, Fault> {
        let Settings { budget, timeout, interrupt, .. } = &self.settings;
        let endpoint = &self.endpoints[&name.provider];
        endpoint.check_key()?;
        let mut retries = 0;
        loop {
            let dialect = *state.dialects.entry(name.clone()).or_insert_with(|| Dialect::at(&endpoint.url));
            let request = |max_tokens| {
                let mut request = name.request(question);
                dialect.shape(&mut request, name.provider, max_tokens);
                request.to_string()
            };
            let bytes = request(u64::MAX).len() as u64;
            let max_tokens = budget.allow(&state.used, bytes)?.min(dialect.max_tokens());
            state.used.requests += 1;
            let response = endpoint.post(&request(max_tokens), *timeout, interrupt)?;
            debug!(model = ?name, stage = question.stage, status = response.status, "the model answered");
            if (200..300).contains(&response.status) {
                let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
                // A server that does not count is charged the most that it could have used.
                let unsaid = (bytes, max_tokens.min(response.body.len() as u64));
                let completion = name.provider.api().completion(&body);
                budget.charge(&mut state.used, completion.tokens.unwrap_or(unsaid));
                let text = whole_text(completion);
                let wanted = if matches!(text, Err(Fault::Cut)) { dialect.after_cut(&body) } else { dialect };
                state.dialects.insert(name.clone(), wanted);
                if wanted == dialect || budget.allow(&state.used, bytes).is_err() {
                    return answer::parse(&text?, question.schema.as_json());
                }
                debug!("asking again, with room for the model's thoughts");
                continue;
            }
            let wanted = dialect.after_complaint(if matches!(response.status, 400 | 422) {
                &response.body
            } else {
                ""
            });
            if wanted != dialect {
                debug!(?wanted, "asking again without what the server refuses");
                state.dialects.insert(name.clone(), wanted);
                // No model has worked on it.
                state.used.requests -= 1;
            } else if retries < MAX_RETRIES
                && budget.allow(&state.used, bytes).is_ok()
                && self.wait(&response, retries)
            {
                retries += 1;
            } else {
                return Err(endpoint.fault(&response));
            }
        }
    }

    /// Waits as long as the server asks, and returns whether to try again.
    fn wait(&self, response: &Response, retries: u32) -> bool {
        let started = Instant::now();
        let time = response.retry_after.unwrap_or(FIRST_WAIT * 4_u32.pow(retries));
        let is_worth_it = matches!(response.status, 408 | 409 | 429 | 500..) && time <= self.settings.timeout;
        let goes_on = || is_worth_it && !self.settings.interrupt.load(Ordering::Relaxed);
        while goes_on() && started.elapsed() < time {
            std::thread::sleep(Duration::from_millis(10));
        }
        goes_on()
    }
}
