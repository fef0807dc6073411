//! What a run may spend on models.

use std::str::FromStr;

use toolcanary_report::ModelUse;

use super::fault::{Error, Fault};

/// Less would only buy an answer that is cut short.
const MIN_ANSWER_TOKENS: u64 = 128;

/// The limits on a run's requests, tokens and cost. A request that could pass one is not sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// With no limit of any kind, it is [`Self::DEFAULT_REQUESTS`].
    pub requests: Option<u64>,
    pub tokens: Option<u64>,
    /// It needs a `price`.
    pub cost: Option<f64>,
    pub price: Option<Price>,
}

/// What a million input tokens and a million output tokens cost.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    input: f64,
    output: f64,
}

impl FromStr for Price {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
        let prices =
            text.split_once([',', '/']).and_then(|(input, output)| number(input).zip(number(output)));
        prices.map(|(input, output)| Self { input, output }).ok_or(Error::Price)
    }
}

impl Price {
    fn of(self, input: u64, output: u64) -> f64 {
        (input as f64 * self.input + output as f64 * self.output) / 1e6
    }
}

impl Budget {
    pub const DEFAULT_REQUESTS: u64 = 10;

    pub(crate) fn max_requests(&self) -> Option<u64> {
        let is_limited = self.requests.is_some() || self.tokens.is_some() || self.cost.is_some();
        if is_limited { self.requests } else { Some(Self::DEFAULT_REQUESTS) }
    }

    pub(crate) fn charge(&self, used: &mut ModelUse, (input, output): (u64, u64)) {
        used.input_tokens = used.input_tokens.saturating_add(input);
        used.output_tokens = used.output_tokens.saturating_add(output);
        used.cost = self.price.map(|price| price.of(used.input_tokens, used.output_tokens));
    }

    /// The most tokens that the budget leaves for the answer. No request has more tokens than `bytes`.
    pub(crate) fn allow(&self, used: &ModelUse, bytes: u64) -> Result<u64, Fault> {
        if let Some(max) = self.max_requests().filter(|max| used.requests >= *max) {
            return Err(Fault::Spent(format!("{max} requests (--model-budget)")));
        }
        let input = used.input_tokens.saturating_add(bytes);
        let by_tokens = self.tokens.map(|max| {
            let left = max.saturating_sub(input).saturating_sub(used.output_tokens);
            (left, format!("{max} tokens (--model-tokens)"))
        });
        let by_cost = self.cost.zip(self.price).map(|(max, price)| {
            let left = max - price.of(input, used.output_tokens);
            (if left < 0.0 { 0 } else { (left / price.of(0, 1)) as u64 }, format!("{max} (--model-cost)"))
        });
        match by_tokens.into_iter().chain(by_cost).min() {
            Some((room, limit)) if room < MIN_ANSWER_TOKENS => Err(Fault::Spent(limit)),
            Some((room, _)) => Ok(room),
            None => Ok(u64::MAX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_gets_only_what_is_left_after_the_worst_case_of_its_question() {
        let used = serde_json::json!({"requests": 50, "input_tokens": 1000, "output_tokens": 500});
        let used: ModelUse = serde_json::from_value(used).unwrap();
        let tokens = Budget { tokens: Some(3000), ..Budget::default() };
        assert_eq!(tokens.allow(&used, 1000).unwrap(), 500);
        assert!(tokens.allow(&used, 1400).is_err());
        let money = Budget { cost: Some(0.02), price: "2,10".parse().ok(), ..Budget::default() };
        assert!((1099..=1100).contains(&money.allow(&used, 1000).unwrap()));
        assert!(money.allow(&used, 9000).is_err());
        assert!(Budget::default().allow(&used, 1).is_err());
    }
}
