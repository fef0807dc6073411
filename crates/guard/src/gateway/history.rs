//! What the gateway remembers between requests.

use std::collections::VecDeque;

use parking_lot::Mutex;
use toolcanary_model::api::{ToolCall, Turn};

const MAX_BYTES: usize = 8 << 20;
/// A rough size for a turn or a history without its text.
const OVERHEAD_BYTES: usize = 100;
const MAX_STOPS: usize = 1024;

/// What one conversation has held so far.
#[derive(Clone, Default)]
pub(super) struct History {
    pub turns: Vec<Turn>,
    /// The calls whose results the provider has only a notice of, each with that result.
    pub held: Vec<(ToolCall, String)>,
    /// The calls that the provider has and the agent never got, each with the reason.
    pub stopped: Vec<(ToolCall, String)>,
    /// It goes on from a response that this process never saw.
    pub is_blind: bool,
}

impl History {
    /// The latest call with this id.
    pub fn call(&self, id: &str) -> Option<&ToolCall> {
        self.turns.iter().rev().find_map(|turn| match turn {
            Turn::Call(call) if call.id == id => Some(call),
            _ => None,
        })
    }

    fn bytes(&self) -> usize {
        let turns = self.turns.iter().map(|turn| match turn {
            Turn::System(text) | Turn::User(text) | Turn::Result { text, .. } | Turn::Other { text, .. } => {
                text.len() + OVERHEAD_BYTES
            }
            Turn::Call(call) => call.arguments.len() + OVERHEAD_BYTES,
        });
        turns
            .chain(
                self.held.iter().chain(&self.stopped).map(|(call, text)| call.arguments.len() + text.len()),
            )
            .sum::<usize>()
            + OVERHEAD_BYTES
    }
}

/// The conversations that the provider keeps, of which a request holds only the new part.
#[derive(Default)]
pub(super) struct Histories {
    /// Each with the id of its last response or its own, and with its size. The latest first.
    kept: Mutex<VecDeque<(String, History, usize)>>,
    /// The approvals' ids of the latest results that were stopped, in any conversation.
    stops: Mutex<VecDeque<String>>,
}

impl Histories {
    pub fn get(&self, id: &str) -> Option<History> {
        self.kept.lock().iter().find(|(own, ..)| own == id).map(|(_, history, _)| history.clone())
    }

    pub fn keep(&self, id: &str, history: History) {
        let bytes = history.bytes();
        let mut kept = self.kept.lock();
        kept.retain(|(own, ..)| own != id);
        kept.push_front((id.to_owned(), history, bytes));
        let mut total = 0;
        kept.retain(|(.., bytes)| {
            let has_room = total < MAX_BYTES;
            total += bytes;
            has_room
        });
    }

    /// A result comes with every later request, and is logged once.
    pub fn is_first_stop(&self, id: String) -> bool {
        let mut stops = self.stops.lock();
        let is_first = !stops.contains(&id);
        if is_first {
            stops.truncate(MAX_STOPS);
            stops.push_front(id);
        }
        is_first
    }
}
