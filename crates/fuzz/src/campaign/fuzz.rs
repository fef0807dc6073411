//! A whole run: start the server, search it, prove what was seen, and report.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use toolcanary_contract::{EditError, TestedTool};
use toolcanary_protocol::Client;
use toolcanary_report::{Report, ToolReport, some_of};
use toolcanary_sandbox::SandboxSpec;
use toolcanary_text::secrets::shown_command;
use toolcanary_text::shorten;
use tracing::info;

use super::options::Options;
use super::profile::add_profile;
use super::remote::url_without_secrets;
use crate::assist::{Advised, Assistant};
use crate::error::Error;
use crate::execute::{Executor, Launcher, Server};
use crate::input::Call;
use crate::profile::Surroundings;
use crate::search::{Event, Listener, Search, SearchOptions, Searched, Targets, WorkerPool, admit};
use crate::triage::{Describer, Proof, TriageContext, causes, drop_duplicates, triage};

/// What a run gives: the report, and what is saved beside it.
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, Proof>,
    pub tested: Vec<TestedTool>,
    pub advised: Advised,
}

/// One run, with its outcome so far.
pub(super) struct Campaign<'a> {
    options: &'a Options,
    launcher: &'a Launcher<'a>,
    listener: Listener<'a>,
    assistant: Option<Assistant<'a>>,
    outcome: Outcome,
}

