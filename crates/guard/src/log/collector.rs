//! Delivers batches to an OpenTelemetry collector, and tries again where OTLP says to.

use std::hash::{BuildHasher, RandomState};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use serde_json::Value;
use toolcanary_http::{HttpOptions, HttpRelay, HttpReply, http_exchange};
use tracing::debug;

use crate::error::Error;

const TIMEOUT: Duration = Duration::from_secs(3);
/// With pauses that double, a batch outlasts a collector's restart of a quarter of a minute.
const MAX_RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A batch is dropped if the collector asks for more, since the later ones wait behind it.
const MAX_PAUSE: Duration = Duration::from_secs(300);

/// The collector behind `--otlp`. The file is the record, so what the collector does not take is dropped.
pub(super) struct Collector {
    url: String,
    options: HttpOptions,
    warn: Option<fn(&str)>,
    complaint: Once,
    is_ending: Mutex<bool>,
    ending: Condvar,
}

impl Collector {
    pub fn new(base: &str, warn: Option<fn(&str)>) -> Result<Self, Error> {
        let url = format!("{}/v1/logs", base.trim_end_matches('/').trim_end_matches("/v1/logs"));
        HttpRelay::new(&url, HttpOptions::default())
            .map_err(|error| Error::Input(format!("--otlp: {error}")))?;
        let given = std::env::var("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let headers = given.split(',').filter_map(|pair| pair.split_once('=')).map(|(name, value)| {
            (name.trim().to_owned(), toolcanary_text::encodings::percent_decoded(value.trim()))
        });
        let options = HttpOptions { headers: headers.collect(), dial: None };
        Ok(Self {
            url,
            options,
            warn,
            complaint: Once::new(),
            is_ending: Mutex::new(false),
            ending: Condvar::new(),
        })
    }

    /// Blocks until the batch has been taken or given up.
    pub fn deliver(&self, body: &[u8]) {
        use toolcanary_http::Error::{Dropped, NotHttp, Timeout};
        let headers = [("Content-Type", "application/json")];
        for retries in 0.. {
            let (why, asked) = match http_exchange(&self.url, &self.options, "POST", &headers, body, TIMEOUT)
            {
                Ok(reply) if matches!(reply.status, 429 | 502..=504) => {
                    (refusal(reply.status), retry_after(&reply))
                }
                Ok(reply) if !(200..300).contains(&reply.status) => {
                    return self.complain(&refusal(reply.status));
                }
                Ok(reply) if rejects_some(&reply) => return self.complain("it rejected some records"),
                Ok(_) => return,
                Err(NotHttp { .. }) => {
                    return self
                        .complain("it does not speak HTTP/1.1; OTLP over HTTP is usually on port 4318");
                }
                Err(error) if error.is_failure_to_connect() || matches!(error, Dropped | Timeout) => {
                    // A wrong address must not go unmentioned until the retries are over.
                    self.complain(&error.to_string());
                    (error.to_string(), None)
                }
                Err(error) => return self.complain(&error.to_string()),
            };
            let pause = asked.unwrap_or_else(|| backoff(retries));
            if retries == MAX_RETRIES || pause > MAX_PAUSE || !self.pause(pause) {
                return self.complain(&why);
            }
        }
    }

    /// Tells the user, the first time only.
    pub fn complain(&self, why: &str) {
        debug!(why, "the collector did not take some records");
        if let Some(warn) = self.warn {
            self.complaint.call_once(|| {
                warn(&format!(
                    "--otlp: the collector may miss records ({why}). The audit log is not affected."
                ));
            });
        }
    }

    /// The guard is ending, and will not wait for a retry.
    pub fn stop_pausing(&self) {
        *self.is_ending.lock() = true;
        self.ending.notify_all();
    }

    /// Returns whether the whole time has passed.
    fn pause(&self, time: Duration) -> bool {
        let mut is_ending = self.is_ending.lock();
        self.ending.wait_while_for(&mut is_ending, |is_ending| !*is_ending, time);
        !*is_ending
    }
}

fn refusal(status: u16) -> String {
    let advice = if matches!(status, 401 | 403) { "; check OTEL_EXPORTER_OTLP_HEADERS" } else { "" };
    format!("it answered with HTTP status {status}{advice}")
}

fn retry_after(reply: &HttpReply) -> Option<Duration> {
    let value = reply.header("retry-after")?.trim();
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// Up to half as long again by chance, so that many guards do not come back at once.
fn backoff(retries: u32) -> Duration {
    let chance = (RandomState::new().hash_one(retries) % 500) as f64 / 1000.0;
    (FIRST_PAUSE * 2u32.pow(retries)).mul_f64(1.0 + chance)
}

/// The count is a number or a text, as each 64-bit one in OTLP's JSON.
fn rejects_some(reply: &HttpReply) -> bool {
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let count = &answer["partialSuccess"]["rejectedLogRecords"];
    count.as_u64().or_else(|| count.as_str()?.parse().ok()).is_some_and(|count| count > 0)
}
