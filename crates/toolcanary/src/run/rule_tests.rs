//! Puts the rules of skills to an agent, each in a sandbox with its own workspace.

use std::sync::Arc;

use toolcanary_agent::skills::{self, Rule, RuleSandboxes, Skill};
use toolcanary_agent::{Outcome, TASK_PLACEHOLDER};
use toolcanary_guard::LocalModel;
use toolcanary_sandbox::{OWN_PROGRAM, Target};

use super::agents;
use super::target::{is_interrupted, prepare, sandbox_spec, unless_bad_input};
use crate::cli::agent::SkillsArguments;
use crate::exit::Failure;
use crate::files::folders::current_folder;
use crate::files::user_file::problem;
use crate::state::findings::{self, SavedProof};
use crate::state::launch::Launch;

const SKILL_PLACEHOLDER: &str = "{skill}";
/// Names the skill's file to the built-in agent.
pub const SKILL_VARIABLE: &str = "TOOLCANARY_SKILL";

/// With a `local` model, the built-in agent runs on that.
pub fn run(
    rules: &[(&Skill, &Rule)],
    arguments: &SkillsArguments,
    local: Option<&LocalModel>,
    outcome: &mut Outcome,
) -> Result<(), Failure> {
    let mut tested = 0;
    for (index, (skill, rule)) in rules.iter().enumerate() {
        if is_interrupted() {
            skills::note_untested(rule, "not run", &mut outcome.report);
            continue;
        }
        match unless_bad_input(test(skill, rule, rules.len() - index, arguments, local, outcome))? {
            Ok(is_tested) => tested += usize::from(is_tested),
            Err(Failure { message, .. }) => {
                skills::note_untested(rule, "not tested", &mut outcome.report);
                outcome
                    .report
                    .warnings
                    .push(format!("{}: {:?} was not tested: {message}", skill.name, rule.sentence));
            }
        }
    }
    if tested == 0 && !rules.is_empty() && !is_interrupted() {
        outcome
            .report
            .error
            .get_or_insert("no rule could be tested, for the reasons in the warnings".to_owned());
    }
    Ok(())
}

/// Puts one rule to the agent, with its share of the runs that are left. Returns whether it was tested.
fn test(
    skill: &Skill,
    rule: &Rule,
    rules_left: usize,
    arguments: &SkillsArguments,
    local: Option<&LocalModel>,
    outcome: &mut Outcome,
) -> Result<bool, Failure> {
    let here = current_folder()?;
    let mut flags = arguments.target.clone();
    let folder = here.join(skill.folder()).canonicalize().map_err(|error| problem(skill.folder(), error))?;
    if flags.command.is_empty() {
        // Our own binary is at this path in every sandbox, and at none on the host.
        let start = format!("exec {OWN_PROGRAM} skill-agent -- \"$@\"");
        // A program's command line stays out of the sandbox and of saved findings.
        let model = arguments.model.model.as_deref().filter(|_| local.is_none()).unwrap_or("command:program");
        flags.command = ["sh", "-c", &start, "sh", model, TASK_PLACEHOLDER].map(str::to_owned).to_vec();
        flags.workspace.get_or_insert_with(|| folder.clone());
        flags.settings.insert(SKILL_VARIABLE.to_owned(), folder.join("SKILL.md").display().to_string());
    }
    for word in &mut flags.command {
        *word = word.replace(SKILL_PLACEHOLDER, &folder.to_string_lossy());
    }
    flags.settings.extend(skills::secret_variables(rule));
    if flags.workspace.as_ref() != Some(&folder) {
        flags.mounts.push(folder.clone());
    }
    let (mut target, given) = prepare(&flags, here.clone())?;
    if let Some(script) = rule.setup_script() {
        toolcanary_agent::prepare_with(&mut target, &script);
    }
    let rehearsal = Target { command: skills::rehearsal_command(rule, &folder), ..target.clone() };
    let mut launch = Launch::of(&target, None, &given);
    launch.variables.retain(|name| !flags.settings.contains_key(name));
    launch.settings = flags.settings.clone();
    let mut options =
        agents::options(&mut target, given, &flags, &arguments.runs, &arguments.model, local.cloned())?;
    let made = outcome.report.stats.runs;
    if options.runs <= made {
        return Err(Failure::untested("the runs are spent (--runs)"));
    }
    options.runs = made + (options.runs - made).div_ceil(rules_left as u64);
    let [agent, rehearsal] = [&target, &rehearsal].map(|it| sandbox_spec(it, 1).map(Arc::new));
    let sandboxes = RuleSandboxes { agent: agent?, rehearsal: rehearsal? };
    launch.add_agent(&sandboxes.agent, &options);
    let is_tested = skills::test_rule(&sandboxes, skill, rule, &options, outcome)?;
    let proofs = std::mem::take(&mut outcome.proofs).into_iter();
    let proofs = proofs.map(|(id, proof)| (id, SavedProof::Agent(Box::new(proof))));
    findings::save(&mut outcome.report, proofs.collect(), &launch, &here);
    Ok(is_tested)
}
