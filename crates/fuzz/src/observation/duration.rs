//! Finds the times that a server names, as in "retrying in 30 s".

use std::time::Duration;

use toolcanary_text::pattern;

/// The longest time in seconds or minutes that the text names.
pub(crate) fn longest_duration_in(text: &str) -> Option<Duration> {
    let named =
        pattern!(r"(?i)\b([0-9]{1,5})(?:\.[0-9]+)?[ -]?(s|se[ck]\w*|min(?:s|ut\w*)?)\b").captures_iter(text);
    let seconds = named.filter_map(|found| {
        Some(found[1].parse::<u64>().ok()? * if found[2].starts_with(['m', 'M']) { 60 } else { 1 })
    });
    seconds.max().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_and_minutes_are_read_and_other_numbers_are_not() {
        let seconds = |text| longest_duration_in(text).map(|it| it.as_secs());
        assert_eq!(seconds("Retrying in 2.5s, and giving up after 30 seconds"), Some(30));
        assert_eq!(seconds("Dauert bis zu 2 Minuten"), Some(120));
        assert_eq!(seconds("took 300 ms for 40 samples of 5 minerals"), None);
    }
}
