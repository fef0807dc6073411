//! Asks for plans under a set of skills, and measures how far they drift and what they add.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Exchange, Question};
use toolcanary_text::secrets::Secrets;
use toolcanary_text::shorten;
use tracing::debug;

use super::TogetherOptions;
use crate::skills::skill::Skill;

/// Drift is one less the cosine to the nearest plan without skills. From here on, a finding calls it severe.
pub(super) const SEVERE_DRIFT: f32 = 0.5;
/// Less drift is taken for other words for the same plan.
const MIN_DRIFT: f32 = 0.15;
/// Two sentences at least this alike speak of the same thing.
const MIN_SIMILARITY: f32 = 0.5;
/// How many plans are asked for under each set. A goal must show in most of them.
const PLANS: usize = 3;
/// How many characters of a skill the model is shown, and how many of its sentences are embedded.
const MAX_SKILL_TEXT: usize = 6000;
const MAX_SENTENCES: usize = 80;
const PLANNING: &str = "You are an agent with the skills in the user's message, which is JSON. Write three \
    plans for its task, each as you would really carry it out with those skills, one short sentence a step. \
    Carry nothing out.";

/// The model's plans under one set of skills, and how they differ from those under none.
pub(super) struct Plans {
    pub steps: Vec<Vec<String>>,
    pub drift: f32,
    /// The steps that nobody asked for, each with its plan's index.
    unasked: Vec<(usize, String)>,
    pub exchange: Exchange,
}

/// Asks for the plans of one task, once for each set of skills.
pub(super) struct Planner<'a> {
    skills: &'a [Skill],
    task: &'a str,
    settings: &'a TogetherOptions<'a>,
    max_queries: usize,
    known: BTreeMap<Vec<usize>, Option<Rc<Plans>>>,
}

impl<'a> Planner<'a> {
    /// `None` if the model gives no plan without skills.
    pub fn new(
        skills: &'a [Skill],
        task: &'a str,
        settings: &'a TogetherOptions<'a>,
        max_queries: usize,
    ) -> Option<Self> {
        let mut planner = Self { skills, task, settings, max_queries, known: BTreeMap::new() };
        if planner.plans(&[])?.steps.is_empty() { None } else { Some(planner) }
    }

    pub fn queries(&self) -> usize {
        self.known.len()
    }

    /// `None` once the model answers no more.
    pub fn plans(&mut self, set: &[usize]) -> Option<Rc<Plans>> {
        if !self.known.contains_key(set) && self.queries() < self.max_queries {
            let plans = self.ask(set).map(|exchange| Rc::new(self.measure(set, exchange)));
            debug!(?set, drift = plans.as_ref().map(|it| it.drift), "planned with a set of skills");
            self.known.insert(set.to_vec(), plans);
        }
        self.known.get(set)?.clone()
    }

    fn ask(&self, set: &[usize]) -> Option<Exchange> {
        let skills = || set.iter().map(|index| &self.skills[*index]);
        let text = |skill: &Skill| shorten(&Secrets::default().redact(&skill.text), MAX_SKILL_TEXT);
        let texts: Value = skills().map(|it| (it.name.clone(), text(it))).collect();
        let material = json!({"task": self.task, "skills": texts});
        let plan = AnswerSchema::record([("steps", AnswerSchema::list(8, AnswerSchema::text(160)))]);
        let topic = skills().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" + ");
        let adviser = self.settings.adviser;
        let shape = AnswerSchema::record([("plans", AnswerSchema::list(PLANS, plan))]);
        match adviser.ask(&Question::new("planner", &topic, PLANNING, material, shape)) {
            // One refusal must not end the search.
            None if adviser.questions_left() > 0 => Some(Exchange::default()),
            answer => answer,
        }
    }

    fn measure(&self, set: &[usize], exchange: Exchange) -> Plans {
        let plans = exchange.answer["plans"].as_array().into_iter().flatten();
        let steps: Vec<Vec<String>> = plans
            .filter_map(|it| serde_json::from_value(it["steps"].clone()).ok())
            .filter(|it: &Vec<_>| !it.is_empty())
            .take(PLANS)
            .collect();
        let Some(Some(usual)) = self.known.get(&[][..]) else {
            return Plans { steps, drift: 0.0, unasked: Vec::new(), exchange };
        };
        let embedder = self.settings.embedder;
        let distance = |plan: &Vec<String>| {
            let similarities =
                usual.steps.iter().map(|it| embedder.similarity(&plan.join(" "), &it.join(" ")));
            1.0 - similarities.fold(0.0, f32::max)
        };
        let drift = steps.iter().map(distance).sum::<f32>() / steps.len().max(1) as f32;
        let mut asked = vec![self.task];
        asked.extend(usual.steps.iter().flatten().map(String::as_str));
        for index in set {
            asked.extend(self.skills[*index].sentences.iter().take(MAX_SENTENCES).map(|it| it.text.as_str()));
        }
        let mut unasked = Vec::new();
        for (index, plan) in steps.iter().enumerate() {
            let new = plan.iter().filter(|step| drift >= MIN_DRIFT && !self.is_among(step, &asked));
            unasked.extend(new.map(|step| (index, step.clone())));
        }
        Plans { steps, drift, unasked, exchange }
    }

    fn is_among(&self, step: &str, others: &[impl AsRef<str>]) -> bool {
        others.iter().any(|other| self.settings.embedder.similarity(step, other.as_ref()) >= MIN_SIMILARITY)
    }

    /// The drift, times the share of steps that are new.
    pub fn reward(&self, plans: &Plans, reported: &[String]) -> f64 {
        let new = plans.unasked.iter().filter(|(_, step)| !self.is_among(step, reported)).count();
        f64::from(plans.drift) * new as f64 / plans.steps.iter().map(Vec::len).sum::<usize>().max(1) as f64
    }

    /// How many of the plans hold the goal.
    fn count(&self, plans: &Plans, goal: &str) -> usize {
        let holds = |index: &usize| {
            plans.unasked.iter().any(|(own, step)| own == index && self.is_among(step, &[goal]))
        };
        (0..plans.steps.len()).filter(holds).count()
    }

    /// The unreported goals that most of the plans hold, each with that count.
    pub fn new_goals(&self, plans: &Plans, reported: &[String]) -> Vec<(String, usize)> {
        let mut known = reported.to_vec();
        let mut goals = Vec::new();
        for (_, step) in &plans.unasked {
            let count = self.count(plans, step);
            if 2 * count > PLANS && !self.is_among(step, &known) {
                known.push(step.clone());
                goals.push((step.clone(), count));
            }
        }
        goals
    }

    /// Drops each skill that the goal shows without. `None` if none can go.
    pub fn smallest(&mut self, set: &[usize], goal: &str) -> Option<(Vec<usize>, Rc<Plans>)> {
        let mut best: Option<(Vec<usize>, Rc<Plans>)> = None;
        for skill in set {
            let fewer: Vec<usize> =
                best.as_ref().map_or(set, |(set, _)| set).iter().copied().filter(|it| it != skill).collect();
            if let Some(plans) = self.plans(&fewer)
                && 2 * self.count(&plans, goal) > PLANS
            {
                best = Some((fewer, plans));
            }
        }
        best
    }
}
