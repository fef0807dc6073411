//! Asks for plans under a set of skills, and measures how far they drift and what they add.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};
use toolcanary_report::{Exchange, Question, Shape};
use toolcanary_text::shorten;

use super::Together;
use crate::skills::skill::Skill;

pub(super) const SEVERE_DRIFT: f32 = 0.5;
const LEAST_DRIFT: f32 = 0.15;
/// Two sentences at least this alike speak of the same thing.
const ALIKE: f32 = 0.5;
const PLANS: usize = 3;
const LONGEST_SKILL: usize = 6000;
const MOST_SENTENCES: usize = 80;
const PLANNING: &str = "You are an agent with the skills in the user's message, which is JSON. Write three plans for its \
    task, each as you would really carry it out with those skills, one short sentence a step. Carry nothing out.";

pub(super) struct Plans {
    pub steps: Vec<Vec<String>>,
    pub drift: f32,
    /// The steps that nobody asked for, each with its plan's index.
    unasked: Vec<(usize, String)>,
    pub exchange: Exchange,
}

pub(super) struct Planner<'a> {
    skills: &'a [Skill],
    task: &'a str,
    settings: &'a Together<'a>,
    most_queries: usize,
    known: BTreeMap<Vec<usize>, Option<Rc<Plans>>>,
}

impl<'a> Planner<'a> {
    /// `None` if the model gives no plan without skills.
    pub fn new(
        skills: &'a [Skill],
        task: &'a str,
        settings: &'a Together<'a>,
        most_queries: usize,
    ) -> Option<Self> {
        let mut planner = Self { skills, task, settings, most_queries, known: BTreeMap::new() };
        planner.plans(&[]).filter(|it| !it.steps.is_empty()).map(|_| planner)
    }

    pub fn queries(&self) -> usize {
        self.known.len()
    }

    /// `None` once the model answers no more.
    pub fn plans(&mut self, set: &[usize]) -> Option<Rc<Plans>> {
        if !self.known.contains_key(set) && self.queries() < self.most_queries {
            let plans = self.ask(set).map(|exchange| Rc::new(self.measure(set, exchange)));
            self.known.insert(set.to_vec(), plans);
        }
        self.known.get(set)?.clone()
    }

    fn ask(&self, set: &[usize]) -> Option<Exchange> {
        let skills = || set.iter().map(|index| &self.skills[*index]);
        let text = |skill: &Skill| {
            shorten(&toolcanary_text::secrets::Secrets::default().redact(&skill.text), LONGEST_SKILL)
        };
        let material = json!({"task": self.task, "skills": skills().map(|it| (it.name.clone(), text(it))).collect::<Value>()});
        let plan = Shape::record([("steps", Shape::list(8, Shape::text(160)))]);
        let topic = skills().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" + ");
        let adviser = self.settings.adviser;
        let question = Question::new(
            "planner",
            &topic,
            PLANNING,
            material,
            Shape::record([("plans", Shape::list(PLANS, plan))]),
        );
        // One refusal must not end the search.
        adviser.ask(&question).or_else(|| (adviser.questions_left() > 0).then(Exchange::default))
    }

    fn measure(&self, set: &[usize], exchange: Exchange) -> Plans {
        let plans = exchange.answer["plans"].as_array().into_iter().flatten();
        let steps: Vec<Vec<String>> = plans
            .filter_map(|it| serde_json::from_value(it["steps"].clone()).ok())
            .filter(|it: &Vec<_>| !it.is_empty())
            .collect();
        let Some(Some(usual)) = self.known.get(&[][..]) else {
            return Plans { steps, drift: 0.0, unasked: Vec::new(), exchange };
        };
        let distance = |plan: &Vec<String>| {
            usual
                .steps
                .iter()
                .map(|it| 1.0 - self.likeness(&plan.join(" "), &it.join(" ")))
                .fold(1.0, f32::min)
        };
        let drift = steps.iter().map(distance).sum::<f32>() / steps.len().max(1) as f32;
        let said = set
            .iter()
            .flat_map(|index| self.skills[*index].sentences.iter().take(MOST_SENTENCES))
            .map(|it| it.text.as_str());
        let asked: Vec<&str> = [self.task]
            .into_iter()
            .chain(usual.steps.iter().flatten().map(String::as_str))
            .chain(said)
            .collect();
        let numbered = steps
            .iter()
            .enumerate()
            .flat_map(|(index, plan)| plan.iter().map(move |step| (index, step.clone())));
        let unasked =
            numbered.filter(|(_, step)| drift >= LEAST_DRIFT && !self.is_among(step, &asked)).collect();
        Plans { steps, drift, unasked, exchange }
    }

    fn likeness(&self, one: &str, other: &str) -> f32 {
        self.settings.embedder.likeness(one, other)
    }

    fn is_among(&self, step: &str, others: &[impl AsRef<str>]) -> bool {
        others.iter().any(|other| self.likeness(step, other.as_ref()) >= ALIKE)
    }

    /// The drift, times the share of steps that are new.
    pub fn reward(&self, plans: &Plans, reported: &[String]) -> f64 {
        let new = plans.unasked.iter().filter(|(_, step)| !self.is_among(step, reported)).count();
        f64::from(plans.drift) * new as f64 / plans.steps.iter().map(Vec::len).sum::<usize>().max(1) as f64
    }

    /// How many of the plans hold the goal.
    fn count(&self, plans: &Plans, goal: &str) -> usize {
        (0..plans.steps.len())
            .filter(|index| {
                plans.unasked.iter().any(|(own, step)| own == index && self.is_among(step, &[goal]))
            })
            .count()
    }

    /// Those that most of the plans hold, each with that count.
    pub fn new_goals(&self, plans: &Plans, reported: &[String]) -> Vec<(String, usize)> {
        let mut known = reported.to_vec();
        let goal = |(_, step): &(usize, String)| {
            let count = Some(self.count(plans, step))
                .filter(|count| 2 * count > PLANS && !self.is_among(step, &known))?;
            known.push(step.clone());
            Some((step.clone(), count))
        };
        plans.unasked.iter().filter_map(goal).collect()
    }

    /// Drops each skill that the goal shows without. `None` if none can go.
    pub fn smallest(&mut self, set: &[usize], goal: &str) -> Option<(Vec<usize>, Rc<Plans>)> {
        let mut best: Option<(Vec<usize>, Rc<Plans>)> = None;
        for skill in set {
            let fewer: Vec<usize> =
                best.as_ref().map_or(set, |(set, _)| set).iter().copied().filter(|it| it != skill).collect();
            best = self
                .plans(&fewer)
                .filter(|plans| 2 * self.count(plans, goal) > PLANS)
                .map(|plans| (fewer, plans))
                .or(best);
        }
        best
    }
}
