//! Feeds a conversation's ledger. A long reply is taken in on a thread of its own, so that the hub goes on
//! listening, and no guard has to wait before it passes the next reply on.

use std::thread::JoinHandle;

use super::wire::Seen;
use crate::provenance::Ledger;

/// Less is taken in at once, which is quicker than starting a thread.
const LONG_BYTES: usize = 32 << 10;
/// Beyond this, the guards wait after all.
const MAX_WAITING_BYTES: usize = 32 << 20;

/// A ledger, and the notes that it has yet to take in.
#[derive(Default)]
pub(super) struct Digester {
    ledger: Ledger,
    /// While it runs, it has the ledger.
    worker: Option<JoinHandle<Ledger>>,
    waiting: Vec<Seen>,
}

impl Digester {
    pub fn take_in(&mut self, notes: impl Iterator<Item = Seen>) {
        self.waiting.extend(notes);
        let bytes: usize = self.waiting.iter().map(Seen::bytes).sum();
        if self.worker.as_ref().is_some_and(|it| !it.is_finished()) && bytes < MAX_WAITING_BYTES {
            return;
        }
        if bytes < LONG_BYTES {
            self.whole();
            return;
        }
        self.join();
        let (mut ledger, notes) = (std::mem::take(&mut self.ledger), std::mem::take(&mut self.waiting));
        self.worker = Some(std::thread::spawn(move || {
            hear(&mut ledger, notes);
            ledger
        }));
    }

    /// The ledger, once it has heard every note.
    pub fn whole(&mut self) -> &Ledger {
        self.join();
        hear(&mut self.ledger, std::mem::take(&mut self.waiting));
        &self.ledger
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.worker.is_some() || self.ledger.is_worth_keeping()
    }

    fn join(&mut self) {
        if let Some(worker) = self.worker.take() {
            // The hub must not answer from an empty ledger. Its guards tell a new one what they saw.
            self.ledger = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    }
}

fn hear(ledger: &mut Ledger, notes: Vec<Seen>) {
    for note in notes {
        note.tell(ledger);
    }
}
