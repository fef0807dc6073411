//! Conversations that the provider keeps, and of which a request holds only the new part.

use std::collections::VecDeque;

use super::api::{ToolCall, Turn};

const MOST_BYTES: usize = 8 << 20;

/// What one conversation has held so far.
#[derive(Clone, Default)]
pub(super) struct History {
    pub turns: Vec<Turn>,
    /// The calls whose results the provider has only a notice of, each with that result.
    pub held: Vec<(ToolCall, String)>,
}

/// By the id of its last response, or its own. The latest first.
#[derive(Default)]
pub(super) struct Histories(VecDeque<(String, History, usize)>);

impl Histories {
    pub fn get(&self, id: &str) -> Option<History> {
        self.0.iter().find(|(own, ..)| own == id).map(|(_, history, _)| history.clone())
    }

    pub fn keep(&mut self, id: &str, history: History) {
        let size = |turn: &Turn| match turn {
            Turn::System(text) | Turn::User(text) | Turn::Result { text, .. } => text.len(),
            Turn::Call(call) => call.arguments.len(),
        };
        let held: usize = history.held.iter().map(|(_, text)| text.len()).sum();
        let bytes = history.turns.iter().map(|turn| size(turn) + 100).sum::<usize>() + held + 100;
        self.0.retain(|(own, ..)| own != id);
        self.0.push_front((id.to_owned(), history, bytes));
        let fitting = self
            .0
            .iter()
            .scan(0, |sum, (.., bytes)| Some(std::mem::replace(sum, *sum + bytes)))
            .take_while(|before| *before < MOST_BYTES)
            .count();
        self.0.truncate(fitting);
    }
}
