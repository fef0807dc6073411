//! What a model has turned out to take and to need, which shapes each later request to it.

use serde_json::Value;

use super::provider::Provider;
use crate::api::items;

const MAX_ANSWER_TOKENS: u64 = 8192;
/// The cap counts a model's thoughts too.
const MAX_TOKENS_WITH_THOUGHTS: u64 = 4 * MAX_ANSWER_TOKENS;

/// The parameters of the requests to one model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Dialect {
    /// Reasoning models take no temperature.
    fixed_temperature: bool,
    /// Nor the older name of the cap, which is the only one that some local servers heed.
    new_cap_name: bool,
    /// Its thoughts have cut an answer off, so it is given more room and asked for less effort.
    thinks_long: bool,
    refuses_effort: bool,
    refuses_more_room: bool,
}

impl Dialect {
    /// The dialect to begin with at this address.
    pub fn at(url: &str) -> Self {
        let authority = url.split_once("://").map_or("", |(_, rest)| rest).split(['/', '?']).next();
        let host = authority.unwrap_or_default().split(':').next().unwrap_or_default().to_lowercase();
        let is_openais =
            [".api.openai.com", ".openai.azure.com"].iter().any(|it| format!(".{host}").ends_with(it));
        Self { new_cap_name: is_openais, ..Self::default() }
    }

    pub fn max_tokens(self) -> u64 {
        if self.thinks_long && !self.refuses_more_room { MAX_TOKENS_WITH_THOUGHTS } else { MAX_ANSWER_TOKENS }
    }

    /// Adds the parameters to a request.
    pub fn shape(self, request: &mut Value, provider: Provider, max_tokens: u64) {
        let is_openai = provider == Provider::OpenAi;
        let cap = if is_openai && self.new_cap_name { "max_completion_tokens" } else { "max_tokens" };
        request[cap] = max_tokens.into();
        // The Messages API has no temperature.
        if is_openai && !self.fixed_temperature {
            request["temperature"] = 0.into();
        }
        match provider {
            _ if !self.thinks_long || self.refuses_effort => {}
            Provider::OpenAi => request["reasoning_effort"] = "low".into(),
            Provider::Anthropic => request["output_config"]["effort"] = "low".into(),
        }
    }

    /// The dialect that the complaint about a request asks for. No step is taken back, so there are few.
    pub fn after_complaint(self, complaint: &str) -> Self {
        let names = |word| complaint.contains(word);
        Self {
            fixed_temperature: self.fixed_temperature || names("temperature"),
            new_cap_name: self.new_cap_name || names("max_completion_tokens") && !self.thinks_long,
            refuses_effort: self.refuses_effort || self.thinks_long && (names("effort") || names("thinking")),
            refuses_more_room: self.refuses_more_room || self.thinks_long && names("tokens"),
            ..self
        }
    }

    /// The dialect after a response that ran out of tokens. More of them help only a model that thinks.
    pub fn after_cut(self, response: &Value) -> Self {
        let message = &response["choices"][0]["message"];
        let has_text = |value: &Value| value.as_str().is_some_and(|it| !it.trim().is_empty());
        let counted = response["usage"]["completion_tokens_details"]["reasoning_tokens"].as_u64();
        let has_thought = counted.is_some_and(|it| it > 0)
            || has_text(&message["reasoning_content"])
            || has_text(&message["reasoning"])
            || message["content"].as_str().is_some_and(|it| it.trim_start().starts_with("<think>"))
            || items(&response["content"])
                .iter()
                .any(|it| it["type"] == "thinking" || it["type"] == "redacted_thinking");
        let has_answered = has_text(&message["content"])
            || items(&response["content"]).iter().any(|it| has_text(&it["text"]));
        Self { thinks_long: self.thinks_long || has_thought || !has_answered, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_s_own_services_get_the_cap_s_present_name_at_once() {
        let (_, own) = Provider::OpenAi.url_variable_and_default();
        assert!(Dialect::at(own).new_cap_name);
        for other in ["http://127.0.0.1:8080/v1", "https://models.test/api.openai.com"] {
            assert!(!Dialect::at(other).new_cap_name, "{other}");
        }
    }
}
