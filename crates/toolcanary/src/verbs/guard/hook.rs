//! `guard hook`, as a client runs it for one event and as the resident guard behind that.

use std::io::Read;

use toolcanary_guard::{HookCall, SetUp};
use toolcanary_text::clients::Hooks;

use crate::cli::guard::HookArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::output;
use crate::settings::policies;

/// As for a message of a server.
const MAX_EVENT_BYTES: u64 = 32 << 20;

pub fn run(HookArguments { client, settings, resident, .. }: HookArguments) -> Result<Status, Failure> {
    let hooks = Hooks::named(&client).ok_or_else(|| Failure::bad_input("this client has no hooks"))?;
    // The agent may have removed it, which must not stop every later event.
    let here = current_folder().unwrap_or_else(|_| "/".into());
    let folders = settings.folders();
    let only_watches = || {
        settings.watch
            || policies::load_for(&folders, settings.policy.as_deref(), &here)
                .is_ok_and(|it| it.0.only_watches())
    };
    if let Some(socket) = resident {
        let own = settings.policy.clone().or_else(|| folders.policy_file());
        let policy_files = own.into_iter().chain([policies::PROJECT_FILE.into()]).collect();
        let load = || super::prepare(&settings, true).map_err(|failure| first_line(&failure.message));
        let set_up = SetUp { hooks, load: &load, policy_files, only_watches: &only_watches };
        return Ok(toolcanary_guard::serve_resident(&socket, &set_up).map(|()| Status::Clean)?);
    }
    let mut resident_command = super::own_command("hook");
    resident_command
        .extend([client.into()].into_iter().chain(settings.as_flags(&here)).chain(["--resident".into()]));
    let hook = HookCall {
        hooks,
        conversation: super::conversation(&settings),
        settings: format!("{folders:?} {resident_command:?}"),
        resident_command,
        only_watches: &only_watches,
    };
    match read_event().and_then(|event| Ok(toolcanary_guard::answer_hook(&hook, &event)?)) {
        Ok(answer) => output::print(&format!("{answer}\n")).map(|()| Status::Clean),
        // Every client takes the status of bad input as an order to stop.
        Err(failure) if only_watches() => Err(Failure { status: Status::Findings, ..failure }),
        Err(failure) => Err(failure),
    }
}

fn read_event() -> Result<Vec<u8>, Failure> {
    let mut event = Vec::new();
    let read = std::io::stdin().take(MAX_EVENT_BYTES + 1).read_to_end(&mut event);
    if read.map_err(|error| Failure::bad_input(format!("the event cannot be read: {error}")))? as u64
        > MAX_EVENT_BYTES
    {
        return Err(Failure::bad_input(format!("the event is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
    }
    Ok(event)
}

/// The rest of a parser's error quotes the file.
fn first_line(message: &str) -> String {
    format!("its policy cannot be used ({})", message.lines().next().unwrap_or_default())
}
