//! Monte Carlo tree search over sets of skills. It starts from pairs, and adds one skill a step.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

/// The most skills in a set. The number of sets grows far faster than any budget.
const MAX_SET: usize = 5;
/// How many parents a blind search draws before it takes every set to have been tried.
const MAX_DRAWS: usize = 1000;

/// The sets of skills that have been tried, each under the set that it grew from.
pub(super) struct Tree<'a> {
    skills: usize,
    conflict: &'a dyn Fn(usize, usize) -> usize,
    /// The first is the root, with no skill.
    nodes: Vec<Node>,
    known: BTreeSet<Vec<usize>>,
    /// The pairs within those sets.
    met: BTreeSet<(usize, usize)>,
}

/// A set of skills, with the visits and the reward of all that grew from it.
#[derive(Default)]
struct Node {
    set: Vec<usize>,
    parent: Option<usize>,
    children: Vec<usize>,
    visits: f64,
    reward: f64,
}

impl<'a> Tree<'a> {
    pub fn new(skills: usize, conflict: &'a dyn Fn(usize, usize) -> usize) -> Self {
        Self { skills, conflict, nodes: vec![Node::default()], known: BTreeSet::new(), met: BTreeSet::new() }
    }

    pub fn set(&self, node: usize) -> &[usize] {
        &self.nodes[node].set
    }

    /// A new node, unless every set has had its turn.
    pub fn grow(&mut self, rng: &mut ChaCha8Rng) -> Option<usize> {
        self.grow_under(0, rng)
    }

    fn grow_under(&mut self, parent: usize, rng: &mut ChaCha8Rng) -> Option<usize> {
        let mut untried = self.untried(parent);
        untried.shuffle(rng);
        // A pair that has been planned with has little more to tell.
        let promise = |set: &Vec<usize>| {
            let new = || pairs(set).filter(|pair| !self.met.contains(pair));
            (new().map(|(a, b)| (self.conflict)(a, b)).sum::<usize>(), new().count())
        };
        let next = untried.into_iter().max_by_key(promise);
        let Node { children, visits, .. } = &self.nodes[parent];
        // There are far more children than queries, so a node widens only as it is visited. Conflicts all get
        // a turn.
        let is_conflict = parent == 0 && next.as_ref().is_some_and(|it| promise(it).0 > 0);
        let may_widen = is_conflict || (children.len() as f64) < (visits + 1.0).sqrt().floor();
        let bound = |child: &usize| {
            let Node { visits: own, reward, .. } = self.nodes[*child];
            reward / own + std::f64::consts::SQRT_2 * (visits.ln() / own).sqrt()
        };
        let mut children = if may_widen && next.is_some() { Vec::new() } else { children.clone() };
        children.sort_by(|a, b| bound(b).total_cmp(&bound(a)));
        children
            .into_iter()
            .find_map(|child| self.grow_under(child, rng))
            .or_else(|| next.map(|set| self.add(parent, set)))
    }

    pub fn grow_blindly(&mut self, rng: &mut ChaCha8Rng) -> Option<usize> {
        (0..MAX_DRAWS).find_map(|_| {
            let parent = rng.random_range(0..self.nodes.len());
            self.untried(parent).choose(rng).map(|set| self.add(parent, set.clone()))
        })
    }

    pub fn reward(&mut self, node: usize, reward: f64) {
        let mut next = Some(node);
        while let Some(node) = next.map(|index| &mut self.nodes[index]) {
            node.visits += 1.0;
            node.reward += reward;
            next = node.parent;
        }
    }

    fn untried(&self, node: usize) -> Vec<Vec<usize>> {
        let own = self.set(node);
        let all = 0..self.skills;
        let with = |skill: usize| Vec::from_iter(own.iter().copied().chain([skill]).collect::<BTreeSet<_>>());
        let sets: Vec<Vec<usize>> = match own.len() {
            0 => all.flat_map(|second| (0..second).map(move |first| vec![first, second])).collect(),
            MAX_SET.. => Vec::new(),
            _ => all.map(with).collect(),
        };
        sets.into_iter().filter(|set| !self.known.contains(set)).collect()
    }

    fn add(&mut self, parent: usize, set: Vec<usize>) -> usize {
        let index = self.nodes.len();
        self.known.insert(set.clone());
        self.met.extend(pairs(&set));
        self.nodes[parent].children.push(index);
        self.nodes.push(Node { set, parent: Some(parent), ..Node::default() });
        index
    }
}

fn pairs(set: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    set.iter().flat_map(move |a| set.iter().filter(move |b| a < *b).map(move |b| (*a, *b)))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_conflict_comes_first_what_pays_is_extended_and_no_set_is_missed() {
        let conflict = |a, b| usize::from((a, b) == (2, 4));
        let mut tree = Tree::new(6, &conflict);
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut sets = Vec::new();
        while let Some(node) = tree.grow(&mut rng) {
            sets.push(tree.set(node).to_vec());
            tree.reward(node, if sets.len() == 1 { 0.5 } else { 0.0 });
        }
        assert_eq!((&sets[0][..], sets.len()), (&[2, 4][..], 15 + 20 + 15 + 6));
        assert!(sets[1..4].iter().any(|set| set.len() == 3 && set.contains(&2) && set.contains(&4)));
    }
}
