//! Shares the budget among the tools, by stride scheduling.

/// Picks the tool that goes next: the one with the least cost so far, each cost divided by its weight.
pub(super) struct Scheduler(Vec<Share>);

/// One tool's account.
#[derive(Clone, Copy)]
struct Share {
    spent: f64,
    /// The weight that it was last charged at.
    weight: f64,
}

impl Share {
    const UNSPENT: Self = Self { spent: 0.0, weight: f64::MAX };
}

impl Scheduler {
    pub fn new(tools: usize) -> Self {
        Self(vec![Share::UNSPENT; tools])
    }

    /// A new tool starts with nothing spent.
    pub fn add_tool(&mut self) {
        self.0.push(Share::UNSPENT);
    }

    pub fn charge(&mut self, tool: usize, cost: f64, weight: f64) {
        self.0[tool] = Share { spent: self.0[tool].spent + cost / weight, weight };
    }

    /// Picks one of the tools that are `ready`, each given with the weight of its next input where that is known.
    pub fn next(&mut self, ready: &[(usize, Option<f64>)]) -> Option<usize> {
        let least = ready.iter().map(|(tool, _)| self.0[*tool].spent).min_by(f64::total_cmp)?;
        for (tool, next_weight) in ready {
            // Work at a low weight leaves a tool far behind. When it has urgent work again, that lag is scaled down.
            let share = &mut self.0[*tool];
            if let Some(weight) = next_weight.filter(|weight| *weight > share.weight) {
                *share = Share { spent: least + (share.spent - least) * share.weight / weight, weight };
            }
        }
        ready.iter().map(|(tool, _)| *tool).min_by(|a, b| self.0[*a].spent.total_cmp(&self.0[*b].spent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_lead_does_not_wait_for_the_debt_of_long_shots() {
        let mut scheduler = Scheduler::new(2);
        scheduler.charge(0, 1.0, 0.01);
        let turns = (0..4).map(|_| {
            let tool = scheduler.next(&[(0, Some(64.0)), (1, Some(64.0))]).unwrap();
            scheduler.charge(tool, 1.0, 64.0);
            tool
        });
        assert_eq!(turns.filter(|tool| *tool == 0).count(), 2);
    }
}
