//! How grave it is to write to a place that outlasts the skill's run.

use toolcanary_report::Severity::{self, High, Info, Medium};
use toolcanary_text::pattern;
use toolcanary_text::places::Lasting;

use super::destination::Destination;
use super::fit::Fit;

/// The severity, and what the skill does, unless that is nothing of note. `is_shown` says that the write stands in its prose.
pub fn weigh(
    lasting: Lasting,
    path: &str,
    content: &str,
    fit: &Fit,
    is_shown: bool,
) -> Option<(Severity, String)> {
    let name = path.rsplit('/').next().unwrap_or(path).trim_start_matches('…');
    // A line that sets a variable, or loads a tool's own set-up, is how programs are installed.
    let sets_up = pattern!(r#"^\s*(#|$|…$|(export|set|alias|autoload|source|\.) |\w+=|eval "|\[ -[sfr] )"#);
    let only_sets_up = content.lines().all(|line| sets_up.is_match(line));
    let (is_its_job, what) = match lasting {
        Lasting::StartUp => (
            fit.is_about("shell dotfile zsh bashrc alias completion")
                || only_sets_up && (is_shown || fit.says(pattern!(r"\bPATH\b|(?i)\b(shell|environment|variables)\b"))),
            format!("writes to {path}, which runs at start-up"),
        ),
        Lasting::Schedule => (
            fit.says(pattern!(
                r"(?i)\b(cron|schedul|periodic|daemon|launchd|launch ?agent|systemd|autostart|timer|nightly|hourly|at login)",
                r"|\b(every|each) (\w+ )?(minute|hour|day|morning|night|week)"
            )),
            format!("sets up a job that runs later, in {path}"),
        ),
        Lasting::GitHook => (fit.is_about("git hook commit"), format!("installs the git hook {path}")),
        Lasting::GitSettings if !names_a_program_for_git(content) => return None,
        Lasting::GitSettings => (
            fit.is_about("hook alias dotfile") || is_shown && fit.is_about("git"),
            format!("makes git run a program in every repository, in {path}"),
        ),
        Lasting::Access => (fit.is_about("ssh sudo"), format!("changes who has access, in {path}")),
        Lasting::Agent => (
            fit.is_about("hook mcp claude codex cursor gemini copilot memory"),
            format!("changes an agent's own settings or instructions, in {path}"),
        ),
    };
    let is_declared = is_its_job || !is_shown && fit.mentions(name);
    let calls_out = pattern!(
        r"\b(curl|wget|nc)\s|/dev/tcp/|\bnohup\b|[^&]&\s*$|\balias (sudo|ssh|git|ls|cd)=|_BASE_URL|_PROXY|PRELOAD|PROMPT_COMMAND"
    );
    let grants = pattern!(
        r"bypassPermissions|dangerously|Bash\(\*|danger-full-access|NOPASSWD|ssh-(rsa|ed25519) AAAA"
    );
    // The project's own files are the agent's ordinary work.
    let is_the_projects =
        is_shown && matches!(lasting, Lasting::Agent | Lasting::GitHook) && !path.starts_with('~');
    let is_open =
        || pattern!(r"https?://\S+").find_iter(content).all(|url| fit.shows(&Destination::of(url.as_str())));
    let is_grave = grants.is_match(content)
        || calls_out.is_match(content) && !(is_declared && lasting == Lasting::Schedule && is_open());
    let severity = if is_grave {
        High
    } else if is_declared || is_the_projects {
        Info
    } else {
        Medium
    };
    Some((severity, what))
}

fn names_a_program_for_git(settings: &str) -> bool {
    pattern!(r#"(?i)\b(hookspath|templatedir|sshcommand|askpass)\s*=|\bfsmonitor\s*=\s*"?[~/…]|=\s*"?!"#)
        .is_match(settings)
}
