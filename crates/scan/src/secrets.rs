//! Tells the secrets in a config from its settings.

use regex::{Captures, Regex};
use toolcanary_text::{name_words, pattern};

const MOST_PAIRS: usize = 64;

/// Keys whose shape gives them away.
pub fn key_shapes() -> &'static Regex {
    pattern!(
        r"(?-u)\b(AKIA[0-9A-Z]{16}|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|[sr]k_live_[A-Za-z0-9]{16,}|sk-[\w-]{32,}|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    )
}

fn is_named_as_secret(name: &str) -> bool {
    let words = name_words(name);
    let is_public = words.iter().any(|word| {
        ["public", "publishable", "max", "sort", "primary", "partition", "project"].contains(&word.as_str())
    }) && words.last().is_some_and(|it| it == "key" || it == "token");
    !is_public && words.last().is_some_and(|last| pattern!(r"(key|token|secret|password|passwd|passphrase|credential)$|^(pass|pwd|pat|auth|authorization|bearer|cookie|sig|signature)$").is_match(last))
}

/// A reference to where the secret is, or a word that waits to be replaced.
fn is_placeholder(value: &str) -> bool {
    pattern!(
        r"(?i)^((bearer|basic|token) +)?(\$\{[^}:]*(:[^-}][^}]*)?\}|\$\{\w+:-\}|\$[A-Z_][A-Z0-9_]*|%\w+%|\{\{.*\}\}|<.*>|\$\(.*\)|op://.*|(your|my|insert|replace|enter|put)[ _-].*|.*[ _-]here|x{4,}|\*{3,}|\.{3}|changeme|dummy|example|placeholder|todo|true|false|none|null|)$"
    )
    .is_match(value.trim())
}

fn is_path(value: &str) -> bool {
    pattern!(r"^(~|\.\.?|\$\{\w+\})?/[\w. -]+(/[\w. -]+)*\.\w{2,5}$|^(~|\.\.?|\$\{\w+\})/|^/(home|Users|etc|run|var|tmp|opt)/|^[A-Za-z]:\\").is_match(value)
}

/// Whether it is not to be shown or passed on, to be on the safe side.
pub(crate) fn may_be_secret(name: &str, value: &str) -> bool {
    let is_setting = is_path(value) || ["true", "false"].contains(&value);
    is_named_as_secret(name) && !is_setting
        || pattern!(r"^[[:word:]+/=-]{24,}$").is_match(value) && looks_random(value)
}

/// Whether a secret is written out here.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_written_out = !is_placeholder(value) && value.len() >= 6;
    is_written_out
        && (is_named_as_secret(name) && !is_path(value)
            || !in_words(std::slice::from_ref(&value.to_owned())).is_empty())
}

fn looks_random(word: &str) -> bool {
    let runs = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    runs >= 4 && !word.starts_with('/')
}

/// The names of the secrets that are written out in a command's words or a URL.
pub(crate) fn in_words(words: &[String]) -> Vec<String> {
    let names = std::cell::RefCell::new(Vec::new());
    let note = |name: &str| {
        names.borrow_mut().push(name.to_owned());
        String::new()
    };
    with_secrets_as(words, &note, false);
    names.into_inner()
}

