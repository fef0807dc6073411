//! Tells from the replies that are already known which cuts of an input are not worth a fresh server.

use toolcanary_protocol::Reply;

use crate::checks::Verdict;
use crate::input::Call;
use crate::observation::{Observation, Run};

/// The calls of a run whose replies alone show a flaw, each with its reply.
pub(super) struct Transcript(Vec<(Call, Reply)>);

impl Transcript {
    /// `None` if the verdict rests on more than the replies.
    pub fn of(run: Run, verdict: &Verdict, judge: impl Fn(&Observation) -> Option<Verdict>) -> Option<Self> {
        let is_whole = run.fault.is_none() && run.sent.len() == run.replies.len();
        let transcript = Self(run.sent.into_iter().zip(run.replies).collect());
        let shown = is_whole.then(|| judge(&transcript.observation(0..transcript.0.len())))??;
        (shown.gravity() == verdict.gravity()).then_some(transcript)
    }

    /// What would be seen of only these calls, if each got the same reply again.
    pub fn observation(&self, calls: impl IntoIterator<Item = usize>) -> Observation {
        let (sent, replies) = calls.into_iter().filter_map(|call| self.0.get(call).cloned()).unzip();
        Observation { run: Run { sent, replies, ..Run::default() }, ..Observation::default() }
    }
}
