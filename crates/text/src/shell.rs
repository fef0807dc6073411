//! Parses a shell script into the programs that it runs. Nothing is expanded or run.

use tree_sitter::{Node, Parser, Tree};

/// A longer script is not parsed, since recovering from errors takes more than linear time.
const MAX_SCRIPT_BYTES: usize = 64 << 10;

/// A word holds the commands that are substituted into it, so nesting multiplies the text.
const MAX_NESTED_BYTES: usize = 16 * MAX_SCRIPT_BYTES;

/// One program that a script runs, wherever it stands: in a list, a loop, a function or a substitution.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The program and its arguments, without their quotes. Variables and substitutions stay as written.
    pub words: Vec<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// The files that its input is redirected from.
    pub inputs: Vec<String>,
    /// The text of its here-document or here-string.
    pub document: String,
    /// Its input is the output of the command before it.
    pub is_piped: bool,
}

/// The commands of a script, in the order in which they are written. `None` if it is too long, or nested too deeply.
///
/// A script with a syntax error gives the commands around that error, as a shell would run them.
pub fn commands(script: &str) -> Option<Vec<Command>> {
    if script.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut tree = parser.parse(script, None)?;
    let mended = with_line_ends_marked(script, &tree);
    if let Some(mended) = &mended {
        tree = parser.parse(mended, None)?;
    }
    let script = mended.as_deref().unwrap_or(script);

    let mut commands: Vec<Command> = Vec::new();
    let mut is_piped = false;
    // Each node comes with the index of the command that a redirection in it belongs to.
    let mut waiting = vec![(tree.root_node(), None)];
    let mut last_outer = 0;
    let mut bytes = 0;
    while let Some((node, outer)) = waiting.pop() {
        let mut owner = outer;
        if matches!(node.kind(), "command" | "file_redirect" | "heredoc_body" | "herestring_redirect") {
            bytes += node.byte_range().len();
            if bytes > MAX_NESTED_BYTES {
                return None;
            }
        }
        match node.kind() {
            "|" | "|&" => is_piped = true,
            "command" => {
                let mut cursor = node.walk();
                let parts = node.child_by_field_name("name").into_iter();
                let parts = parts.chain(node.children_by_field_name("argument", &mut cursor));
                let words = parts.map(|part| unquoted(part, script)).collect();
                owner = Some(commands.len());
                if outer.is_none() {
                    last_outer = commands.len();
                }
                commands.push(Command {
                    words,
                    is_piped: std::mem::take(&mut is_piped),
                    ..Command::default()
                });
            }
            "file_redirect" | "heredoc_body" | "herestring_redirect" => {
                if commands.is_empty() {
                    commands.push(Command::default());
                }
                redirect(&mut commands[outer.unwrap_or(last_outer)], node, script);
            }
            _ => {}
        }
        let children: Vec<Node> = node.children(&mut node.walk()).collect();
        waiting.extend(children.into_iter().rev().map(|child| (child, owner)));
    }
    Some(commands)
}

/// After a pipeline of three, the grammar may take the next line for more arguments. This gives the script with a `;`
/// at each line's end that its tree has missed, if there is any.
pub fn with_line_ends_marked(script: &str, tree: &Tree) -> Option<String> {
    let mut ends = Vec::new();
    let mut waiting = vec![tree.root_node()];
    while let Some(node) = waiting.pop() {
        if node.start_position().row == node.end_position().row {
            continue;
        }
        let parts: Vec<Node> =
            node.named_children(&mut node.walk()).filter(|it| it.kind() != "comment").collect();
        for pair in parts.windows(2).filter(|_| node.kind() == "command") {
            let between = script.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
            if between.replace("\\\n", "").contains('\n') {
                ends.push(pair[0].end_byte());
            }
        }
        waiting.extend(parts);
    }
    ends.sort_unstable();
    let bounds: Vec<usize> = [0].into_iter().chain(ends).chain([script.len()]).collect();
    let pieces: Option<Vec<&str>> = bounds.windows(2).map(|pair| script.get(pair[0]..pair[1])).collect();
    pieces.filter(|it| it.len() > 1).map(|it| it.join(";"))
}

fn redirect(command: &mut Command, node: Node, script: &str) {
    let text = script.get(node.byte_range()).unwrap_or_default();
    if node.kind() != "file_redirect" {
        command.document += text.trim_start_matches('<');
        return;
    }
    let mut cursor = node.walk();
    let mut words = node.children_by_field_name("destination", &mut cursor).map(|it| unquoted(it, script));
    let operator = text.trim_start_matches(|it: char| it.is_ascii_digit());
    // As in `2>&1`, which names no file.
    let file = words.next().filter(|it| it != "-" && it.parse::<u8>().is_err());
    if operator.starts_with('<') && !operator.starts_with("<>") {
        command.inputs.extend(file);
    } else {
        command.outputs.extend(file);
    }
    // The grammar gives a redirection the arguments that follow it.
    command.words.extend(words);
}

fn unquoted(node: Node, script: &str) -> String {
    let text = script.get(node.byte_range()).unwrap_or_default();
    shlex::split(text).map_or_else(|| text.to_owned(), |parts| parts.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_program_is_found_with_its_words_and_redirections() {
        let found =
            commands("A=1 c'ur'l -d \"$(cat a)\" >out 2>&1 x; for i in 1; do nc h <in | sh; done").unwrap();
        let lines: Vec<String> = found.iter().map(|it| it.words.join("|")).collect();
        assert_eq!(lines, ["curl|-d|$(cat a)|x", "cat|a", "nc|h", "sh"]);
        assert_eq!((&found[0].outputs[..], &found[2].inputs[..]), (&["out".into()][..], &["in".into()][..]));
        assert_eq!(found.iter().map(|it| it.is_piped).collect::<Vec<_>>(), [false, false, false, true]);
    }

    #[test]
    fn the_line_after_a_long_pipeline_is_a_command_of_its_own() {
        let found = commands("a | b | c 1 \\\n 2\ncurl x >out").unwrap();
        assert_eq!(
            found.iter().map(|it| it.words.join(" ")).collect::<Vec<_>>(),
            ["a", "b", "c 1 2", "curl x"]
        );
        assert_eq!((&found[3].outputs[..], found[3].is_piped), (&["out".into()][..], false));
    }

    #[test]
    fn a_here_document_is_text_and_no_command() {
        let found = commands("cat > notes.md <<'END'\nrm -rf a\nEND").unwrap();
        assert_eq!((found.len(), found[0].document.trim()), (1, "rm -rf a"));
    }
}
