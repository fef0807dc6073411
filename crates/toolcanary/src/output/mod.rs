//! Standard output, which gets results, and standard error, which gets messages, progress and the log.

pub mod logging;
pub mod progress;

use std::io::{self, Write};

use toolcanary_text::printable_lines;

use crate::exit::{Failure, Status};
use crate::redaction;

/// Writes to standard output. A reader that has gone away, as `head` does, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error)
            if error.kind() != io::ErrorKind::BrokenPipe
                && error.raw_os_error() != Some(rustix::io::Errno::IO.raw_os_error()) =>
        {
            Err(Failure::bad_input(format!("standard output cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a labelled message to standard error. It may quote a target.
pub fn tell(label: &str, message: &str) {
    let message = printable_lines(&redaction::text(message), label.len() + 2);
    progress::write_line(&format!("{label}: {message}"));
}

pub fn tell_each(label: &str, messages: &[String]) {
    for message in messages {
        tell(label, message);
    }
}

/// Tells the user of a failure, and returns its status.
pub fn announce(failure: &Failure) -> Status {
    tell("error", &failure.message);
    if failure.status == Status::Untested {
        logging::suggest();
    }
    failure.status
}
