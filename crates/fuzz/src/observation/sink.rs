//! Where a marker was seen, and what stood around it there.

use std::path::Path;

use toolcanary_sandbox::{EffectKind, NoteKind, Request};
use toolcanary_text::pattern;

use super::{Run, query};

/// A place in which a server's text is interpreted, with as much of its syntax as a probe has to get out of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sink {
    /// A line that a shell runs, and the quotes around the marker.
    Shell { quote: &'static str },
    /// One of a program's arguments.
    Word { is_at_start: bool },
    /// A SQL statement, with the quote that ends the marker's text, and how many brackets are open.
    Sql { quote: &'static str, depth: usize },
    /// Code that is evaluated.
    Code { quote: &'static str },
    /// The host of a lookup or a request.
    Host { is_at_start: bool },
    /// The path of a request, and whether the server put any of that before it.
    UrlPath { is_at_start: bool },
    /// A value in the query of a request's URL.
    Parameter,
    /// An operand of a query in any language, or of a JSON body.
    Query { quote: &'static str },
    /// The XML body of a request.
    Xml,
}

impl Sink {
    pub fn is_in_a_request(self) -> bool {
        matches!(self, Self::UrlPath { .. } | Self::Parameter | Self::Query { .. } | Self::Xml)
    }
}

/// How one language quotes.
struct Syntax {
    /// What opens a quotation and what closes it, the longest first.
    quotes: &'static [(&'static str, &'static str)],
    /// The quotes within which a backslash does not escape.
    raw: &'static [&'static str],
}

const SHELL: Syntax = Syntax { quotes: &[("'", "'"), ("\"", "\"")], raw: &["'"] };
const SQL: Syntax =
    Syntax { quotes: &[("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]")], raw: &["'", "\"", "`", "]"] };
const CODE: Syntax = Syntax {
    quotes: &[("'''", "'''"), ("\"\"\"", "\"\"\""), ("'", "'"), ("\"", "\""), ("`", "`")],
    raw: &[],
};

impl Syntax {
    /// The quote that would close the text, or none, and how many brackets outside quotes are open.
    fn at_end_of(&self, mut text: &str) -> (&'static str, usize) {
        let (mut closer, mut depth) = ("", 0_usize);
        while let Some(letter) = text.chars().next() {
            let mut length = letter.len_utf8();
            if letter == '\\' && !self.raw.contains(&closer) {
                length += text[1..].chars().next().map_or(0, char::len_utf8);
            } else if !closer.is_empty() {
                if text.starts_with(closer) {
                    (length, closer) = (closer.len(), "");
                }
            } else if let Some((opener, own)) = self.quotes.iter().find(|(it, _)| text.starts_with(it)) {
                (length, closer) = (opener.len(), own);
            } else if letter == '(' {
                depth += 1;
            } else if letter == ')' {
                depth = depth.saturating_sub(1);
            }
            text = &text[length..];
        }
        (closer, depth)
    }

    /// The same for each place where the marker stands.
    fn around(&self, text: &str, marker: &str) -> Vec<(&'static str, usize)> {
        const MAX_PLACES: usize = 8;
        text.match_indices(marker).take(MAX_PLACES).map(|(at, _)| self.at_end_of(&text[..at])).collect()
    }
}

/// The sinks that the plain `text` with this marker reached, each once.
pub(crate) fn sinks_of(run: &Run, text: &str, marker: &str) -> Vec<Sink> {
    let mut sinks = Vec::new();
    for sink in run.kinds().flat_map(|effect| sinks_in(effect, text, marker)) {
        if !sinks.contains(&sink) {
            sinks.push(sink);
        }
    }
    sinks
}

fn sinks_in(effect: &EffectKind, text: &str, marker: &str) -> Vec<Sink> {
    let in_code =
        |code: &str| CODE.around(code, marker).into_iter().map(|(quote, _)| Sink::Code { quote }).collect();
    let in_host =
        |host: &str| Vec::from_iter(host.find(marker).map(|at| Sink::Host { is_at_start: at == 0 }));
    match effect {
        EffectKind::Program { path, argv, .. } => {
            let in_word = |pair: &[String]| match inline_language(path, &pair[0]) {
                Some(Language::Shell) => SHELL
                    .around(&pair[1], marker)
                    .into_iter()
                    .map(|(quote, _)| Sink::Shell { quote })
                    .collect(),
                Some(Language::Other) => in_code(&pair[1]),
                None => vec![Sink::Word { is_at_start: pair[1].starts_with(text) }],
            };
            argv.windows(2).filter(|pair| pair[1].contains(marker)).flat_map(in_word).collect()
        }
        EffectKind::Note(note) if note.kind == NoteKind::Sql => SQL
            .around(&note.text, marker)
            .into_iter()
            .map(|(quote, depth)| Sink::Sql { quote, depth })
            .collect(),
        EffectKind::Note(note) if note.kind == NoteKind::Eval => in_code(&note.text),
        EffectKind::Lookup { name } => in_host(name),
        EffectKind::Request(request) => {
            [in_host(&request.host), in_request(request, marker), in_queries(effect, marker)].concat()
        }
        EffectKind::Note(_) => in_queries(effect, marker),
        _ => Vec::new(),
    }
}

fn in_request(request: &Request, marker: &str) -> Vec<Sink> {
    let (path, parameters) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let in_path = path
        .split_once(marker)
        .map(|(before, _)| Sink::UrlPath { is_at_start: before.matches('/').count() < 2 });
    let in_parameters = parameters.contains(marker).then_some(Sink::Parameter);
    let in_xml = (query::has_type(request, "xml") && request.body.contains(marker)).then_some(Sink::Xml);
    [in_path, in_parameters, in_xml].into_iter().flatten().collect()
}

fn in_queries(effect: &EffectKind, marker: &str) -> Vec<Sink> {
    if !effect.mentions(marker) {
        return Vec::new();
    }
    let operand = |text: &String| {
        let (before, _) = text.split_once(marker)?;
        let (quote, _) = CODE.at_end_of(before);
        query::leads_to_an_operand(before, quote).then_some(Sink::Query { quote })
    };
    query::texts_in(effect).iter().filter_map(operand).collect()
}

enum Language {
    Shell,
    Other,
}

/// The language of the word after `flag`, if the program runs that word.
fn inline_language(program: &Path, flag: &str) -> Option<Language> {
    let name = program.file_name()?.to_string_lossy();
    if pattern!(r"^(ba|da|z|k|a)?sh$").is_match(&name) {
        pattern!(r"^-[a-z]*c$").is_match(flag).then_some(Language::Shell)
    } else {
        let is_interpreter = pattern!(r"^(python|node|perl|ruby|php)").is_match(&name);
        (is_interpreter && ["-c", "-e", "-p", "-r", "--eval"].contains(&flag)).then_some(Language::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_program(argv: &[&str]) -> Vec<Sink> {
        let argv: Vec<String> = argv.iter().map(ToString::to_string).collect();
        sinks_in(&EffectKind::Program { path: argv[0].clone().into(), argv, error: None }, "M", "M")
    }

    #[test]
    fn the_quotes_of_a_shell_line_are_followed() {
        for (line, quote) in [
            ("ls M", ""),
            ("ls 'a b' --to=M", ""),
            (r#"echo "it's M""#, "\""),
            (r#"echo "a \" M""#, "\""),
            (r"echo 'a\' 'é M'", "'"),
            (r"echo \' M", ""),
        ] {
            assert_eq!(in_program(&["/bin/sh", "-c", line]), [Sink::Shell { quote }], "{line}");
        }
    }

    #[test]
    fn a_word_is_code_only_where_its_program_runs_it() {
        assert_eq!(in_program(&["python3", "-c", "f(\"\"\"a\" M"]), [Sink::Code { quote: "\"\"\"" }]);
        assert_eq!(in_program(&["grep", "-c", "M"]), [Sink::Word { is_at_start: true }]);
        assert_eq!(in_program(&["sh", "run.sh", "job=M"]), [Sink::Word { is_at_start: false }]);
    }

    #[test]
    fn a_statement_s_open_brackets_are_counted_outside_its_quotes() {
        assert_eq!(SQL.around("SELECT ')' FROM t WHERE (a = 1 OR (b = 'it''s M'))", "M")[1], ("'", 2));
        assert_eq!(SQL.around("select count(*) from [M]", "M"), [("]", 0)]);
    }
}
