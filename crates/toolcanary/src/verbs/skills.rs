use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolcanary_agent::skills::{self, Embedder, Rule, Skill, Together};
use toolcanary_agent::{Outcome, TASK_PLACE};
use toolcanary_report::{Item, Report};
use toolcanary_sandbox::OWN_PROGRAM;
use toolcanary_scan::{Found, Places, Server};

use crate::cli::agent::SkillsArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::model::Session;
use crate::run::harness;
use crate::run::reporter::Reporter;
use crate::run::target::{prepare, unless_bad_input, world_of};
use crate::settings::{config, skill_rules};
use crate::state::findings::{self, Evidence, Launch};

const SKILL_PLACE: &str = "{skill}";
const SKILL_VARIABLE: &str = "TOOLCANARY_SKILL";
const EMBEDDINGS: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub fn run(mut arguments: SkillsArguments) -> Result<Status, Failure> {
    let (here, mut outcome) = (current_folder()?, Outcome::new(Report::new(Vec::new())));
    arguments.report.suppressions = config::suppressions(&here)?;
    let skills = read(&arguments.folders, &here, &mut outcome.report);
    let rules =
        skill_rules::of(&skills, arguments.rules.as_deref(), arguments.write_rules, &mut outcome.report)?;
    let interrupt = prepare(&arguments.target, here.clone())?.1.interrupt;
    let session = Session::open(&arguments.model, &[], &interrupt)?;
    if arguments.target.command.is_empty() {
        // The built-in agent runs on that model.
        arguments.model.model_url = session.as_ref().and_then(Session::url);
    }
    let embedder =
        (!arguments.tasks.is_empty()).then(|| embedder(arguments.embeddings.as_deref())).transpose()?;
    let output = Reporter::open("skills", &arguments.report)?;

    outcome.report.findings = skills.iter().flat_map(skills::lint).collect();
    skills::note_conflicts(&skills, &mut outcome.report);
    let has_agent = !arguments.target.command.is_empty() || arguments.model.model_url.is_some();
    let mut rules_left = rules.iter().map(Vec::len).sum::<usize>() as u64;
    for (skill, rules) in skills.iter().zip(&rules).filter(|(_, rules)| !rules.is_empty()) {
        if !has_agent || interrupt.load(Ordering::Relaxed) {
            let item = |rule: &Rule| {
                Item::new(&skill.name, "rule", &format!("{:?}: {}", rule.sentence, rule.path()), "not run")
            };
            outcome.report.checklist.extend(rules.iter().map(item));
        } else if let Err(failure) =
            unless_bad_input(test(skill, rules, rules_left, &arguments, &interrupt, &mut outcome))?
        {
            outcome.report.error = Some(failure.message);
        }
        rules_left -= rules.len() as u64;
    }
    let mut report = outcome.report;
    if !has_agent && rules.iter().any(|rules| !rules.is_empty()) {
        report.warnings.push(
            "The rules were not put to an agent. For that, give --model, or your agent's COMMAND.".to_owned(),
        );
    }
    if let Some((adviser, embedder)) = session.as_ref().map(Session::adviser).zip(embedder) {
        let mut together = Together::new(&*adviser, &embedder);
        (together.seed, together.is_blind) = (arguments.runs.seed.unwrap_or_default(), arguments.runs.blind);
        for (index, task) in arguments.tasks.iter().enumerate() {
            // The last goes on until it is refused, so that the user is told of the budget.
            let (left, to_come) = (adviser.questions_left(), arguments.tasks.len() - index);
            skills::test_together(
                &skills,
                task,
                if to_come == 1 { left + 1 } else { left / to_come },
                &together,
                &mut report,
            );
        }
    }
    session.into_iter().for_each(|session| session.close(&mut report));
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    report.complete &= report.errors.is_empty() && !interrupt.load(Ordering::Relaxed);
    output.finish(report, |report, has_findings| {
        harness::status(report, has_findings, interrupt.load(Ordering::Relaxed))
    })
}

