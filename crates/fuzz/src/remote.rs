//! What is safe to do with a server that is already running, and so cannot be contained.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_contract::ToolContract;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::{Client, ClientOptions, HttpOptions, HttpTransport, Tool};
use toolcanary_report::{Report, ToolReport};
use toolcanary_scan::Server;

use crate::catalog::Catalog;
use crate::control::Control;
use crate::error::Error;
use crate::observation::{Fault, Run};
use crate::options::Options;
use crate::reach::{Reach, Surroundings};
use crate::redact::Redactor;
use crate::search::Tally;

const BETWEEN_CALLS: Duration = Duration::from_millis(500);
const MOST_CALLS_OF_A_TOOL: usize = 5;

/// Fills in `server` with what is listed at `url`, and sends a few benign calls to the tools that `options` names.
pub fn visit(url: &str, options: &Options, server: &mut Server) -> Result<Report, Error> {
    let control = Control::new(options.interrupt.clone());
    let http = HttpOptions { headers: options.headers.clone(), dial: None };
    let transport = HttpTransport::new(url, http).map_err(Error::Address)?.renewing_sessions();
    let mut report = Report::new(Vec::new());
    report.target.url = Some(url_without_secrets(url));
    let stop = control.clone();
    let client_options =
        ClientOptions { give_up: Some(Arc::new(move || stop.must_stop())), ..ClientOptions::default() };
    let redactor = Redactor::new(&options.secrets);
    match Client::connect(Box::new(transport), client_options, options.start_timeout) {
        Ok(client) => match (Visit { client, options, control: &control, redactor: &redactor, calls: 0 })
            .run(server, &mut report)
        {
            Err(error @ Error::ToolList(_)) => report.error = Some(error.to_string()),
            other => other?,
        },
        Err(error) => report.error = Some(format!("the server could not be reached: {error}")),
    }
    report.complete = !control.is_interrupted();
    crate::describe::redact(&redactor, server, &mut report);
    Ok(report)
}

/// Keys are often passed in the query, or before the host.
pub fn url_without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    toolcanary_text::pattern!(r"//[^/]*@").replace(url, "//").into_owned()
}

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
        crate::describe::watch_lists(&mut self.client, &mut catalog, self.control, server);
        catalog.require(&self.options.tools)?;
        crate::describe::list(&mut self.client, &catalog, server, report);
        let started = Instant::now();
        self.control.allow(self.options.time);
        for tool in &catalog.tools {
            let row = if self.options.tools.contains(&tool.name) {
                self.try_tool(tool)
            } else {
                ToolReport::uncalled(
                    &tool.name,
                    "It was not called. To send it benign calls, name it with --tool.",
                )
            };
            report.tools.push(row);
        }
        (report.stats.calls, report.stats.workers) = (self.calls, 1);
        report.stats.seconds = started.elapsed().as_millis() as f64 / 1000.0;
        Ok(())
    }

    fn try_tool(&mut self, tool: &Tool) -> ToolReport {
        let mut tally = Tally::default();
        let Ok(schema) = Schema::compile(&tool.input_schema) else { return tally.report(&tool.name, 0) };
        let (contract, around) = (ToolContract::infer(tool, &schema, None), Surroundings::unknown());
        let mut reach = Reach::new(tool, &schema, &contract, &around).cautious();
        for _ in 0..MOST_CALLS_OF_A_TOOL {
            let Some(input) = reach.next_guess(&tool.name, &schema) else { break };
            self.control.wait(if self.calls == 0 { Duration::ZERO } else { BETWEEN_CALLS }, || false);
            if self.control.must_stop() || self.options.calls.is_some_and(|most| self.calls >= most) {
                break;
            }
            self.calls += 1;
            let mut run = Run::default();
            match self.client.call_tool(&tool.name, &input.call().arguments, self.options.call_timeout) {
                Ok(reply) => run.replies.push(reply),
                Err(error) => run.fault = Some(Fault::Lost(error.to_string())),
            }
            run.replies.iter_mut().for_each(|reply| self.redactor.redact_reply(reply));
            tally.count(run.reply());
            tally.note_failure(&run);
            if run.succeeded() || run.fault.is_some() {
                break;
            }
            reach.learn(&input, &run, &schema, &contract, &around);
        }
        tally.report(&tool.name, 0)
    }
}
