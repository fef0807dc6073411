//! Finds the variables that an error says are missing.

use toolcanary_text::pattern;

/// Each gets a made-up value, so an error must not be able to fill the environment.
const MAX_VARIABLES: usize = 16;

/// The keys and settings that a failed start, or a failed call, asks for.
pub(crate) fn missing_variables(start_up_error: &str) -> Vec<String> {
    let complaint = pattern!(
        r"(?ix) missing | requir | \bunset\b | undefined | KeyError | NotPresent | \bempty\b | \bneeds?\b
        | (not|n't)\ (been\ |be\ )?(set|defined|found|provided|configured|specified|present|find)
        | (must|should)\ (be\ )?(set|provide|specif|defin|configur)
        | \bno\ .*\b(set|found|provided|configured|key|token)\b
        | \b(set|setting|provide|export|specify|define|configure)\b"
    );
    let lines: Vec<&str> = start_up_error.lines().collect();
    let mut names: Vec<String> = Vec::new();
    let mut is_in_list = false;
    for (at, line) in lines.iter().enumerate() {
        let complains = complaint.is_match(line);
        // A sentence ends a list.
        is_in_list &= !pattern!(r"^[A-Z]?[a-z]+ ").is_match(line);
        let next = lines.get(at + 1).copied().unwrap_or_default();
        // Validators put the name on one line and the complaint on the next.
        let is_named_for_next =
            pattern!(r"(?i)^\s+(field required|.message.: .*(required|undefined))").is_match(next);
        let found = if is_named_for_next && pattern!(r"^\s*[a-z]\w*$").is_match(line) {
            vec![line.trim().to_uppercase()]
        } else if complains || is_in_list || is_named_for_next || is_a_zod_path(&lines[..at], line) {
            names_in(line)
        } else {
            Vec::new()
        };
        is_in_list = complains && line.trim_end().ends_with([':', '['])
            || is_in_list && (!found.is_empty() || line.trim().is_empty());
        for name in found.into_iter().filter(|name| is_safe_to_set(name)) {
            if names.len() < MAX_VARIABLES && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

fn is_a_zod_path(before: &[&str], line: &str) -> bool {
    pattern!(r#"→ at |^\s*"?path"?: \["#).is_match(line)
        || before.last().is_some_and(|last| last.trim_end().ends_with("\"path\": ["))
}

fn names_in(line: &str) -> Vec<String> {
    // A name of one word counts only where it is plainly a variable's.
    let names = pattern!(
        r#"(?x) (?:^|[^\w/]) ([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b
        | (?:KeyError:\ |(?i:variable|env\ var):?\ |env\.|\$) ['"`]? ([A-Z][A-Z0-9_]{2,})\b
        | \b([A-Z][A-Z0-9]{2,}) ['"`]? \ (?i:env(?:ironment)?\ var)"#
    );
    let all = names.captures_iter(line).map(|found| found.extract::<1>().1[0]);
    all.map(str::to_owned).collect()
}

/// Leaves out what steers the loader, a runtime, the network or trust, and what is only an error's code.
fn is_safe_to_set(name: &str) -> bool {
    name.len() <= 80
        && !pattern!(
            r"(?x) ^(PATH|HOME|USER|LOGNAME|SHELL|PWD|TMPDIR|TERM|LANG|TZ|IFS|ENV|DISPLAY)$
            | ^(CLASSPATH|HOSTALIASES|RES_OPTIONS)$
            | ^(LD|DYLD|LC|NODE|NPM_CONFIG|BASH|XDG|SSL|OPENSSL|GLIBC|GCONV|MALLOC)_
            | ^(JAVA|JDK|DOTNET|DENO|BUN|UV|PIP|VIRTUAL|TOOLCANARY)_
            | ^(PYTHON|PERL|RUBY|GO(PATH|ROOT|FLAGS|DEBUG)|GIT_(SSH|SSL|CONFIG|EXEC|DIR|ASKPASS))
            | PROXY | PRELOAD | _(OPTIONS|OPTS|CA_BUNDLE|CA_CERTS|NOT_FOUND|ERROR|FAILED|REQUIRED|MISSING)$
            | ^(ERR|ERROR|MISSING|INVALID|YOUR)_
            | (^|_)(DISABLE|INSECURE|UNSAFE|SKIP|ALLOW|DANGEROUSLY)(_|$)"
        )
        .is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_from_what_servers_say() {
        for (error, names) in [
            ("Error: ACME_API_KEY environment variable is required", "ACME_API_KEY"),
            (
                "Please set CHAT_BOT_TOKEN and CHAT_TEAM_ID environment variables",
                "CHAT_BOT_TOKEN CHAT_TEAM_ID",
            ),
            ("  File \"<frozen os>\", line 679, in __getitem__\nKeyError: 'TOKEN'", "TOKEN"),
            ("Missing required environment variables:\n  - A_URL\n  - A_KEY\nSee READ_ME", "A_URL A_KEY"),
            (
                "Either ACME_KEY or ACME_OAUTH_TOKEN is required (via CLI or .env file)",
                "ACME_KEY ACME_OAUTH_TOKEN",
            ),
            ("1 validation error for Settings\nacme_key\n  Field required [type=missing]", "ACME_KEY"),
            (
                "The api_key client option must be set by setting the ACME_API_KEY environment variable",
                "ACME_API_KEY",
            ),
            ("ZodError: [\n {\n  \"path\": [\n   \"DB_URL\"\n  ],\n  \"message\": \"Required\"", "DB_URL"),
            ("✖ Invalid input: expected string, received undefined\n  → at DB_URL", "DB_URL"),
            ("thread 'main' panicked: ACME_KEY must be set: NotPresent", "ACME_KEY"),
            ("run.sh: line 2: ACME_KEY: parameter not set", "ACME_KEY"),
            ("APIKEY env var not found", "APIKEY"),
        ] {
            assert_eq!(missing_variables(error).join(" "), names, "{error}");
        }
    }

    #[test]
    fn what_steers_the_sandbox_and_what_is_no_variable_are_left_out() {
        for error in [
            "LD_LIBRARY_PATH, NODE_OPTIONS, PYTHONPATH, HTTPS_PROXY \
             and the PATH environment variable must be set",
            "Error [ERR_MODULE_NOT_FOUND]: missing package\n  code: 'MODULE_NOT_FOUND',\n  requireStack: []",
            "Using ACME_API_KEY from the environment",
            "ERROR: the URL is required; /srv/READ_ME not found",
            "Set ACME_ALLOW_WRITES to go on",
        ] {
            assert_eq!(missing_variables(error), [""; 0], "{error}");
        }
    }
}
