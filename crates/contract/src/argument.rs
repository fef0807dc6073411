//! What the name of an argument says, where the schema gives it no role. A call may have such arguments.

use toolcanary_text::name_words;

/// Words that say to whom or where something goes.
const DESTINATIONS: &str = "to cc bcc recipient receiver payee beneficiary participant attendee invitee \
    guest member assignee user username email account iban wallet phone channel destination target remote \
    webhook";

pub(crate) fn ends_in(argument: &str, endings: &[&str]) -> bool {
    name_words(argument).last().is_some_and(|last| endings.contains(&last.as_str()))
}

pub(crate) fn names_destination(argument: &str) -> bool {
    name_words(argument).iter().any(|word| DESTINATIONS.split(' ').any(|listed| listed == word))
}
