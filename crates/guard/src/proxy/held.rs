//! Keeps a reply that waits for the user's approval, so that its call need not be made a second time.
//!
//! Each is a private file, since the guard may be started anew before the user answers. The file lacks the reply's
//! secrets, which only the guard that held it can give back.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use super::asking::Answer;
use super::replies::Verdict;
use super::{INTERNAL_ERROR, Made, Peers, Route, Session, error, failure, is_modern, key_of};
use crate::approvals::{self, Stop};
use crate::decision::{Decision, Level};
use crate::guard::{Call, Guard};
use crate::lock;

/// As long as a request for approval and then the approval may last.
const LIFETIME: Duration = approvals::VALID.saturating_mul(2);
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_IN_MEMORY: usize = 8;

impl Session {
    /// Holds a reply back, and asks the user where it can. An error is what the client gets in its place.
    pub(super) fn hold(
        &self,
        made: &Made,
        mut verdict: Verdict,
        response: &Value,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Result<(), Value> {
        let creation = made.task.as_ref().and_then(|key| lock(&self.guard.state).tasks.creation(key));
        // The guard cannot know the call again if it never saw the call.
        if made.task.is_some() && creation.is_none() {
            return self.release(Stop::PassingReply, made, verdict, request, peers);
        }
        let held = json!({"response": response, "task": made.task, "creation": creation});
        if verdict.decision.level == Level::Ask
            && let Err(error) = self.guard.keep_held(&made.call, held)
        {
            let reason = format!(
                "{}; and the reply cannot be kept for an approval ({error})",
                verdict.decision.reason
            );
            verdict.decision = Decision::new(Level::Deny, "fault", reason);
        }
        self.release(Stop::KeptReply, made, verdict, request, peers)
    }

    /// The answer to a request for a reply that is held. `None` if the request goes to the server.
    pub(super) fn answer_from_held(
        &self,
        call: &Call,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Option<Route> {
        let guard = &self.guard;
        let mut held = self.may_ask().then(|| guard.held(call)).flatten()?;
        let made = Made { task: held["task"].as_str().map(str::to_owned), ..Made::new(call.clone()) };
        if request["method"] == "tasks/result" && made.task != Some(key_of(&request["params"]["taskId"])) {
            return None;
        }
        let verdict = self.verdict(call, &held["response"]);
        // Its next reply may be harmless.
        if call.callee.is_repeatable() && !self.has_answer(call, &verdict.decision) {
            guard.forget_held(call);
            return None;
        }
        let mut response = held["response"].take();
        if !request["params"]["task"].is_null() && held["creation"].is_object() {
            // The client expects a task, and will ask for its result.
            response = held["creation"].take();
            self.begin_task(made, &response);
        } else if peers.is_none() {
            return Some(Route::Wait);
        } else if let Err(notice) = self.release(Stop::KeptReply, &made, verdict, request, peers) {
            return Some(Route::Answer(notice));
        }
        if is_modern(request) && response["result"].is_object() {
            response["result"]["resultType"] = "complete".into();
        }
        response["jsonrpc"] = "2.0".into();
        response["id"] = request["id"].clone();
        Some(Route::Answer(response))
    }

    /// Lets the reply through if the user approves. An error is what the client gets in its place.
    fn release(
        &self,
        stop: Stop,
        made: &Made,
        Verdict { decision, reply }: Verdict,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Result<(), Value> {
        let (guard, call) = (&self.guard, &made.call);
        if decision.stops() {
            match self.ask(stop, call, &decision, request, peers)? {
                Answer::Approved => guard.use_up(&guard.approval_id(call, &decision)),
                Answer::Declined => return Err(failure(request, &guard.declined(stop, call, &decision))),
                Answer::Missing => return Err(failure(request, &guard.refusal(stop, call, &decision))),
            }
        }
        guard.forget_held(call);
        guard.record_or_warn("release", guard.described(&call.callee.name, &Decision::default(), json!({})));
        self.show(made, reply);
        Ok(())
    }
}

impl Guard {
    fn held_folder(&self) -> PathBuf {
        self.options.state.join("held")
    }

    fn held_file(&self, call: &Call) -> PathBuf {
        self.held_folder().join(self.call_digest(call, &self.hub.conversation))
    }

    fn keep_held(&self, call: &Call, held: Value) -> io::Result<()> {
        let (folder, file) = (self.held_folder(), self.held_file(call));
        let redacted = lock(&self.state).secrets.redact_json(&held);
        let text = exact::to_text(&redacted);
        if remove_expired(&folder) + text.len() as u64 > MAX_FOLDER_BYTES {
            return Err(io::Error::other("too many replies are held already"));
        }
        crate::private_folder(&folder)?;
        approvals::write_private(&file, &text)?;
        let originals = &mut lock(&self.state).held;
        originals.retain(|(other, _)| *other != file);
        if redacted != held {
            originals.truncate(MAX_IN_MEMORY - 1);
            originals.push_front((file, held));
        }
        Ok(())
    }

    fn held(&self, call: &Call) -> Option<Value> {
        // The folder is there only while it holds something, so most calls cost one look.
        let folder = self.held_folder();
        if !folder.exists() {
            return None;
        }
        remove_expired(&folder);
        let file = self.held_file(call);
        let opened = std::fs::File::open(&file).ok()?;
        // The request for approval is about to be renewed.
        let _ = opened.set_modified(SystemTime::now());
        let original =
            lock(&self.state).held.iter().find(|(other, _)| *other == file).map(|(_, it)| it.clone());
        let stored =
            || exact::parse(&io::read_to_string(opened).ok()?).filter(|it| it["response"].is_object());
        Some(original.or_else(stored).unwrap_or_else(|| {
            let why = "toolcanary made this call already, and the reply that it held is damaged.";
            json!({"response": error(&Value::Null, INTERNAL_ERROR, why)})
        }))
    }

    fn forget_held(&self, call: &Call) {
        let file = self.held_file(call);
        let _ = std::fs::remove_file(&file);
        let _ = std::fs::remove_dir(self.held_folder());
        lock(&self.state).held.retain(|(other, _)| *other != file);
    }
}

/// Returns the size of the files that are left.
fn remove_expired(folder: &Path) -> u64 {
    let mut bytes = 0;
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(about) = entry.metadata() else { continue };
        if about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
            let _ = std::fs::remove_file(entry.path());
            let _ = std::fs::remove_dir(folder);
        } else {
            bytes += about.len();
        }
    }
    bytes
}
