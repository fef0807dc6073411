//! Tells which runs did something new.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use toolcanary_sandbox::{EffectKind, MARKER_PREFIX};

use crate::input::Input;
use crate::observation::Run;

/// A server whose replies never repeat must not look interesting for ever.
const MAX_REPLY_SHAPES: usize = 48;
const MAX_EFFECT_SHAPES: usize = 256;

/// What one tool has been seen to do.
#[derive(Default)]
pub(super) struct Seen {
    slots: HashSet<u16>,
    effects: HashSet<u64>,
    replies: HashSet<u64>,
}

/// In which ways a run was new for its tool.
#[derive(Clone, Copy, Default)]
pub(super) struct Novelty {
    pub code: bool,
    pub effect: bool,
    pub reply: bool,
}

impl Novelty {
    pub fn any(self) -> bool {
        self.code || self.effect || self.reply
    }
}

impl Seen {
    pub fn add(&mut self, input: &Input, run: &Run) -> Novelty {
        let before = (self.slots.len(), self.effects.len());
        self.slots.extend(&run.coverage);
        if self.effects.len() < MAX_EFFECT_SHAPES {
            self.effects.extend(run.kinds().filter_map(effect_shape));
        }
        let reply = self.replies.len() < MAX_REPLY_SHAPES && self.replies.insert(reply_shape(input, run));
        Novelty { code: self.slots.len() > before.0, effect: self.effects.len() > before.1, reply }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// An effect without the names that an input chooses.
fn effect_shape(kind: &EffectKind) -> Option<u64> {
    match kind {
        EffectKind::File(access) => Some(hash((access.action, access.error))),
        EffectKind::Program { path, argv, error: None }
            if !path.to_string_lossy().contains(MARKER_PREFIX) =>
        {
            Some(hash((path, argv.len().min(16))))
        }
        EffectKind::Connection { address, error } => Some(hash((address.port(), error))),
        EffectKind::Request(request) => Some(hash(&request.method)),
        _ => None,
    }
}

/// The first few words of the reply that are the server's own.
fn reply_shape(input: &Input, run: &Run) -> u64 {
    let (text, sent) = (run.text(), input.call().arguments.to_string());
    let words = text[..text.floor_char_boundary(200)].split(|letter: char| !letter.is_alphanumeric());
    let own = words.filter(|word| {
        word.len() > 2 && word.chars().all(char::is_alphabetic) && !word.contains(MARKER_PREFIX)
    });
    hash((run.succeeded(), own.filter(|word| !sent.contains(word)).take(5).collect::<Vec<_>>()))
}
