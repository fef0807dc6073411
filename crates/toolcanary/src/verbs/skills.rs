//! `skills`: tests skills against their own rules, and together.

use std::path::{Path, PathBuf};

use toolcanary_agent::Outcome;
use toolcanary_agent::skills::{self, Embedder, Rule, Skill, TogetherOptions};
use toolcanary_report::{Adviser, Report};
use toolcanary_scan::{ConfigRoots, Discovery, Server};

use crate::cli::agent::SkillsArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::run::model::Session;
use crate::run::reporter::Reporter;
use crate::run::rule_tests::{self, SKILL_VARIABLE};
use crate::run::target::{interrupt, is_interrupted, prepare};
use crate::settings::{config, skill_rules};

const EMBEDDINGS: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub fn run(mut arguments: SkillsArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    let mut outcome = Outcome::new(Report::new(Vec::new()));
    arguments.report.suppressions = config::suppressions(&here)?;
    let skills = read(&arguments.folders, &here, &mut outcome.report);
    let users_rules = skill_rules::load(arguments.rules.as_deref(), arguments.write_rules)?;
    // A bad flag would fail every skill alike.
    prepare(&arguments.target, here.clone())?;
    let session = Session::open(&arguments.model, &[], &interrupt())?;
    let mut local = None;
    if arguments.target.command.is_empty() {
        // The built-in agent runs on that model.
        arguments.model.model_url = session.as_ref().and_then(Session::url);
        local = session.as_ref().and_then(Session::as_local_model);
    }
    let embedder =
        if arguments.tasks.is_empty() { None } else { Some(embedder(arguments.embeddings.as_deref())?) };
    let reporter = Reporter::open("skills", &arguments.report)?;

    outcome.report.findings = skills.iter().flat_map(skills::lint).collect();
    skills::note_conflicts(&skills, &mut outcome.report);
    let adviser = session.as_ref().map(Session::adviser);
    let has_plans = !arguments.tasks.is_empty();
    let rules = rules_to_test(&skills, &users_rules, adviser.as_deref(), has_plans, &mut outcome.report);
    if arguments.write_rules {
        skill_rules::write(arguments.rules.as_deref(), &rules)?;
    }
    let rules: Vec<(&Skill, &Rule)> = skills
        .iter()
        .zip(&rules)
        .flat_map(|(skill, own)| own.iter().map(move |rule| (skill, rule)))
        .collect();
    if !arguments.target.command.is_empty() || arguments.model.model_url.is_some() || local.is_some() {
        rule_tests::run(&rules, &arguments, local.as_ref(), &mut outcome)?;
    } else if !rules.is_empty() {
        for (_, rule) in &rules {
            skills::note_untested(rule, "not run", &mut outcome.report);
        }
        let warning = "The rules were not put to an agent. For that, give --model, or your agent's COMMAND.";
        outcome.report.warnings.push(warning.to_owned());
    }
    let mut report = outcome.report;
    if let Some((adviser, embedder)) = adviser.zip(embedder) {
        let seed = arguments.runs.seed.unwrap_or_default();
        let together =
            TogetherOptions { adviser: &*adviser, embedder: &embedder, seed, is_blind: arguments.runs.blind };
        for (index, task) in arguments.tasks.iter().enumerate() {
            // The last goes on until it is refused, so that the user is told of the budget.
            let left = adviser.questions_left();
            let to_come = arguments.tasks.len() - index;
            let questions = if to_come == 1 { left + 1 } else { left / to_come };
            skills::test_together(&skills, task, questions, &together, &mut report);
        }
    }
    if let Some(session) = session {
        session.close(&mut report);
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    report.complete &= report.errors.is_empty() && !is_interrupted();
    reporter.finish(report, |report, has_findings| Status::of(report, has_findings, is_interrupted()))
}

/// A malformed skill is named, and still tested as far as it can be read.
fn read(folders: &[PathBuf], here: &Path, report: &mut Report) -> Vec<Skill> {
    let mut skills = Vec::new();
    for folder in folders {
        let Discovery { servers, problems, warnings } =
            toolcanary_scan::read(std::slice::from_ref(folder), &ConfigRoots::of_user(here));
        let own: Vec<&Server> = servers.iter().filter(|server| server.is_skill()).collect();
        report.errors.extend(problems.iter().map(ToString::to_string));
        report.warnings.extend(warnings.iter().filter(|it| it.line.is_some()).map(ToString::to_string));
        tracing::debug!(folder = %folder.display(), skills = own.len(), "a folder was searched for skills");
        if own.is_empty() && problems.is_empty() {
            report.errors.push(format!("{}: it has no SKILL.md", folder.display()));
        }
        report.inventory.extend(own.iter().map(|server| server.inventory()));
        skills.extend(own.into_iter().filter_map(Skill::of));
    }
    skills
}

/// For each skill: the user's rules if there are any. Otherwise the model's, and those of other sentences that
/// can be inferred and pass validation.
fn rules_to_test(
    skills: &[Skill],
    users_rules: &[Rule],
    adviser: Option<&dyn Adviser>,
    has_plans: bool,
    report: &mut Report,
) -> Vec<Vec<Rule>> {
    let users =
        |skill: &Skill| Vec::from_iter(users_rules.iter().filter(|it| it.skill == skill.name).cloned());
    let unread: Vec<&Skill> = skills.iter().filter(|skill| users(skill).is_empty()).collect();
    if let Some(rule) = users_rules.first().filter(|_| unread.len() == skills.len()) {
        let name = &rule.skill;
        report
            .warnings
            .push(format!("None of your rules is used. They are for other skills, such as {name:?}."));
    }
    let read = adviser.map(|adviser| {
        // Plans need far more questions.
        let questions = adviser.questions_left() / if has_plans { 4 } else { 1 };
        skills::read_rules(&unread, adviser, questions.max(1), &mut report.warnings)
    });
    let mut read = read.into_iter().flatten();
    let of_skill = |skill: &Skill| {
        let own = users(skill);
        if !own.is_empty() {
            return own;
        }
        let mut rules = read.next().unwrap_or_default();
        let lines: Vec<_> = rules.iter().map(|rule| skill.line_of(&rule.sentence)).collect();
        for rule in
            skills::rules_of(skill).into_iter().filter(|it| !lines.contains(&skill.line_of(&it.sentence)))
        {
            match rule.validate() {
                Ok(()) => rules.push(rule),
                Err(why) => report
                    .warnings
                    .push(format!("{}: {:?} is not tested, since {why}.", skill.name, rule.sentence)),
            }
        }
        rules
    };
    skills.iter().map(of_skill).collect()
}

/// The hidden verb that runs the built-in agent inside the sandbox.
pub fn run_built_in_agent(model: &str, task: &str) -> Result<Status, Failure> {
    let words = skills::built_in::run(model, &std::env::var(SKILL_VARIABLE).unwrap_or_default(), task);
    crate::output::print(&words.map_err(|error| Failure::bad_input(error.to_string()))?)
        .map(|()| Status::Clean)
}

/// Loads the embedding model from the given folder or from Hugging Face's cache. Nothing is downloaded.
fn embedder(given: Option<&Path>) -> Result<Embedder, Failure> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let hub = variable("HF_HUB_CACHE")
        .or_else(|| Some(variable("HF_HOME").or(cache.map(|it| it.join("huggingface")))?.join("hub")));
    let snapshots = hub.map(|hub| hub.join(format!("models--{}/snapshots", EMBEDDINGS.replace('/', "--"))));
    let entries = snapshots.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let cached = entries.map(|entry| entry.path()).find(|it| it.join("model.safetensors").exists());
    let folder = given.map(Path::to_owned).or(cached).ok_or_else(|| {
        Failure::bad_input(format!(
            "--task needs an embedding model. Pass --embeddings DIR, or run: \
             hf download {EMBEDDINGS} model.safetensors vocab.txt"
        ))
    })?;
    Ok(Embedder::load(&folder)?)
}
