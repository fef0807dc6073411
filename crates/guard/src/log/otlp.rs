//! Sends the log's decisions to an OpenTelemetry collector, without arguments or replies.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_http::{HttpOptions, HttpRelay, http_exchange};

use crate::error::Error;

const MAX_WAITING: usize = 2048;
const MAX_BATCH: usize = 512;
const TIMEOUT: Duration = Duration::from_secs(3);
const ATTRIBUTES: &[(&str, &str)] = &[
    ("tool", "gen_ai.tool.name"),
    ("server", "toolcanary.server"),
    ("decision", "toolcanary.decision"),
    ("cause", "toolcanary.cause"),
    ("reason", "toolcanary.reason"),
    ("process", "toolcanary.process"),
];

/// The queue to a thread that sends records, so that no call is held up.
pub(super) struct Exporter {
    queue: SyncSender<Value>,
    ended: Receiver<()>,
}

impl Exporter {
    pub fn start(base: &str) -> Result<Self, Error> {
        let url = format!("{}/v1/logs", base.trim_end_matches('/').trim_end_matches("/v1/logs"));
        HttpRelay::new(&url, HttpOptions::default())
            .map_err(|error| Error::Input(format!("--otlp: {error}")))?;
        let (queue, records) = mpsc::sync_channel::<Value>(MAX_WAITING);
        let (end, ended) = mpsc::channel();
        let given = std::env::var("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let headers = given.split(',').filter_map(|pair| pair.split_once('=')).map(|(name, value)| {
            (name.trim().to_owned(), toolcanary_text::encodings::percent_decoded(value.trim()))
        });
        let options = HttpOptions { headers: headers.collect(), dial: None };
        std::thread::spawn(move || {
            while let Ok(first) = records.recv() {
                let batch: Vec<Value> =
                    [first].into_iter().chain(records.try_iter().take(MAX_BATCH - 1)).collect();
                let resource = json!({"attributes": [attribute("service.name", "toolcanary")]});
                let logs = json!({"scope": {"name": "toolcanary.guard"}, "logRecords": batch});
                let body = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [logs]}]}).to_string();
                let headers = [("Content-Type", "application/json")];
                // The file is the record, so what the collector misses is dropped.
                if let Err(error) = http_exchange(&url, &options, "POST", &headers, body.as_bytes(), TIMEOUT)
                {
                    tracing::debug!(%error, "the collector did not take some records");
                }
            }
            let _ = end.send(());
        });
        Ok(Self { queue, ended })
    }

    pub fn send(&self, record: &Value) {
        let given =
            ATTRIBUTES.iter().filter_map(|(field, key)| Some(attribute(key, record[field].as_str()?)));
        let attributes: Vec<Value> = given.collect();
        let (number, text) = if record["reason"].is_null() { (9, "INFO") } else { (13, "WARN") };
        let time = format!("{}000000", crate::clock::now_ms());
        let body = json!({"stringValue": record["event"]});
        let _ = self.queue.try_send(json!({
            "timeUnixNano": time, "severityNumber": number, "severityText": text, "body": body,
            "attributes": attributes,
        }));
    }

    pub fn finish(self) {
        drop(self.queue);
        let _ = self.ended.recv_timeout(TIMEOUT);
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}
