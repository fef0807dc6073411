//! Takes the tools that a server lists later into the search.

use toolcanary_report::Report;

use super::Search;
use crate::launcher::Launcher;
use crate::subjects;

impl Search<'_> {
    /// Whether the catalog has grown. The workers then stop, since a new tool changes the subjects' numbers.
    pub(super) fn has_tools_to_adopt(&self, launcher: &Launcher) -> bool {
        launcher.catalog().tools.len() > self.adopted
    }

    /// To be called while no job is out.
    pub(super) fn adopt_tools(&mut self, launcher: &Launcher) {
        let mut late = (*launcher.catalog()).clone();
        let known = std::mem::replace(&mut self.adopted, late.tools.len());
        late.tools.drain(..known);
        let mut remarks = Report::new(Vec::new());
        // The user's contracts name only tools that were there at the start, and have been checked against those.
        let subjects = subjects::of(&late, self.options, &self.around, &mut remarks).unwrap_or_default();
        self.warnings.extend(remarks.warnings);
        self.unusable.extend(remarks.tools);
        self.facts.tools.extend(subjects::facts("", launcher.world, self.options, &subjects).tools);
        for mut subject in subjects {
            for (index, chain) in self.pool.chains.iter().enumerate() {
                subject.plan_extensions(chain, index, false);
            }
            let whole = self.subjects.len() - 1;
            self.subjects.insert(whole, subject);
            self.shares.insert(whole);
            self.suspects.renumber(whole, whole + 1);
        }
    }
}
