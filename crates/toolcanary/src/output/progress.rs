//! Shows on standard error how a run is going: a line for each event of note, and a bar on a terminal.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use toolcanary_fuzz::Event;
use toolcanary_report::{Severity, count};
use toolcanary_text::{printable, shorten};

const STEPS: u64 = 1000;
const MAX_EVENT_CHARS: usize = 200;

/// The bar that is on the screen, if there is one.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Writes a line that is printable already to standard error, above the bar.
pub(super) fn write_line(line: &str) {
    // One write keeps the line whole beside those of other processes.
    let write = || std::io::stderr().write_all(format!("{line}\n").as_bytes());
    let bar = SHOWN.lock().clone();
    let _ = bar.map_or_else(write, |bar| bar.suspend(write));
}

/// The progress of one search, which is shown until it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix:10} [{bar:24}] {elapsed:>3}  {wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(STEPS).with_style(style).with_prefix("Starting");
        bar.enable_steady_tick(Duration::from_millis(120));
        *SHOWN.lock() = Some(bar.clone());
        Self(bar)
    }

    pub fn show(&self, event: Event) {
        let bar = &self.0;
        match event {
            Event::Ready { server, tools } => {
                write_event(&format!("Fuzzing {server}: {}", count(tools, "tool")));
                bar.set_prefix("Searching");
            }
            Event::Searching(now) => {
                bar.set_position((now.share * STEPS as f64) as u64);
                let calls = count(now.calls as usize, "call");
                let reached = count(now.tools_reached, "tool");
                let left = now.time_left.map(|left| format!("about {} s left, ", left.as_secs() + 1));
                let left = left.unwrap_or_default();
                bar.set_message(format!("{left}{calls}, {reached} reached, {} seen", now.findings));
            }
            Event::Witnessed { check, severity, tool, argument } if severity > Severity::Info => {
                let seconds = bar.elapsed().as_secs_f64();
                write_event(&format!("  seen at {seconds:.1} s: {check} in {tool} {argument}"));
            }
            Event::Confirming { done, total } => {
                bar.set_prefix("Confirming");
                bar.set_position(STEPS * done as u64 / total.max(1) as u64);
                bar.set_message(format!("{} of {total}", done + 1));
            }
            _ => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        *SHOWN.lock() = None;
        self.0.finish_and_clear();
        if !self.0.is_hidden() {
            write_line("");
        }
    }
}

fn write_event(text: &str) {
    write_line(&printable(&shorten(text.trim_end(), MAX_EVENT_CHARS)));
}
