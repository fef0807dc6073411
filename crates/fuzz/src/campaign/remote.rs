//! What is safe to do with a server that is already running, and so cannot be contained.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_contract::ToolContract;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::{Client, ClientOptions, Credentials, HttpOptions, HttpTransport, Tool};
use toolcanary_report::{Report, ToolReport};
use toolcanary_scan::Server;

use super::describe;
use super::options::Options;
use crate::control::Control;
use crate::error::Error;
use crate::execute::Catalog;
use crate::generate::{TargetEnv, ToolSpec};
use crate::observation::{Fault, Loss, Run};
use crate::redact::Redactor;
use crate::search::{ReachJob, Tally};

/// The server is in real use, so it gets few calls, and slowly.
const BETWEEN_CALLS: Duration = Duration::from_millis(500);
const MAX_CALLS_OF_A_TOOL: usize = 5;

/// Fills in `server` with what is listed at `url`, and sends a few benign calls to the tools that `options` names.
pub fn visit(
    url: &str,
    options: &Options,
    credentials: Option<Arc<dyn Credentials>>,
    server: &mut Server,
) -> Result<Report, Error> {
    let control = Control::new(options.interrupt.clone());
    let http = HttpOptions { headers: options.headers.clone(), dial: None };
    let transport = HttpTransport::new(url, http).map_err(Error::Address)?.renewing_sessions();
    let transport = transport.with_credentials(credentials.clone());
    let mut report = Report::new(Vec::new());
    report.target.url = Some(url_without_secrets(url));
    let stop = control.clone();
    let client_options =
        ClientOptions { give_up: Some(Arc::new(move || stop.must_stop())), ..ClientOptions::default() };
    let redactor = Redactor::new(&options.secrets);
    match Client::connect(Box::new(transport), client_options, options.start_timeout) {
        Ok(client) => {
            let visit = Visit { client, options, control: &control, redactor: &redactor, calls: 0 };
            match visit.run(server, &mut report) {
                Err(error @ Error::ToolList(_)) => report.error = Some(error.to_string()),
                other => other?,
            }
        }
        Err(error) => report.error = Some(format!("the server could not be reached: {error}")),
    }
    report.complete = !control.is_interrupted();
    describe::redact(&redactor, server, &mut report);
    for token in credentials.iter().flat_map(|it| it.secrets()) {
        describe::redact(&Redactor::new(&[("Authorization".to_owned(), token)].into()), server, &mut report);
    }
    Ok(report)
}

/// The URL without its query and its user, where keys are often passed.
pub fn url_without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    toolcanary_text::pattern!(r"//[^/]*@").replace(url, "//").into_owned()
}

/// One connection to a running server.
struct Visit<'a> {
    client: Client,
    options: &'a Options,
    control: &'a Control,
    redactor: &'a Redactor,
    calls: u64,
}

impl Visit<'_> {
    fn run(mut self, server: &mut Server, report: &mut Report) -> Result<(), Error> {
        let mut catalog = Catalog::read(std::slice::from_mut(&mut self.client), self.options.start_timeout)?;
        describe::watch_lists(&mut self.client, &mut catalog, self.control, server);
        catalog.require(self.options.tools.iter().map(String::as_str))?;
        describe::list(&mut self.client, &catalog, server, report);
        let started = Instant::now();
        self.control
            .allow(self.options.time.or(self.options.calls.is_none().then_some(Options::BENIGN_TIME)));
        for tool in &catalog.tools {
            let is_named = self.options.tools.contains(&tool.name);
            let hint = "It was not called. To send it benign calls, name it with --tool.";
            let row = if is_named { self.try_tool(tool) } else { ToolReport::uncalled(&tool.name, hint) };
            report.tools.push(row);
        }
        report.stats.calls = self.calls;
        report.stats.workers = 1;
        report.stats.seconds = started.elapsed().as_millis() as f64 / 1000.0;
        Ok(())
    }

    fn try_tool(&mut self, tool: &Tool) -> ToolReport {
        let mut tally = Tally::default();
        let Ok(schema) = Schema::compile(&tool.input_schema) else { return tally.report(&tool.name) };
        let contract = ToolContract::infer(tool, &schema, None);
        let mut spec = ToolSpec::new(tool.clone(), schema, contract, Arc::new(TargetEnv::unknown()));
        spec.guesses.drop_risky();
        let mut reach = ReachJob::default();
        for _ in 0..MAX_CALLS_OF_A_TOOL {
            let Some(input) = reach.next_guess(&spec) else { break };
            if self.calls > 0 {
                self.control.sleep(BETWEEN_CALLS);
            }
            if self.control.must_stop() || self.options.calls.is_some_and(|max| self.calls >= max) {
                break;
            }
            self.calls += 1;
            let mut run = Run::default();
            match self.client.call_tool(&tool.name, &input.call().arguments, self.options.call_timeout) {
                Ok(mut reply) => {
                    self.redactor.redact_reply(&mut reply);
                    run.replies.push(reply);
                }
                Err(error) => run.fault = Some(Fault::Lost(Loss::Wire(error))),
            }
            tally.count(run.reply());
            tally.note_failure(&run);
            if run.succeeded() || run.fault.is_some() {
                break;
            }
            reach.learn(&mut spec, &input, &run);
        }
        tally.report(&tool.name)
    }
}
