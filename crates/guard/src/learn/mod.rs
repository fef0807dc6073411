//! Drafts a policy from what `fuzz` found, or from what a log shows to be usual.

mod from_log;
mod from_run;
mod sheet;

use serde_json::Value;
use toolcanary_contract::TestedTool;
use toolcanary_report::Report;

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

    pub fn into_text(mut self) -> String {
        let head = self.usage.conclude(&mut self.sheet);
        self.sheet.text(&head)
    }
}
