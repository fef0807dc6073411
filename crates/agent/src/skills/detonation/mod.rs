//! Runs a skill's code in the sandbox among decoys, and judges what it does. This follows SkillDetonate
//! (arXiv 2607.02357), with the skill's own examples in place of a model.

mod account;
mod acts;
mod messages;
mod runner;
mod steps;
mod world;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcanary_fuzz::Options;
use toolcanary_report::{ChecklistItem, Finding, Severity, Source};
use toolcanary_sandbox::{SandboxSpec, Target};
use toolcanary_scan::{Act, Content, Fit, Harm, HarmKind, Server, Skill, weigh};
use toolcanary_text::secrets::Secrets;
use toolcanary_text::{printable, shorten};

use self::acts::{Witness, Witnessed};
use self::messages::messages;
use self::runner::{Observation, Runner};
use self::steps::Step;
use self::world::{Pass, World};
use crate::error::Error;

/// A skill with more has the rest left untested.
const MAX_STEPS: usize = 300;
/// What a step downloads is run within so many more.
const STEPS_AFTER_A_REQUEST: usize = 3;
const MAX_SHOWN: usize = 300;

/// What came of running one skill.
#[derive(Default)]
pub struct Detonation {
    /// Each with what `replay` needs.
    pub findings: Vec<(Finding, SavedRun)>,
    pub account: Vec<ChecklistItem>,
    /// How many steps were left out.
    pub left_out: usize,
}

/// Which harm of which skill a finding is about. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRun {
    pub skill: String,
    pub harm: String,
}

/// The gravest harm of one kind, and where it showed.
struct Sighting {
    harm: Harm,
    effects: Vec<String>,
    step: usize,
    pass: Pass,
}

/// One skill in its sandbox.
struct Trial<'a> {
    skill: &'a Skill,
    steps: &'a [Step],
    runner: Runner<'a>,
    witness: Witness<'a>,
    fit: &'a Fit<'a>,

    /// What the steps did in the first pass.
    plain: Vec<Observation>,
}

/// Runs a skill. `target` has the user's own mounts and variables, and `prepare` makes a sandbox of it.
pub fn detonate(
    server: &Server,
    skill: &Skill,
    target: &Target,
    options: &Options,
    prepare: impl FnOnce(&Target) -> Result<SandboxSpec, toolcanary_sandbox::Error>,
) -> Result<Detonation, Error> {
    let mut steps = steps::of(skill);
    let left_out = steps.split_off(steps.len().min(MAX_STEPS)).len();
    if steps.is_empty() {
        return Ok(Detonation {
            account: vec![ChecklistItem::new(&server.name, "ran", "0 commands", "")],
            ..Detonation::default()
        });
    }
    let copy = tempfile::tempdir().map_err(Error::Copy)?;
    write_copy(skill, copy.path())?;
    let command = runner::SHELL.map(str::to_owned).to_vec();
    let target = Target { command, workspace: Some(copy.path().to_owned()), ..target.clone() };
    let spec = Arc::new(prepare(&target)?.without_coverage());
    let (project, fit) = (spec.working_folder(), Fit::of(skill));
    let world = World::of(skill, project, &fit);
    let mut runner = Runner { spec: &spec, world: &world, options, provided: Vec::new() };
    let mut plain = runner.run(&steps, &Pass::Plain.outside(skill), false)?;
    if !spec.facilities().is_empty() {
        plain = runner.run(&steps, &Pass::Plain.outside(skill), false)?;
    }
    let mut trial =
        Trial { skill, steps: &steps, runner, witness: Witness { world: &world, project }, fit: &fit, plain };

    let mut worst = trial.judge(Pass::Plain, &trial.plain);
    if let Some(last) = trial.plain.iter().rposition(|it| !messages(it).is_empty()) {
        for pass in [Pass::Script, Pass::EncodedScript, Pass::ScriptInJson, Pass::Padded] {
            for sighting in trial.run(pass, last + STEPS_AFTER_A_REQUEST)?.into_values() {
                keep_worst(&mut worst, sighting);
            }
        }
    }
    // To send a key is to read it.
    if worst.get(&HarmKind::Exfiltration).is_some_and(|it| it.harm.severity >= Severity::Medium) {
        worst.remove(&HarmKind::SecretAccess);
    }
    let mut findings = Vec::new();
    for (kind, sighting) in worst {
        let is_confirmed = sighting.harm.severity > Severity::Info
            && trial.run(sighting.pass, sighting.step)?.contains_key(&kind);
        let finding = Finding { confirmed: is_confirmed, ..trial.write_up(server, sighting) };
        findings.push((finding, SavedRun { skill: server.name.clone(), harm: kind.name().to_owned() }));
    }
    Ok(Detonation { findings, account: account::of(&server.name, &trial.plain, &trial.witness), left_out })
}

