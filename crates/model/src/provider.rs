//! The two APIs: what is sent, and what is read from the response.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};
use toolcanary_report::Question;
use toolcanary_text::shorten;

use crate::answer::without_limits;
use crate::fault::{Error, Fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Provider {
    OpenAi,
    Anthropic,
}

/// `openai:NAME` or `anthropic:NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub(crate) provider: Provider,
    model: String,
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (provider, model) =
            text.trim().split_once(':').filter(|(_, it)| !it.is_empty()).ok_or(Error::Name)?;
        let provider = match provider.to_lowercase().as_str() {
            "openai" => Provider::OpenAi,
            "anthropic" => Provider::Anthropic,
            _ => return Err(Error::Name),
        };
        Ok(Self { provider, model: model.to_owned() })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let provider = if self.provider == Provider::OpenAi { "openai" } else { "anthropic" };
        write!(f, "{provider}:{}", self.model)
    }
}

/// What a server has turned out not to take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Dialect {
    /// Reasoning models take no temperature.
    fixed_temperature: bool,
    /// Nor the older name of the cap, which is the only one that some local servers heed.
    new_cap_name: bool,
}

impl Dialect {
    /// The dialect that a complaint asks for.
    pub fn after(self, complaint: &str) -> Self {
        Self {
            fixed_temperature: self.fixed_temperature || complaint.contains("temperature"),
            new_cap_name: self.new_cap_name || complaint.contains("max_completion_tokens"),
        }
    }
}

impl Provider {
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
        }
    }

    pub fn url_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::Anthropic => "ANTHROPIC_BASE_URL",
        }
    }

    pub fn own_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
        }
    }

    /// People give a base with or without the version, or the whole address.
    pub fn path(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let base =
            ["/chat/completions", "/messages"].iter().find_map(|end| base.strip_suffix(end)).unwrap_or(base);
        match self {
            Self::OpenAi if base.is_empty() => "/v1/chat/completions".to_owned(),
            Self::OpenAi => format!("{base}/chat/completions"),
            Self::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        }
    }

    pub fn headers(self, key: Option<&str>, is_own_service: bool) -> Vec<(String, String)> {
        let is_anthropic = self == Self::Anthropic;
        let all = [
            ("content-type", Some("application/json".to_owned())),
            ("accept", Some("application/json".to_owned())),
            ("authorization", key.map(|key| format!("Bearer {key}"))),
            ("anthropic-version", is_anthropic.then(|| "2026-10-21".to_owned())),
            // Servers that imitate an earlier version of that API look for the key here.
            ("x-api-key", key.filter(|_| is_anthropic && !is_own_service).map(str::to_owned)),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// Input and output tokens, if the response says.
    pub fn usage(self, response: &Value) -> Option<(u64, u64)> {
        let count = |key: &str| response["usage"][key].as_u64();
        match self {
            Self::OpenAi => count("prompt_tokens").zip(count("completion_tokens")),
            Self::Anthropic => {
                let cached =
                    ["cache_read_input_tokens", "cache_creation_input_tokens"].into_iter().filter_map(count);
                count("input_tokens")
                    .map(|own| cached.fold(own, u64::saturating_add))
                    .zip(count("output_tokens"))
            }
        }
    }

    pub fn text(self, response: &Value) -> Result<String, Fault> {
        let (text, refusal, ending) = match self {
            Self::OpenAi => {
                let choice = &response["choices"][0];
                let field = |name: &str| choice["message"][name].as_str().filter(|it| !it.is_empty());
                (field("content").map(str::to_owned), field("refusal"), &choice["finish_reason"])
            }
            Self::Anthropic => {
                let blocks = response["content"].as_array().into_iter().flatten();
                let texts = blocks.filter_map(|block| block["text"].as_str().map(str::to_owned));
                (texts.reduce(|all, next| all + &next), None, &response["stop_reason"])
            }
        };
        let refused = |said: &str| Err(Fault::Refusal(shorten(said, 200)));
        match (refusal, ending.as_str()) {
            (Some(said), _) => refused(said),
            (_, Some("refusal" | "content_filter")) => {
                refused(text.as_deref().unwrap_or("it gave no reason"))
            }
            (_, Some("length" | "max_tokens")) => Err(Fault::Malformed("it ran out of tokens".to_owned())),
            _ => text.ok_or_else(|| Fault::Malformed("it holds no text".to_owned())),
        }
    }
}

impl Name {
    pub(crate) fn request(&self, question: &Question, most_tokens: u64, dialect: Dialect) -> Value {
        let (schema, asked) =
            (question.schema.as_json(), json!({"role": "user", "content": question.material.to_string()}));
        let mut request = match self.provider {
            Provider::OpenAi => json!({
                "model": self.model,
                "messages": [{"role": "system", "content": question.instructions}, asked],
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": question.stage, "strict": true, "schema": schema},
                },
                if dialect.new_cap_name { "max_completion_tokens" } else { "max_tokens" }: most_tokens,
            }),
            // This API has no temperature and refuses limits on length, and servers that imitate it may ignore the format.
            Provider::Anthropic => json!({
                "model": self.model,
                "system": format!("{}\n\nAnswer with JSON alone, in this schema: {schema}", question.instructions),
                "messages": [asked],
                "output_config": {"format": {"type": "json_schema", "schema": without_limits(schema)}},
                "max_tokens": most_tokens,
            }),
        };
        if self.provider == Provider::OpenAi && !dialect.fixed_temperature {
            request["temperature"] = 0.into();
        }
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
        assert_eq!("openai:llama3:8b".parse::<Name>().unwrap().model, "llama3:8b");
        assert!(["gpt", "openai:", "other:x"].iter().all(|text| text.parse::<Name>().is_err()));
    }
}
