//! Drafts a policy from what `fuzz` found, or from what a log shows to be usual.

mod from_log;
mod from_run;
mod needs;
mod sandbox_runtime;
mod sheet;
mod tables;

use serde_json::Value;
use toolcanary_contract::TestedTool;
use toolcanary_report::Report;

pub use self::needs::Needs;
pub use self::tables::add_servers;
use crate::error::Error;
use crate::policy::PolicyText;

/// A policy that is being drafted from runs and logs.
#[derive(Default)]
pub struct Draft {
    sheet: sheet::Sheet,
    usage: from_log::Usage,
}

impl Draft {
    /// `tools` is empty where there is only a report.
    pub fn add_run(&mut self, report: &Report, tools: &[TestedTool]) {
        from_run::add_run(&mut self.sheet, report, tools);
    }

    pub fn add_record(&mut self, record: &Value) {
        self.usage.add_record(record, &mut self.sheet);
    }

    pub fn is_empty(&self) -> bool {
        self.sheet.is_empty()
    }

    pub fn add_unconfined(&mut self, name: &str, why: &str) {
        self.sheet.unconfined.insert(format!(
            "{} gets no confinement, since {why}.",
            if name.is_empty() { "The server" } else { name }
        ));
    }

    /// With the tables that confine each of these servers.
    pub fn into_text(mut self, servers: &[Needs]) -> Result<String, Error> {
        let head = self.usage.conclude(&mut self.sheet);
        let mut tables = PolicyText::default();
        match servers {
            [only] if self.sheet.unconfined.is_empty() => only.add_at_top(&mut tables)?,
            _ => _ = add_servers(&mut tables, servers)?,
        }
        Ok(self.sheet.text(&(head + &tables.text())))
    }
}