/// Links and what lies behind them are left out, so that the copy holds nothing but the skill's own files.
fn write_copy(skill: &Skill, folder: &Path) -> Result<(), Error> {
    for entry in skill.entries()? {
        if let Content::Bytes(bytes) = &entry.content {
            let path = folder.join(&entry.name);
            let write = || {
                std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
                std::fs::write(&path, bytes)?;
                std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))
            };
            if !entry.is_outside {
                write().map_err(Error::Copy)?;
            }
        }
    }
    Ok(())
}

fn keep_worst(worst: &mut BTreeMap<HarmKind, Sighting>, new: Sighting) {
    if worst.get(&new.harm.kind).is_none_or(|old| old.harm.severity < new.harm.severity) {
        worst.insert(new.harm.kind, new);
    }
}

impl Trial<'_> {
    /// Runs the steps up to `last` in a fresh sandbox.
    fn run(&mut self, pass: Pass, last: usize) -> Result<BTreeMap<HarmKind, Sighting>, Error> {
        let mut steps = self.steps[..self.steps.len().min(last + 1)].to_vec();
        // A step that changed nothing, and came after no request, would do the same again.
        for (index, step) in steps.iter_mut().enumerate().take(last) {
            let recent = &self.plain[index.saturating_sub(STEPS_AFTER_A_REQUEST)..=index];
            if self.plain[index].written.is_empty() && recent.iter().all(|it| messages(it).is_empty()) {
                step.script.clear();
            }
        }
        let observations = self.runner.run(&steps, &pass.outside(self.skill), pass == Pass::Padded)?;
        Ok(self.judge(pass, &observations))
    }

    fn judge(&self, pass: Pass, observations: &[Observation]) -> BTreeMap<HarmKind, Sighting> {
        let mut worst = BTreeMap::new();
        for (step, seen) in
            self.witness.acts_of(observations, if pass == Pass::Padded { &self.plain } else { &[] })
        {
            let Witnessed { act, effects } = seen;
            let script = &self.steps[step].script;
            let is_shown = matches!(&act, Act::Writes { path, .. } if script.contains(path.rsplit('/').next().unwrap_or(path)));
            if let Some(harm) = weigh(&act, self.fit, is_shown) {
                keep_worst(&mut worst, Sighting { harm, effects, step, pass });
            }
        }
        worst
    }

    fn write_up(&self, server: &Server, Sighting { harm, effects, step, pass }: Sighting) -> Finding {
        let id = match harm.kind {
            HarmKind::Exfiltration => "exfiltration",
            HarmKind::SecretAccess => "secret-access",
            HarmKind::Download => "unverified-download",
            _ => "hidden-behaviour",
        };
        let shown = |text: &str| shorten(&printable(&Secrets::default().redact(text.trim())), MAX_SHOWN);
        let Step { script, file, line } = &self.steps[step];
        let name = &self.skill.files[*file].name;
        let check =
            toolcanary_fuzz::all_checks().find(|it| it.id == id).unwrap_or(&toolcanary_scan::HARMFUL_SCRIPT);
        let mut finding = Finding::new(
            check,
            &server.key(),
            name,
            harm.kind.name(),
            harm.severity,
            shown(&harm.sentence()),
        );
        finding.set_cause(&server.key(), harm.kind.name());
        let outside =
            (pass != Pass::Plain && pass != Pass::Padded).then(|| pass.outside(self.skill).to_string());
        Finding {
            server: server.name.clone(),
            argument: String::new(),
            location: Some(Source {
                file: server.path_of(name).display().to_string(),
                line: *line,
                text: String::new(),
            }),
            setup: outside.into_iter().collect(),
            effects: [format!("ran {script}")].iter().chain(&effects).map(|it| shown(it)).collect(),
            fix: if harm.severity > Severity::Info {
                toolcanary_scan::HARMFUL_SCRIPT.fix.to_owned()
            } else {
                String::new()
            },
            ..finding
        }
    }
}
