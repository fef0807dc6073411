//! What the hub knows of one conversation, and whether that is all that its guards have seen.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use super::ANSWER_TIMEOUT;
use super::digester::Digester;
use super::roster::Roster;
use super::wire::{Loss, MAX_SECRETS, Secret, Seen};
use crate::provenance::{Inquiry, Opinion};

/// Some agents start a server anew for each call.
const UNATTENDED_LIFETIME: Duration = Duration::from_secs(120);
/// How long a guard gets to tell what it has seen. The guard that asked is still waiting then.
const REJOIN_TIMEOUT: Duration = ANSWER_TIMEOUT.saturating_sub(Duration::from_secs(3));

/// One conversation in the hub: its ledger, its secrets, and what has been heard from each guard.
pub(super) struct Conversation {
    last_use: Instant,
    roster: Roster,
    ledger: Digester,
    /// How many notes each guard has told.
    heard: HashMap<String, u64>,
    /// The notes that the ledger has yet to take in. Where a value came from depends on their order.
    backlog: Vec<(SystemTime, Seen)>,
    /// Since when the roster may name notes that have not been heard.
    in_doubt_since: Option<Instant>,
    has_lost_replies: bool,
    /// The oldest first, each with its number.
    secrets: VecDeque<(u64, Secret)>,
    /// How many secrets an earlier hub knew.
    earlier_secrets: usize,
}

impl Conversation {
    pub fn new(roster: Roster) -> Self {
        roster.clear_if_idle();
        Self {
            last_use: Instant::now(),
            earlier_secrets: roster.secrets(),
            roster,
            ledger: Digester::default(),
            heard: HashMap::new(),
            backlog: Vec::new(),
            in_doubt_since: Some(Instant::now()),
            has_lost_replies: false,
            secrets: VecDeque::new(),
        }
    }

    /// A guard has come or gone, and may have notes that the hub has not heard.
    pub fn doubt(&mut self) {
        self.in_doubt_since.get_or_insert_with(Instant::now);
    }

    pub fn last_use(&self) -> Instant {
        self.last_use
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt_since.is_some()
    }

    pub fn heard(&self, guard: &str) -> u64 {
        self.heard.get(guard).copied().unwrap_or(0)
    }

    pub fn resume(&mut self, guard: &str, from: u64, has_gap: bool) {
        self.heard.insert(guard.to_owned(), from);
        self.has_lost_replies |= has_gap;
    }

    pub fn note(&mut self, guard: &str, time: SystemTime, seen: Seen) {
        *self.heard.entry(guard.to_owned()).or_default() += 1;
        self.backlog.push((time, seen));
        self.last_use = Instant::now();
    }

    pub fn add_secrets(&mut self, secrets: Vec<Secret>) {
        let before = self.secrets.len();
        for secret in secrets {
            if self.secrets.iter().all(|(_, known)| *known != secret) {
                self.secrets.push_back((self.secrets.back().map_or(1, |(number, _)| number + 1), secret));
            }
        }
        self.secrets.drain(..self.secrets.len().saturating_sub(MAX_SECRETS));
        if self.secrets.len() > before.max(self.earlier_secrets) {
            self.roster.set_secrets(self.secrets.len());
        }
    }

    /// Those after the one with this number, and the number of the last.
    pub fn secrets_after(&self, number: u64) -> Option<(Vec<Secret>, u64)> {
        let (last, _) = self.secrets.back().filter(|(last, _)| *last > number)?;
        let later = self.secrets.iter().filter(|(own, _)| *own > number);
        Some((later.map(|(_, secret)| secret.clone()).collect(), *last))
    }

    /// Takes the notes in, unless earlier ones are still to come.
    pub fn settle(&mut self, is_connected: impl Fn(&str) -> bool) {
        if let Some(since) = self.in_doubt_since {
            let mut entries = self.roster.entries();
            entries.retain(|entry| entry.notes > self.heard(&entry.guard));
            let may_come = entries.iter().any(|entry| entry.is_running || is_connected(&entry.guard));
            if may_come && since.elapsed() < REJOIN_TIMEOUT {
                return;
            }
            self.has_lost_replies |= !entries.is_empty();
            self.in_doubt_since = None;
        }
        self.backlog.sort_by_key(|(time, _)| *time);
        self.ledger.take_in(self.backlog.drain(..).map(|(_, seen)| seen));
    }

    pub fn answer(&mut self, inquiry: Option<&Inquiry>) -> (Opinion, Loss) {
        self.last_use = Instant::now();
        (inquiry.map(|inquiry| self.ledger.whole().consider(inquiry)).unwrap_or_default(), self.loss())
    }

    fn loss(&self) -> Loss {
        Loss { replies: self.has_lost_replies, secrets: self.secrets.len() < self.earlier_secrets }
    }

    /// Starts the next conversation of the same guards. A secret stays one.
    pub fn start_anew(&mut self) {
        self.roster.clear();
        self.roster.set_secrets(self.secrets.len());
        self.ledger = Digester::default();
        self.has_lost_replies = false;
        self.earlier_secrets = 0;
        self.last_use = Instant::now();
    }

    /// For when no guard is connected. Ends it if it is of no more use, and says whether it did.
    pub fn end_if_over(&self) -> bool {
        let loss = self.loss();
        let matters =
            self.ledger.is_worth_keeping() || !self.secrets.is_empty() || loss.replies || loss.secrets;
        let is_kept = self.is_in_doubt()
            || matters && self.last_use.elapsed() < UNATTENDED_LIFETIME
            || self.roster.entries().iter().any(|entry| entry.is_running);
        if !is_kept {
            self.roster.clear();
        }
        !is_kept
    }
}
