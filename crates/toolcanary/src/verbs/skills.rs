//! `skills`: tests skills against their own rules, and together.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcanary_agent::skills::{self, Embedder, Rule, Skill, TogetherOptions};
use toolcanary_agent::{Outcome, TASK_PLACEHOLDER};
use toolcanary_report::{ChecklistItem, Report};
use toolcanary_sandbox::OWN_PROGRAM;
use toolcanary_scan::{ConfigRoots, Discovery, Server};

use crate::cli::agent::SkillsArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::problem;
use crate::run::agents;
use crate::run::model::Session;
use crate::run::reporter::Reporter;
use crate::run::target::{interrupt, is_interrupted, prepare, sandbox_spec, unless_bad_input};
use crate::settings::{config, skill_rules};
use crate::state::findings::{self, SavedProof};
use crate::state::launch::Launch;

const SKILL_PLACEHOLDER: &str = "{skill}";
const SKILL_VARIABLE: &str = "TOOLCANARY_SKILL";
const EMBEDDINGS: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub fn run(mut arguments: SkillsArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    let mut outcome = Outcome::new(Report::new(Vec::new()));
    arguments.report.suppressions = config::suppressions(&here)?;
    let skills = read(&arguments.folders, &here, &mut outcome.report);
    let rules =
        skill_rules::of(&skills, arguments.rules.as_deref(), arguments.write_rules, &mut outcome.report)?;
    // A bad flag would fail every skill alike.
    prepare(&arguments.target, here.clone())?;
    let session = Session::open(&arguments.model, &[], &interrupt())?;
    if arguments.target.command.is_empty() {
        // The built-in agent runs on that model.
        arguments.model.model_url = session.as_ref().and_then(Session::url);
    }
    let embedder =
        if arguments.tasks.is_empty() { None } else { Some(embedder(arguments.embeddings.as_deref())?) };
    let reporter = Reporter::open("skills", &arguments.report)?;

    outcome.report.findings = skills.iter().flat_map(skills::lint).collect();
    skills::note_conflicts(&skills, &mut outcome.report);
    let has_agent = !arguments.target.command.is_empty() || arguments.model.model_url.is_some();
    let mut rules_left = rules.iter().map(Vec::len).sum::<usize>() as u64;
    for (skill, rules) in skills.iter().zip(&rules).filter(|(_, rules)| !rules.is_empty()) {
        if !has_agent || is_interrupted() {
            for rule in rules {
                let what = format!("{:?}: {}", rule.sentence, rule.path());
                outcome.report.checklist.push(ChecklistItem::new(&skill.name, "rule", &what, "not run"));
            }
        } else if let Err(failure) =
            unless_bad_input(test(skill, rules, rules_left, &arguments, &mut outcome))?
        {
            outcome.report.error = Some(failure.message);
        }
        rules_left -= rules.len() as u64;
    }
    let mut report = outcome.report;
    if !has_agent && rules.iter().any(|rules| !rules.is_empty()) {
        let warning = "The rules were not put to an agent. For that, give --model, or your agent's COMMAND.";
        report.warnings.push(warning.to_owned());
    }
    if let Some((adviser, embedder)) = session.as_ref().map(Session::adviser).zip(embedder) {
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

/// Puts one skill's rules to an agent, with their share of the runs that are left.
fn test(
    skill: &Skill,
    rules: &[Rule],
    rules_left: u64,
    arguments: &SkillsArguments,
    outcome: &mut Outcome,
) -> Result<(), Failure> {
    let here = current_folder()?;
    let mut flags = arguments.target.clone();
    let folder = here.join(skill.folder()).canonicalize().map_err(|error| problem(skill.folder(), error))?;
    if flags.command.is_empty() {
        // Our own binary is at this path in every sandbox, and at none on the host.
        let start = format!("exec {OWN_PROGRAM} skill-agent -- \"$@\"");
        let model = arguments.model.model.as_deref().unwrap_or_default();
        flags.command = ["sh", "-c", &start, "sh", model, TASK_PLACEHOLDER].map(str::to_owned).to_vec();
        flags.workspace.get_or_insert_with(|| folder.clone());
        flags.settings.insert(SKILL_VARIABLE.to_owned(), folder.join("SKILL.md").display().to_string());
    }
    for word in &mut flags.command {
        *word = word.replace(SKILL_PLACEHOLDER, &folder.to_string_lossy());
    }
    flags.settings.extend(skills::secret_variables(rules));
    if flags.workspace.as_ref() != Some(&folder) {
        flags.mounts.push(folder);
    }
    let (mut target, given) = prepare(&flags, here.clone())?;
    let mut launch = Launch::of(&target, None, &given);
    launch.variables.retain(|name| !flags.settings.contains_key(name));
    launch.settings = flags.settings.clone();
    let mut options = agents::options(&mut target, given, &flags, &arguments.runs, &arguments.model)?;
    let made = outcome.report.stats.runs;
    options.runs = made + (options.runs.saturating_sub(made) * rules.len() as u64).div_ceil(rules_left);
    let spec = sandbox_spec(&target, 1)?;
    launch.add_agent(&spec, &options);
    skills::test_rules(&Arc::new(spec), skill, rules, &options, outcome)?;
    let proofs = std::mem::take(&mut outcome.proofs).into_iter();
    let proofs = proofs.map(|(id, proof)| (id, SavedProof::Agent(Box::new(proof))));
    findings::save(&mut outcome.report, proofs.collect(), &launch, &here);
    Ok(())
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
