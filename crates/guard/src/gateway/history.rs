//! Conversations that the provider keeps, and of which a request holds only the new part.

use std::collections::VecDeque;

use super::api::Turn;

const MOST_BYTES: usize = 8 << 20;

/// By the id of its last response, or its own. The latest first.
#[derive(Default)]
pub(super) struct Histories(VecDeque<(String, Vec<Turn>, usize)>);

impl Histories {
    pub fn get(&self, id: &str) -> Option<Vec<Turn>> {
        self.0.iter().find(|(own, ..)| own == id).map(|(_, turns, _)| turns.clone())
    }

    pub fn keep(&mut self, id: &str, turns: Vec<Turn>) {
        let size = |turn: &Turn| match turn {
            Turn::System(text) | Turn::User(text) | Turn::Result { text, .. } => text.len(),
            Turn::Call(call) => call.arguments.len(),
        };
        let bytes = turns.iter().map(|turn| size(turn) + 100).sum::<usize>() + 100;
        self.0.retain(|(own, ..)| own != id);
        self.0.push_front((id.to_owned(), turns, bytes));
        let fitting = self
            .0
            .iter()
            .scan(0, |sum, (.., bytes)| Some(std::mem::replace(sum, *sum + bytes)))
            .take_while(|before| *before < MOST_BYTES)
            .count();
        self.0.truncate(fitting);
    }
}