/// A server that cannot be tested gives a report that says why. An error is the machine's fault or the caller's.
pub fn fuzz(
    sandbox_spec: &Arc<SandboxSpec>,
    options: &Options,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Outcome, Error> {
    let launcher = options.launcher(sandbox_spec);
    let mut campaign = Campaign::new(options, &launcher, listener);
    if let Some(assistance) = &options.assistance {
        campaign.assistant = Some(Assistant::new(assistance, &options.known_bugs, options.seed, &launcher));
    }
    let result = campaign.run();
    let mut outcome = campaign.outcome;
    let report = &mut outcome.report;
    match result {
        Ok(()) => {}
        Err(_) if launcher.control.is_interrupted() => {}
        Err(error @ (Error::Start(_) | Error::ToolList(_))) => report.error = Some(error.to_string()),
        Err(error) => return Err(error),
    }
    report.complete &= !launcher.control.is_interrupted();
    report.warnings.extend(provisions(sandbox_spec));
    launcher.redactor.redact_report(report);
    Ok(outcome)
}

impl<'a> Campaign<'a> {
    pub fn new(options: &'a Options, launcher: &'a Launcher<'a>, listener: Listener<'a>) -> Self {
        let sandbox_spec = launcher.sandbox_spec;
        let mut report = Report::new(sandbox_spec.command().to_vec());
        report.target.workspace = sandbox_spec.workspace().map(|folder| folder.display().to_string());
        report.warnings.extend_from_slice(sandbox_spec.warnings());
        report.warnings.extend(replaced_secrets(sandbox_spec));
        report.stats.seed = options.seed;
        report.stats.workers = options.workers;
        let outcome =
            Outcome { report, proofs: BTreeMap::new(), tested: Vec::new(), advised: Advised::default() };
        Self { options, launcher, listener, assistant: None, outcome }
    }

    fn run(&mut self) -> Result<(), Error> {
        let Some(mut searched) = self.search(&self.options.for_search())? else {
            self.outcome.report.mark_untested("the server has no tool that can be tested".to_owned());
            self.report_what_is_left_out(&[]);
            return Ok(());
        };
        self.report_search(&mut searched);
        add_profile(
            self.launcher,
            &mut searched.targets,
            self.options.call_timeout,
            &mut self.outcome.report,
        );
        self.triage(searched);
        if let Some(assistant) = self.assistant.take() {
            self.outcome.report.warnings.extend(assistant.into_warnings());
        }
        Ok(())
    }

    /// Starts the server and searches it, unless it has no tools.
    pub fn search(&mut self, options: &SearchOptions) -> Result<Option<Searched>, Error> {
        let mut server = self.start(options.is_survey)?;
        let catalog = self.launcher.catalog();
        let env = Arc::new(self.launcher.env());
        let mut admitted = admit(&catalog.tools, options, &env)?;
        let report = &mut self.outcome.report;
        report.warnings.append(&mut admitted.warnings);
        report.tools.append(&mut admitted.unusable);
        if admitted.tools.is_empty() {
            return Ok(None);
        }
        (self.listener)(Event::Ready {
            server: &report.target.name,
            tools: admitted.tools.iter().filter(|it| options.gives_a_row(&it.spec)).count(),
        });
        if let Some(assistant) = &mut self.assistant {
            assistant.prepare(&mut admitted.tools);
        }
        let mut targets = Targets::new(self.server_wording(), env);
        targets.surroundings = Surroundings::of(self.launcher.sandbox_spec);
        targets.add(admitted.tools);
        info!(tools = targets.tools.len(), seed = options.seed, workers = options.workers, "searching");
        let revision = server.clients()[0].revision();
        let search = Search::new(targets, revision, catalog.tools.len(), options, self.listener);
        let mut pool = WorkerPool::new(search, Box::new(server), self.launcher, &self.launcher.control);
        match &mut self.assistant {
            Some(assistant) => assistant.search(&mut pool),
            None => pool.run(None),
        }
        Ok(Some(pool.finish()))
    }

    /// The first launch. It fails if the server lacks a tool that the user has named.
    fn start(&mut self, is_survey: bool) -> Result<Server<'a>, Error> {
        let options = self.options;
        let mut server = if is_survey { self.launcher.open()? } else { self.launcher.open_and_explore()? };
        let scripted = options.scripts.iter().flat_map(|script| &script.0.calls).map(Call::name);
        let required: Vec<&str> = options.tools.iter().map(String::as_str).chain(scripted).collect();
        server.await_catalog(|catalog| {
            let mut named = required.iter().copied().chain(options.contracts.keys().map(String::as_str));
            !catalog.tools.is_empty() && named.all(|name| catalog.has(name))
        });
        let (catalog, report) = (self.launcher.catalog(), &mut self.outcome.report);
        introduce(&server.clients()[0], report);
        report.target.url = self.launcher.url().map(url_without_secrets);
        if !server.resolves_names() {
            let warning = "Host names do not resolve in the sandbox, so some probes are blunt. Run \
                           `toolcanary doctor`.";
            report.warnings.push(warning.to_owned());
        }
        report.warnings.extend_from_slice(&catalog.warnings);
        catalog.require(required)?;
        if let Some(name) = options.contracts.keys().find(|name| !catalog.has(name)) {
            let known = catalog.tools.iter().map(|tool| tool.name.clone()).collect();
            let error = EditError { kind: "tool", name: name.clone(), known };
            return Err(Error::Contract { tool: name.clone(), error });
        }
        Ok(server)
    }

    /// The server's name, the start of its command and the names of its variables.
    fn server_wording(&self) -> String {
        let command = shown_command(self.launcher.sandbox_spec.command());
        let mut words = vec![self.outcome.report.target.name.as_str()];
        // The folders further up are the user's, and say nothing of the server.
        words.extend(command.iter().take(3).flat_map(|word| word.rsplit('/').take(3)));
        words.extend(self.options.secrets.keys().map(String::as_str));
        words.join(" ").to_lowercase()
    }

    fn report_search(&mut self, searched: &mut Searched) {
        self.outcome.report.tools.append(&mut searched.unusable);
        self.report_what_is_left_out(&searched.rows);
        let (report, tools) = (&mut self.outcome.report, &searched.targets.tools);
        let partial: Vec<&str> = tools
            .iter()
            .filter(|it| it.spec.schema.is_partial() && !it.spec.is_derived())
            .map(|it| it.name())
            .collect();
        if !partial.is_empty() {
            let names = some_of(&partial);
            report.mark_untested(format!("these tools have too many arguments to test all: {names}"));
        }
        report.tools.splice(..0, searched.rows.drain(..));
        report.stats = std::mem::take(&mut searched.stats);
        report.complete &= searched.is_complete;
        report.warnings.append(&mut searched.warnings);
        if report.stats.coverage == 0 && report.tools_reached() > 0 {
            let blind = "No code coverage was seen, as for any runtime but Python and Node, or with \
                         --without coverage. New effects and new kinds of reply guided the search, and the \
                         checks that look inside a server saw nothing.";
            report.warnings.push(blind.to_owned());
        }
        self.outcome.tested = std::mem::take(&mut searched.tested);
        if let Some(assistant) = &self.assistant {
            self.outcome.advised = assistant.advised(tools);
        }
    }

    /// Accounts for all that the server offers beside the `searched` tools. So far, the report's rows are those of the
    /// tools whose schemas cannot be used.
    fn report_what_is_left_out(&mut self, searched: &[ToolReport]) {
        let (catalog, options, report) = (self.launcher.catalog(), self.options, &mut self.outcome.report);
        let unusable: Vec<&str> = report.tools.iter().map(|row| row.name.as_str()).collect();
        if !unusable.is_empty() {
            let names = some_of(&unusable);
            report.mark_untested(format!("the definitions of these tools cannot be used: {names}"));
        }
        let is_too_late = |row: &&ToolReport| row.calls == 0 && catalog.arrival_of(&row.name).is_some();
        let too_late: Vec<&str> = searched.iter().filter(is_too_late).map(|row| row.name.as_str()).collect();
        if !too_late.is_empty() {
            let names = some_of(&too_late);
            report.mark_untested(format!(
                "these tools were listed too late to be called: {names}. Raise --time or --calls"
            ));
        }
        // One who names the tools to test has asked for nothing else.
        if options.tools.is_empty() || options.tools_chosen_by.is_some() {
            report.add_gaps(&catalog.gaps);
        } else {
            report.warnings.extend_from_slice(&catalog.gaps);
        }
        if let Some(file) = &options.tools_chosen_by {
            let hint = format!("{file} leaves it out.");
            let others = catalog
                .tools
                .iter()
                .filter(|it| !options.tools.contains(&it.name) && catalog.derived(&it.name).is_none());
            report.tools.extend(others.map(|tool| ToolReport::uncalled(&tool.name, &hint)));
        }
    }

    /// Turns the candidates into findings. Each is confirmed, and they are shrunk for half as long as the search took.
    fn triage(&mut self, Searched { targets, candidates, .. }: Searched) {
        info!(candidates = candidates.len(), "confirming");
        let searched = Duration::from_secs_f64(self.outcome.report.stats.seconds);
        let time =
            self.options.time.or(self.options.calls.is_none().then_some(searched)).map(|time| time / 2);
        self.launcher.locate_sources();
        let context = TriageContext {
            targets: &targets,
            executor: self.launcher,
            control: &self.launcher.control,
            call_timeout: self.options.call_timeout,
            workers: self.options.workers,
            has_standby: self.options.spares > 0,
            time,
        };
        let triaged = triage(candidates, &context, self.listener);
        let (catalog, report) = (self.launcher.catalog(), &mut self.outcome.report);
        report.warnings.extend(triaged.warnings);
        let describer = Describer {
            server: &report.target.name,
            catalog: &catalog,
            stand_ins: self.launcher.sandbox_spec.stand_ins(),
            redactor: &self.launcher.redactor,
        };
        let mut findings = Vec::new();
        let causes = causes(&triaged.reproduced);
        for (it, cause) in triaged.reproduced.into_iter().zip(causes) {
            let proof = Proof::new(&it, &targets, &catalog, self.launcher.sandbox_spec);
            let mut finding = describer.describe(it.check, &it.input, it.verdict, it.is_confirmed);
            finding.set_cause(&report.target.name, &cause);
            finding.seen_at_call = it.seen_at_call;
            findings.push((finding, proof));
        }
        drop_duplicates(&mut findings);
        for (mut finding, proof) in findings {
            if let Some(assistant) = &self.assistant {
                assistant.credit(&mut finding, &proof.input);
            }
            self.outcome.proofs.insert(finding.id.clone(), proof);
            report.findings.push(finding);
        }
    }
}

