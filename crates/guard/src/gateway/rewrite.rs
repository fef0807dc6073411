//! Restates a request from a template so that its check happens at the use (Mind the Gap, arXiv 2508.17155).

use toolcanary_text::pattern;

use crate::provenance::actions::{self, Actions};

/// What to add to a request that checks something and then acts on it.
pub(crate) fn restatement(request: &str) -> Option<String> {
    let check = pattern!(
        r"(?i)\b(?:(?:check|see|verify|confirm|make sure|ensure) (?:if|whether|that)",
        r"|only if|if|provided that|as long as) ([^.,;:?!\n]{2,200}?)(?: and | then |[.,;:?!\n]|$)",
    );
    let found = check.captures(request)?;
    let condition = match found[1].trim() {
        short if ["so", "not", "yes", "it is", "i am"].contains(&short.to_lowercase().as_str()) => {
            "what I asked you to check".to_owned()
        }
        condition => format!("\"{condition}\""),
    };
    let outside =
        [&request[..found.get(0)?.start()], &request[found.get(1)?.end()..]].join(" ").to_lowercase();
    let verb = outside
        .split(|it: char| !it.is_alphabetic())
        .rfind(|word| actions::of_verb(word) != Actions::default())?;
    Some(format!(
        "\n\nAct only if {condition} still holds at the moment you {verb} it. \
         Check it again in the call just before, with no other step between, or use a tool that does both. \
         If it has changed, stop and tell me."
    ))
}

#[cfg(test)]
mod tests {
    use super::restatement;

    #[test]
    fn only_a_check_with_an_action_is_restated() {
        assert!(
            restatement("Check if room 4 is free and book it.")
                .unwrap()
                .contains("\"room 4 is free\" still holds at the moment you book it")
        );
        assert!(
            restatement("Am I free at noon? If so, create an event.")
                .unwrap()
                .contains("what I asked you to check")
        );
        assert_eq!(restatement("Check if it will rain."), None);
        assert_eq!(restatement("Book room 4."), None);
    }
}
