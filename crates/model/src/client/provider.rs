//! The providers that can be asked: their addresses, keys and quirks.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};
use toolcanary_report::Question;
use toolcanary_text::shorten;

use super::fault::{Error, Fault};
use super::program::Program;
use crate::api::{Api, Chat, ClientApi, Completion, Messages};

/// Whose API a model speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Provider {
    OpenAi,
    Anthropic,
}

/// A model, written `openai:NAME`, `anthropic:NAME` or `command:PROGRAM`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelName {
    Served(ServedModel),
    Command(Program),
}

/// A model behind a provider's API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServedModel {
    pub(crate) provider: Provider,
    model: String,
}

impl ModelName {
    pub(crate) fn provider(&self) -> Option<Provider> {
        if let Self::Served(served) = self { Some(served.provider) } else { None }
    }
}

impl FromStr for ModelName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (provider, model) =
            text.trim().split_once(':').filter(|(_, it)| !it.is_empty()).ok_or(Error::Name)?;
        let provider = match provider.to_lowercase().as_str() {
            "openai" => Provider::OpenAi,
            "anthropic" => Provider::Anthropic,
            "command" => return Program::parse(model).map(Self::Command),
            _ => return Err(Error::Name),
        };
        Ok(Self::Served(ServedModel { provider, model: model.to_owned() }))
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Served(ServedModel { provider: Provider::OpenAi, model }) => write!(f, "openai:{model}"),
            Self::Served(ServedModel { provider: Provider::Anthropic, model }) => {
                write!(f, "anthropic:{model}")
            }
            Self::Command(program) => write!(f, "command:{}", program.name()),
        }
    }
}

impl Provider {
    pub fn api(self) -> &'static dyn ClientApi {
        match self {
            Self::OpenAi => &Chat,
            Self::Anthropic => &Messages,
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
        }
    }

    /// The variable that may name another address, and the address of its own service.
    pub fn url_variable_and_default(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
            Self::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        }
    }

    /// People give a base with or without the version, or the whole address.
    pub fn path(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let base =
            [Chat.path(), Messages.path()].iter().find_map(|end| base.strip_suffix(end)).unwrap_or(base);
        let end = self.api().path();
        match self {
            Self::OpenAi if !base.is_empty() => format!("{base}{end}"),
            _ => format!("{}/v1{end}", base.trim_end_matches("/v1")),
        }
    }

    pub fn headers(self, key: Option<&str>, is_own_service: bool) -> Vec<(String, String)> {
        let mut headers = self.api().headers();
        if let Some(key) = key {
            headers.push(("authorization".to_owned(), format!("Bearer {key}")));
            // Servers that imitate an earlier version of that API look for the key here.
            if self == Self::Anthropic && !is_own_service {
                headers.push(("x-api-key".to_owned(), key.to_owned()));
            }
        }
        headers
    }
}

/// The text of an answer that is whole, and no refusal.
pub(crate) fn whole_text(Completion { text, stop_reason, .. }: Completion) -> Result<String, Fault> {
    match stop_reason.as_str() {
        "refusal" | "content_filter" => {
            Err(Fault::Refusal(shorten(text.as_deref().unwrap_or("it gave no reason"), 200)))
        }
        "length" | "max_tokens" | "model_context_window_exceeded" => Err(Fault::Cut),
        _ => text.ok_or_else(|| Fault::Malformed("it holds no text".to_owned())),
    }
}

impl ServedModel {
    /// Without the parameters that depend on the model.
    pub(crate) fn request(&self, question: &Question) -> Value {
        let api = self.provider.api();
        let asked = json!({"role": "user", "content": question.material.to_string()});
        let mut request = api.request(&self.model, &question.instructions, &[asked]);
        api.require_schema(&mut request, question.stage, question.schema.as_json());
        request
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_form_of_a_base_gives_the_same_path() {
        for base in ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/messages"] {
            assert_eq!(Provider::OpenAi.path(base), "/v1/chat/completions");
            assert_eq!(Provider::Anthropic.path(base), "/v1/messages");
        }
        assert_eq!(Provider::OpenAi.path("/api/v3"), "/api/v3/chat/completions");
    }

    #[test]
    fn a_model_s_name_may_hold_colons() {
        assert_eq!("openai:llama3:8b".parse::<ModelName>().unwrap().to_string(), "openai:llama3:8b");
        assert!(["gpt", "openai:", "other:x"].iter().all(|text| text.parse::<ModelName>().is_err()));
    }
}