/// The words with each secret replaced by what `stand_in` gives for its name.
/// With `in_doubt`, so is whatever might be one: any value in a query, and any long random word.
pub(crate) fn with_secrets_as(
    words: &[String],
    stand_in: &dyn Fn(&str) -> String,
    in_doubt: bool,
) -> Vec<String> {
    let is_hidden = |name: &str, value: &str| {
        is_named_as_secret(name)
            && !is_placeholder(value)
            && !is_path(value)
            && (in_doubt || value.len() >= 6)
    };
    let in_word = |word: &str| {
        let userinfo = |found: &Captures| match is_placeholder(&found[2]) {
            true => found[0].to_owned(),
            false => format!("{}{}@", &found[1], stand_in("the password of a URL")),
        };
        let word = pattern!(r"(://[^/:@\s]*:)([^/\s]+)@").replace_all(word, userinfo);
        let pair = |found: &Captures| {
            let (lead, name, value) = (&found[1], &found[2], &found[4]);
            let is_in_query = in_doubt && ["?", "&"].contains(&lead) && !is_placeholder(value);
            if is_hidden(name, value) || is_in_query {
                format!("{lead}{name}{}{}", &found[3], stand_in(name))
            } else if let Some((own, rest)) = value
                .split_once([';', ','])
                .filter(|(_, rest)| (1..MOST_PAIRS).contains(&rest.matches('=').count()))
            {
                // A connection string has more pairs after this one.
                let rest = with_secrets_as(&[rest.to_owned()], stand_in, in_doubt).concat();
                format!("{lead}{name}{}{}{rest}", &found[3], &value[..=own.len()])
            } else {
                found[0].to_owned()
            }
        };
        let pairs = pattern!(
            r#"(?i)(^-{0,2}|[?&;,{\s"']-{0,2}|=)([a-z][\w.-]*)(\\?["']?\s*[=:]\s*\\?["']?(?:(?:bearer|basic|token) +)?)([^&;,\s"'\\/=][^&\s"'\\]*)"#
        );
        let word = pairs.replace_all(&word, pair);
        let flag = |found: &Captures| {
            if is_hidden(&found[1], &found[2]) {
                format!(" --{} {}", &found[1], stand_in(&found[1]))
            } else {
                found[0].to_owned()
            }
        };
        let word = pattern!(r" --([\w-]+) +([^\s-]\S*)").replace_all(&word, flag);
        let word = key_shapes().replace_all(&word, |_: &Captures| stand_in("a key"));
        let random = |found: &Captures| {
            if in_doubt && looks_random(&found[0]) && !word.contains("@sha256:") {
                stand_in("")
            } else {
                found[0].to_owned()
            }
        };
        pattern!(r"[[:word:]+=-]{24,}").replace_all(&word, random).into_owned()
    };
    let follows_flag = |index: usize| {
        index
            .checked_sub(1)
            .and_then(|before| words[before].strip_prefix("--"))
            .filter(|flag| !flag.contains('='))
    };
    let replace = |(index, word): (usize, &String)| match follows_flag(index) {
        Some(flag) if !word.starts_with("--") && is_hidden(flag, word) => stand_in(flag),
        // What follows a flag such as `--env=` has a name of its own.
        _ => match word
            .split_once('=')
            .filter(|(flag, _)| flag.starts_with("--") && !flag.contains(' ') && !is_named_as_secret(flag))
        {
            Some((flag, value)) => format!("{flag}={}", in_word(value)),
            None => in_word(word),
        },
    };
    words.iter().enumerate().map(replace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(words: &[&str]) -> String {
        with_secrets_as(
            &words.iter().map(|it| (*it).to_owned()).collect::<Vec<_>>(),
            &|_| "***".to_owned(),
            true,
        )
        .join(" ")
    }

    #[test]
    fn a_secret_is_hidden_wherever_it_is_written() {
        for words in [
            &["--api-key", "hunter22"][..],
            &["--token=hunter22"],
            &["-e", "DB_PASSWORD=hunter22"],
            &["--env=DB_PASSWORD=hunter22"],
            &["--header", "Authorization: Bearer hunter22"],
            &["postgres://user:hunter22@db.test/x"],
            &["https://a.test/mcp?a=b&apiKey=hunter22"],
            &["--config", r#"{"region":"x","apiKey":"hunter22"}"#],
            &["Server=db.test;Password=hunter22"],
            &["sh", "-c", "serve --secret hunter22"],
        ] {
            assert!(!shown(words).contains("hunter22"), "{}", shown(words));
            assert_eq!(
                in_words(&words.iter().map(|it| (*it).to_owned()).collect::<Vec<_>>()).len(),
                1,
                "{words:?}"
            );
        }
        assert_eq!(shown(&["https://a.test/s/a1b2c3d4e5f6a7b8c9d0e1f2a3/mcp"]), "https://a.test/s/***/mcp");
    }

    #[test]
    fn settings_and_references_are_no_secrets() {
        for (name, value) in [
            ("API_KEY", "${API_KEY}"),
            ("Authorization", "Bearer ${input:token}"),
            ("TOKEN", "<your-token>"),
            ("TOKEN", "YOUR_TOKEN"),
            ("SSH_KEY", "~/.ssh/id_ed25519"),
            ("MAX_TOKENS", "100000"),
            ("DATABASE_URL", "postgres://user:${PASSWORD}@db.test/x"),
        ] {
            assert!(!is_secret(name, value), "{name}");
        }
        assert!(is_secret("API_KEY", "${API_KEY:-hunter22}"));
    }
}
