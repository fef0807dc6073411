//! A command line as a finding stores it: with a slot in place of each secret.

use toolcanary_text::pattern;
use toolcanary_text::secrets::replace_in_command;

/// The words with a slot for each secret, which holds its name.
pub fn with_slots(words: &[String]) -> Vec<String> {
    replace_in_command(words, |found, word| {
        (!found.is_part_of_a_name(word)).then(|| format!("[secret:{}]", found.name))
    })
}

/// Fills each slot with a decoy, and adds the slots' names to `filled`.
pub fn fill_slots(text: &mut String, filled: &mut Vec<String>) {
    let fill = |slot: &regex::Captures| {
        if !filled.iter().any(|name| *name == slot[1]) {
            filled.push(slot[1].to_owned());
        }
        // The name alone could ask for a URL or a folder.
        toolcanary_sandbox::decoy_value(&format!("{} secret", &slot[1]))
    };
    *text = pattern!(r"\[secret:([^\]]*)\]").replace_all(text, fill).into_owned();
}
