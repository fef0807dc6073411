//! Shares the budget among the tools, by stride scheduling.

/// Each tool's cost so far over its weight. The one with the least goes next.
pub(super) struct Shares(Vec<Share>);

#[derive(Clone, Copy)]
struct Share {
    spent: f64,
    /// The weight that it was last charged at.
    weight: f64,
}

impl Share {
    const UNSPENT: Self = Self { spent: 0.0, weight: f64::MAX };
}

impl Shares {
    pub fn new(tools: usize) -> Self {
        Self(vec![Share::UNSPENT; tools])
    }

    /// Makes room for a new tool, which starts with nothing spent.
    pub fn insert(&mut self, tool: usize) {
        self.0.insert(tool, Share::UNSPENT);
    }

    pub fn charge(&mut self, tool: usize, cost: f64, weight: f64) {
        self.0[tool] = Share { spent: self.0[tool].spent + cost / weight, weight };
    }

    /// `claims` are the tools that are ready, each with the weight of its next input where that is known.
    pub fn next(&mut self, claims: &[(usize, Option<f64>)]) -> Option<usize> {
        let least = claims.iter().map(|(tool, _)| self.0[*tool].spent).min_by(f64::total_cmp)?;
        for (tool, claim) in claims {
            // What it ran up on long shots must not hold back a lead that has come since.
            let share = &mut self.0[*tool];
            if let Some(weight) = claim.filter(|weight| *weight > share.weight) {
                *share = Share { spent: least + (share.spent - least) * share.weight / weight, weight };
            }
        }
        claims.iter().map(|(tool, _)| *tool).min_by(|a, b| self.0[*a].spent.total_cmp(&self.0[*b].spent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_lead_does_not_wait_for_the_debt_of_long_shots() {
        let mut shares = Shares::new(2);
        shares.charge(0, 1.0, 0.01);
        let turns = (0..4).map(|_| {
            let tool = shares.next(&[(0, Some(64.0)), (1, Some(64.0))]).unwrap();
            shares.charge(tool, 1.0, 64.0);
            tool
        });
        assert_eq!(turns.filter(|tool| *tool == 0).count(), 2);
    }
}
