//! How coverage grew, in a bounded number of points.

use toolcanary_report::CoveragePoint;

/// As many as a chart can show.
const MAX_POINTS: usize = 200;

/// A point for each rise in coverage. Every second one is dropped when there are too many.
#[derive(Default)]
pub(super) struct Timeline(Vec<CoveragePoint>);

impl Timeline {
    pub fn note(&mut self, now: CoveragePoint) {
        if self.0.last().is_some_and(|last| last.coverage == now.coverage) {
            return;
        }
        if self.0.len() == MAX_POINTS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push(now);
    }

    pub fn ending_at(mut self, end: CoveragePoint) -> Vec<CoveragePoint> {
        self.0.push(end);
        self.0
    }
}
