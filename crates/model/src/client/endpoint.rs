//! One provider's address and key, and one request to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use toolcanary_http::{Head, HttpOptions, HttpRelay, Request};
use toolcanary_text::shorten;

use super::fault::{Error, Fault};
use super::provider::Provider;
use crate::api::MIN_KEY_BYTES;

const MAX_RESPONSE_BYTES: usize = 8 << 20;

/// Where one provider's requests go, and the key that goes with them.
pub(crate) struct Endpoint {
    pub url: String,
    provider: Provider,
    relay: HttpRelay,
    target: String,
    key: Option<String>,
    /// Any other may be local, and need no key.
    is_own_service: bool,
}

/// A provider's whole HTTP response, without the key.
pub(crate) struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: String,
}

impl Endpoint {
    pub fn new(provider: Provider, given: Option<&str>) -> Result<Self, Error> {
        let variable =
            |name| std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let (url_variable, own_url) = provider.url_variable_and_default();
        let given = given.map(|url| url.trim().to_owned()).or_else(|| variable(url_variable));
        let url = given.as_deref().unwrap_or(own_url);
        let relay =
            HttpRelay::new(url, HttpOptions::default()).map_err(|it| Error::Address(it.to_string()))?;
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = address.splitn(4, '/').nth(3).map(|path| format!("/{path}")).unwrap_or_default();
        let target = provider.path(&base) + query;
        let key = variable(provider.key_variable());
        Ok(Self { url: url.to_owned(), provider, relay, target, key, is_own_service: given.is_none() })
    }

    pub fn check_key(&self) -> Result<(), Fault> {
        if self.is_own_service && self.key.is_none() {
            return Err(Fault::NoKey(self.provider.key_variable()));
        }
        Ok(())
    }

    pub fn hide_key(&self, text: &str) -> String {
        match self.key.as_deref().filter(|key| key.len() >= MIN_KEY_BYTES) {
            Some(key) => text.replace(key, &format!("${}", self.provider.key_variable())),
            None => text.to_owned(),
        }
    }

    pub fn post(&self, body: &str, timeout: Duration, interrupt: &AtomicBool) -> Result<Response, Fault> {
        let started = Instant::now();
        let give_up = || started.elapsed() >= timeout || interrupt.load(Ordering::Relaxed);
        let exchange = || {
            let headers = self.provider.headers(self.key.as_deref(), self.is_own_service);
            let target = self.target.clone();
            let request = Request { method: "POST".to_owned(), target, headers, body: body.into() };
            let mut stream = self.relay.send(&request, &give_up)?;
            let Head { status, headers } = stream.head().clone();
            let mut body = Vec::new();
            while body.len() < MAX_RESPONSE_BYTES
                && let Some(bytes) = stream.read(&give_up)?
            {
                body.extend(bytes);
            }
            let body = self.hide_key(&String::from_utf8_lossy(&body));
            Ok(Response { status, retry_after: retry_after(&headers), body })
        };
        exchange().map_err(|error: toolcanary_http::Error| {
            if interrupt.load(Ordering::Relaxed) {
                Fault::Interrupted
            } else if give_up() {
                Fault::Timeout(timeout)
            } else {
                Fault::Unreachable(self.hide_key(&error.to_string()))
            }
        })
    }

    /// For a response that is no success.
    pub fn fault(&self, response: &Response) -> Fault {
        let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
        let message =
            [&body["error"]["message"], &body["error"], &body["message"]].into_iter().find_map(Value::as_str);
        let said = shorten(message.unwrap_or(&response.body).trim(), 300);
        let variable = self.provider.key_variable();
        match response.status {
            401 | 403 if self.key.is_none() => Fault::NoKey(variable),
            // Providers quote a part of the key that they refuse.
            401 => Fault::Key { variable, said: "status 401".to_owned() },
            403 => Fault::Key { variable, said },
            429 => Fault::RateLimit(said),
            status => Fault::Status { status, said },
        }
    }
}

fn retry_after(headers: &[(String, String)]) -> Option<Duration> {
    let header = |name: &str| headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.trim());
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let until = |date| {
        Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let exact = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    exact.or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_may_be_seconds_milliseconds_or_a_date() {
        let wait = |name: &str, value: &str| retry_after(&[(name.to_owned(), value.to_owned())]);
        assert_eq!(wait("retry-after", "2"), Some(Duration::from_secs(2)));
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(wait("retry-after", &date).unwrap() > Duration::from_secs(3000));
        assert_eq!(wait("retry-after", "-1"), None);
    }
}
