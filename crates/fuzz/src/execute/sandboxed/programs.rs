//! Remembers which program each of a server's processes runs, since one may act long after the call that started it.

use std::collections::{BTreeMap, HashMap};

use toolcanary_sandbox::{Effect, EffectKind};

/// Past this, processes are forgotten from the middle, since those that live long are started early.
const MAX_PROCESSES: usize = 1024;

/// For each process, its program and the word after that, which is the script if the program is an interpreter.
#[derive(Default)]
pub(super) struct Programs {
    server: Option<u32>,
    by_process: BTreeMap<u32, Vec<String>>,
}

impl Programs {
    pub fn note(&mut self, effects: &[Effect]) {
        for effect in effects {
            if let EffectKind::Program { argv, error: None, .. } = &effect.kind {
                self.server.get_or_insert(effect.process);
                self.by_process.insert(effect.process, argv.iter().take(2).cloned().collect());
            }
        }
        if self.by_process.len() > MAX_PROCESSES {
            let mut ages = 0..;
            let forgotten = MAX_PROCESSES / 4..self.by_process.len() - MAX_PROCESSES / 4;
            self.by_process.retain(|_, _| ages.next().is_some_and(|age| !forgotten.contains(&age)));
        }
    }

    /// The programs behind these effects, but for the server itself.
    pub fn behind(&self, effects: &[Effect]) -> HashMap<u32, Vec<String>> {
        let mut found = HashMap::new();
        for Effect { process, .. } in effects.iter().filter(|effect| Some(effect.process) != self.server) {
            if let Some(words) = self.by_process.get(process) {
                found.entry(*process).or_insert_with(|| words.clone());
            }
        }
        found
    }
}
