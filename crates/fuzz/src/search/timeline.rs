//! How coverage grew, in a bounded number of points.

use toolcanary_report::Point;

const MOST_POINTS: usize = 200;

#[derive(Default)]
pub(super) struct Timeline(Vec<Point>);

impl Timeline {
    pub fn note(&mut self, now: Point) {
        if self.0.last().is_some_and(|last| last.coverage == now.coverage) {
            return;
        }
        if self.0.len() == MOST_POINTS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push(now);
    }

    pub fn ending_at(mut self, end: Point) -> Vec<Point> {
        self.0.push(end);
        self.0
    }
}