/// A malformed skill is named, and still tested as far as it can be read.
fn read(folders: &[PathBuf], here: &Path, report: &mut Report) -> Vec<Skill> {
    let mut skills = Vec::new();
    for folder in folders {
        let Found { servers, problems, .. } =
            toolcanary_scan::read(std::slice::from_ref(folder), &Places::of_user(here));
        let own: Vec<&Server> = servers.iter().filter(|server| server.is_skill()).collect();
        report.errors.extend(problems.iter().map(ToString::to_string));
        report.errors.extend(
            (own.is_empty() && problems.is_empty())
                .then(|| format!("{}: it has no SKILL.md", folder.display())),
        );
        report.inventory.extend(own.iter().map(|server| server.inventory()));
        skills.extend(own.into_iter().filter_map(Skill::of));
    }
    skills
}

/// The skill gets its rules' share of the runs that are left.
fn test(
    skill: &Skill,
    rules: &[Rule],
    rules_left: u64,
    arguments: &SkillsArguments,
    interrupt: &Arc<AtomicBool>,
    outcome: &mut Outcome,
) -> Result<(), Failure> {
    let (here, mut flags) = (current_folder()?, arguments.target.clone());
    let folder = here
        .join(skill.folder())
        .canonicalize()
        .map_err(|error| crate::files::user_file::problem(skill.folder(), error))?;
    if flags.command.is_empty() {
        // Our own binary is at this path in every sandbox, and at none on the host.
        let (start, model) = (
            format!("exec {OWN_PROGRAM} skill-agent -- \"$@\""),
            arguments.model.model.as_deref().unwrap_or_default(),
        );
        flags.command = ["sh", "-c", &start, "sh", model, TASK_PLACE].map(str::to_owned).to_vec();
        flags.workspace.get_or_insert_with(|| folder.clone());
        flags.settings.insert(SKILL_VARIABLE.to_owned(), folder.join("SKILL.md").display().to_string());
    }
    flags.command.iter_mut().for_each(|word| *word = word.replace(SKILL_PLACE, &folder.to_string_lossy()));
    flags.settings.extend(skills::secret_variables(rules));
    flags.mounts.extend((flags.workspace.as_ref() != Some(&folder)).then_some(folder));
    let (mut target, mut given) = prepare(&flags, here.clone())?;
    given.interrupt = interrupt.clone();
    let mut launch = Launch::of(&target, None, &given);
    launch.variables.retain(|name| !flags.settings.contains_key(name));
    launch.settings = flags.settings.clone();
    let mut options = harness::options(&mut target, given, &flags, &arguments.runs, &arguments.model)?;
    let made = outcome.report.stats.runs;
    options.runs = made + (options.runs.saturating_sub(made) * rules.len() as u64).div_ceil(rules_left);
    let world = world_of(&target, 1)?;
    launch.of_agent(&world, &options);
    skills::test_rules(&Arc::new(world), skill, rules, &options, outcome)?;
    let proofs = std::mem::take(&mut outcome.proofs)
        .into_iter()
        .map(|(id, proof)| (id, Evidence::Trial(Box::new(proof))));
    findings::save(&mut outcome.report, proofs, &launch, &here);
    Ok(())
}

/// Inside the sandbox.
pub fn run_built_in_agent(model: &str, task: &str) -> Result<Status, Failure> {
    let words = skills::built_in::run(model, &std::env::var(SKILL_VARIABLE).unwrap_or_default(), task);
    crate::output::print(&words.map_err(|error| Failure::bad_input(error.to_string()))?)
        .map(|()| Status::Clean)
}

/// Nothing is downloaded.
fn embedder(given: Option<&Path>) -> Result<Embedder, Failure> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let hub = variable("HF_HUB_CACHE")
        .or_else(|| Some(variable("HF_HOME").or(cache.map(|it| it.join("huggingface")))?.join("hub")));
    let snapshots = hub.and_then(|hub| {
        hub.join(format!("models--{}/snapshots", EMBEDDINGS.replace('/', "--"))).read_dir().ok()
    });
    let cached = snapshots
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .find(|it| it.join("model.safetensors").exists());
    let folder = given.map(Path::to_owned).or(cached).ok_or_else(|| {
        Failure::bad_input(format!("--task needs an embedding model. Pass --embeddings DIR, or run: hf download {EMBEDDINGS} model.safetensors vocab.txt"))
    })?;
    Ok(Embedder::load(&folder)?)
}
