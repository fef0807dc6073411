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
const FIRST_ESTIMATE: Duration = Duration::from_secs(3);
const BETWEEN_ESTIMATES: Duration = Duration::from_secs(30);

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
pub struct Progress {
    bar: ProgressBar,
    /// Where there is no terminal, when the estimate is next written as a line.
    estimate_due: Mutex<Duration>,
}

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix:10} [{bar:24}] {elapsed:>3}  {wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(STEPS).with_style(style).with_prefix("Starting");
        bar.enable_steady_tick(Duration::from_millis(120));
        *SHOWN.lock() = Some(bar.clone());
        Self { bar, estimate_due: Mutex::new(FIRST_ESTIMATE) }
    }

    pub fn show(&self, event: Event) {
        let bar = &self.bar;
        match event {
            Event::Ready { server, tools } => {
                write_event(&format!("Fuzzing {server}: {}", count(tools, "tool")));
                bar.set_prefix("Searching");
            }
            Event::Searching(now) => {
                bar.set_position((now.share * STEPS as f64) as u64);
                let calls = count(now.calls as usize, "call");
                let reached = count(now.tools_reached, "tool");
                let mut line = format!("{calls}, {reached} reached, {} seen", now.findings);
                if let Some(left) = now.time_left {
                    line = format!("about {} s left, {line}", left.as_secs() + 1);
                    let mut due = self.estimate_due.lock();
                    if bar.is_hidden() && bar.elapsed() >= *due {
                        *due = bar.elapsed() + BETWEEN_ESTIMATES;
                        write_event(&format!("  {line}"));
                    }
                }
                bar.set_message(line);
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
        self.bar.finish_and_clear();
        if !self.bar.is_hidden() {
            write_line("");
        }
    }
}

fn write_event(text: &str) {
    write_line(&printable(&shorten(text.trim_end(), MAX_EVENT_CHARS)));
}