/// Puts what the server said of itself in the report.
pub(super) fn introduce(client: &Client, report: &mut Report) {
    report.target.name = client.server().name.clone();
    report.target.version = client.server().version.clone();
    report.target.revision = client.revision().to_string();
}

fn replaced_secrets(sandbox_spec: &SandboxSpec) -> Option<String> {
    let files = sandbox_spec.replaced_secrets().iter().map(|(path, names)| match names.as_slice() {
        [] => format!("\n{}", path.display()),
        names => format!("\n{}: {}", path.display(), shorten(&names.join(", "), 200)),
    });
    let files: String = files.collect();
    (!files.is_empty()).then(|| format!("The server saw decoys in place of the secrets in:{files}"))
}

/// What the server was given because it asked for it.
fn provisions(sandbox_spec: &SandboxSpec) -> Vec<String> {
    let lists = [
        ("variables, which got decoy values. To set your own, use --env", sandbox_spec.decoy_variables()),
        ("programs, which this machine lacks and which got stand-ins", sandbox_spec.stand_ins()),
        (
            "services, which the sandbox provided",
            sandbox_spec.facilities().iter().map(ToString::to_string).collect(),
        ),
    ];
    let given = lists.into_iter().filter(|(_, names)| !names.is_empty());
    given.map(|(what, names)| format!("The server asked for these {what}: {}", names.join(", "))).collect()
}
