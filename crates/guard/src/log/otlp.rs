//! Sends the log's decisions to an OpenTelemetry collector, without arguments or replies.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use serde_json::{Value, json};

use super::collector::Collector;
use crate::error::Error;

const MAX_WAITING: usize = 2048;
const MAX_BATCH: usize = 512;
/// How long a guard that ends waits for its last records to be taken.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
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
    collector: Arc<Collector>,
    queue: SyncSender<Value>,
    ended: Receiver<()>,
}

impl Exporter {
    pub fn start(base: &str, warn: Option<fn(&str)>) -> Result<Self, Error> {
        let collector = Arc::new(Collector::new(base, warn)?);
        let (queue, records) = mpsc::sync_channel::<Value>(MAX_WAITING);
        let (end, ended) = mpsc::channel();
        let for_thread = collector.clone();
        std::thread::spawn(move || {
            while let Ok(first) = records.recv() {
                let batch: Vec<Value> =
                    [first].into_iter().chain(records.try_iter().take(MAX_BATCH - 1)).collect();
                let resource = json!({"attributes": [attribute("service.name", "toolcanary")]});
                let logs = json!({"scope": {"name": "toolcanary.guard"}, "logRecords": batch});
                let body = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [logs]}]});
                for_thread.deliver(body.to_string().as_bytes());
            }
            let _ = end.send(());
        });
        Ok(Self { collector, queue, ended })
    }

    pub fn send(&self, record: &Value) {
        let given =
            ATTRIBUTES.iter().filter_map(|(field, key)| Some(attribute(key, record[field].as_str()?)));
        let attributes: Vec<Value> = given.collect();
        let (number, text) = if record["reason"].is_null() { (9, "INFO") } else { (13, "WARN") };
        let time = format!("{}000000", crate::clock::now_ms());
        let body = json!({"stringValue": record["event"]});
        let queued = self.queue.try_send(json!({
            "timeUnixNano": time, "severityNumber": number, "severityText": text, "body": body,
            "attributes": attributes,
        }));
        if queued.is_err() {
            self.collector.complain("it takes records more slowly than they come");
        }
    }

    pub fn finish(self) {
        drop(self.queue);
        self.collector.stop_pausing();
        if self.ended.recv_timeout(FINISH_TIMEOUT).is_err() {
            self.collector.complain("it had not taken the last records when the guard ended");
        }
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}
