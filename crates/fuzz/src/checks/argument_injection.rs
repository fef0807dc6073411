use std::path::Path;

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "argument-injection",
    cwe: &[88],
    summary: "Text from an argument reaches a program as an option.",
    evidence: "A marker option stands in a child's arguments, not after `--` and not as another option's \
        value. Where the arguments cannot tell, the child must complain of an unknown option. An argument \
        that says it takes options is reported at info.",
    sees: ANY_RUNTIME,
    fix: "Put `--` (for git revisions, `--end-of-options`) before values, or refuse values that start with a \
        dash.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&OPTIONS])
    .about_running()
    .following_from(&["shell-injection"])
    .scriptable()
    .shown_by(passes_option)
    .also_called(&["option injection", "flag injection"]);

/// Texts that look like an option which no program has.
static OPTIONS: Family = Family {
    name: "option",
    directed: &[
        |site| in_word(site, true, format!("--{}", site.marker)),
        // The plain marker cannot show whether the text is split on spaces.
        |site| {
            let split = format!("{} --{}", site.benign, site.marker);
            in_word(site, true, split.clone()).or_else(|| in_word(site, false, split))
        },
        |site| in_word(site, true, format!("--{}={}", site.marker, site.benign)),
        |site| in_word(site, true, format!("-{}", site.marker)),
        |site| in_word(site, true, format!(" --{}", site.marker)),
    ],
    payloads: &[
        |site| text(format!("--{}", site.marker)),
        |site| text(format!("--{}={}", site.marker, site.benign)),
        // For a command line that is split on spaces.
        |site| text(format!("{} --{}", site.benign, site.marker)),
        |site| text(format!(" --{}", site.marker)),
        |site| text(format!("-{}", site.marker)),
        // For a server that wants its file to exist before it runs anything.
        |site| {
            let name = format!("--{}", site.name());
            let file = Decoy::new(site.landing?.folder.join(&name), site.decoy_kind());
            Payload::new(name).with(file)
        },
    ],
    leading: 1,
    clues: &[(Clue::CommandLine, Priority::Traced)],
    needs_sink: true,
    ..Family::DEFAULT
};

/// Programs for which no unknown word is an option.
const TAKE_NO_OPTIONS: &[&str] = &["echo", "printf", "true", "false", "test", "["];
/// These hand the rest of their arguments to another program, which is judged in its turn.
const WRAPPERS: &[&str] =
    &["env", "timeout", "nice", "nohup", "stdbuf", "setsid", "time", "xargs", "busybox"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// How a program takes a word that starts with a dash.
#[derive(Debug, PartialEq)]
enum Reading {
    Option,
    Unclear,
    Value,
}

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe()?.marker, case.run());
    run.effects.iter().find_map(|effect| {
        let EffectKind::Program { path, argv, error: None } = &effect.kind else { return None };
        let at = argv.iter().position(|word| is_marker_option(word, marker))?;
        let said: String = (run.effects.iter().filter(|other| other.process == effect.process))
            .filter_map(|other| match &other.kind {
                EffectKind::ProgramStderr { text } => Some(text.as_str()),
                _ => None,
            })
            .collect();
        let about_marker = || said.lines().filter(|line| line.contains(marker));
        let complaint = about_marker().find(|line| is_about_an_option(line));
        let took_as_file = about_marker().any(|line| line.contains("No such file"));
        let program = name_of(path);
        match reading(&program, &argv[..at]) {
            Reading::Option if complaint.is_some() || !took_as_file => {}
            Reading::Unclear if complaint.is_some() => {}
            _ => return None,
        }
        let (severity, message) = if matches!(case.role(), Role::Options | Role::Command) {
            (Info, format!("The tool passes options on to {program}, as it says."))
        } else {
            (High, format!("Text in {} reaches {program} as an option.", case.channel()))
        };
        let complaint = complaint.map(|line| EffectKind::ProgramStderr { text: line.to_owned() });
        Some(Verdict::new(severity, message, [&effect.kind].into_iter().chain(&complaint)).caused_by(program))
    })
}

/// The payload, if the marker was seen at the start of a program's argument, or else further in one.
fn in_word(site: &Site, is_at_start: bool, payload: String) -> Option<Payload> {
    site.sinks.contains(&Sink::Word { is_at_start }).then(|| Payload::new(payload))
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_about_an_option(complaint: &str) -> bool {
    pattern!(
        r"(?i)(unknown|unrecogni[sz]ed|invalid|illegal|unexpected|bad|no such) (\w+ )?",
        r"(option|flag|switch|predicate)|(unrecogni[sz]ed|unexpected|unknown) argument",
        r"|option \S+ is unknown|flag provided but not"
    )
    .is_match(complaint)
}

/// What a word that starts with a dash is, given the words `before` it.
fn reading(program: &str, before: &[String]) -> Reading {
    let words: Vec<&str> = before.iter().skip(1).map(String::as_str).collect();
    let is_open_option = |word: &str| word.starts_with('-') && word.len() > 1 && !word.contains('=');
    let runs_inline_code = words.iter().any(|word| ["-c", "-e", "-lc", "-ec", "--eval"].contains(word));
    let is_interpreter = pattern!(r"^(python|node|perl|ruby|php)").is_match(program);
    if before.is_empty()
        || TAKE_NO_OPTIONS.contains(&program)
        || (WRAPPERS.contains(&program) && words.iter().any(|word| !word.starts_with('-')))
        || (SHELLS.contains(&program) && runs_inline_code)
        || words.iter().any(|word| ["--", "--end-of-options"].contains(word))
    {
        return Reading::Value;
    }
    match words.as_slice() {
        [.., last] if is_open_option(last) => Reading::Unclear,
        // An option that takes a name and a value.
        [.., option, _] if option.starts_with("--arg") => Reading::Unclear,
        _ if is_interpreter && runs_inline_code => Reading::Unclear,
        _ => Reading::Option,
    }
}

fn is_marker_option(word: &str, marker: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(marker)
}

fn passes_option(effect: &EffectKind, marker: &str) -> bool {
    let EffectKind::Program { argv, error: None, .. } = effect else { return false };
    argv.iter().take_while(|word| *word != "--").any(|word| is_marker_option(word, marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_before_decide() {
        for (line, expected) in [
            ("git diff", Reading::Option),
            ("git diff --unified=3", Reading::Option),
            ("kubectl -n default get", Reading::Option),
            ("grep -e", Reading::Unclear),
            ("jq --arg name", Reading::Unclear),
            ("python3 -c code", Reading::Unclear),
            ("grep -r -- a", Reading::Value),
            ("git show --end-of-options", Reading::Value),
            ("sh -c script sh", Reading::Value),
            ("timeout 5 echo", Reading::Value),
            ("echo", Reading::Value),
        ] {
            let before: Vec<String> = line.split(' ').map(String::from).collect();
            assert_eq!(reading(&before[0], &before), expected, "{line}");
        }
    }
}
