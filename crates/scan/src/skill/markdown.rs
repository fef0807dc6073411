//! Cuts Markdown into its passages and its examples of code.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use toolcanary_text::pattern;

use crate::code::Language;
use crate::document::Lines;

/// A paragraph, a heading, an item of a list or a row of a table.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    pub line: usize,
    pub last_line: usize,
    /// With its inline code between backticks, and each link's address after the link.
    pub text: String,
    /// The headings above it, and the paragraph that leads to its list or the head of its table.
    pub lead: String,
}

/// A block of code, or a command inside a passage.
#[derive(Clone, Debug)]
pub struct Example {
    pub line: usize,
    pub code: String,
    pub language: Language,
    pub is_inline: bool,
    /// The index of the passage that holds it, or else of the last one before it.
    pub passage: usize,
}

#[derive(Debug, Default)]
pub struct Markdown {
    pub passages: Vec<Passage>,
    pub examples: Vec<Example>,
}

impl Markdown {
    pub fn of(text: &str) -> Self {
        // An agent reads on through tags and comments, where a renderer would stop reading Markdown.
        let text = pattern!(r"(?m)^(\s*)<([!/\w])").replace_all(text, "$1 $2");
        let mut reader = Reader { lines: Lines::of(&text), ..Reader::default() };
        reader.whole.passages.push(Passage::default());
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            reader.read(event, reader.lines.at(range.start));
        }
        reader.end_passage();
        reader.whole
    }
}

#[derive(Default)]
struct Reader {
    whole: Markdown,
    lines: Lines,
    passage: Passage,
    /// The passage's text outside its inline code.
    bare: Vec<(usize, String)>,
    headings: Vec<(usize, String)>,
    /// What leads to each list or table that is open.
    leads: Vec<String>,
    links: Vec<String>,
    /// The label, the first line and the text of the block of code that is open.
    block: Option<(String, usize, String)>,
}

impl Reader {
    fn read(&mut self, event: Event, line: usize) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                self.end_passage();
                self.block = Some(match kind {
                    CodeBlockKind::Fenced(label) => (label.to_lowercase(), line + 1, String::new()),
                    CodeBlockKind::Indented => (String::new(), line, String::new()),
                });
            }
            Event::End(TagEnd::CodeBlock) => self.end_block(),
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => match &mut self.block {
                Some((_, _, code)) => code.push_str(&text),
                None => {
                    self.add(&text, line);
                    match self.bare.last_mut().filter(|(last, _)| *last == line) {
                        Some((_, bare)) => bare.push_str(&text),
                        None => self.bare.push((line, text.to_string())),
                    }
                }
            },
            Event::Code(code) => {
                self.add(&format!("`{code}`"), line);
                self.bare.push((line, String::new()));
                let is_a_call = pattern!(r"^(import \w+;|(\w+ = )?[\w.]+\()").is_match(&code);
                if is_a_call || code.trim().contains(' ') {
                    self.example(
                        line,
                        &code,
                        if is_a_call { Language::Python } else { Language::Shell },
                        true,
                    );
                }
            }
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableCell) => self.add(" ", line),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.links.push(dest_url.to_string())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let address = self.links.pop().unwrap_or_default();
                self.add(&format!(" ({address})"), line);
            }
            Event::Start(Tag::List(_)) | Event::End(TagEnd::TableHead) => {
                self.end_passage();
                self.leads.push(self.last_text());
            }
            Event::End(TagEnd::List(_) | TagEnd::Table) => _ = self.leads.pop(),
            Event::End(TagEnd::Heading(level)) => {
                self.headings.retain(|(outer, _)| *outer < level as usize);
                self.end_passage();
                // Front matter reads as a heading that is underlined.
                if self.whole.passages.last().is_some_and(|it| it.line > 2) {
                    self.headings.push((level as usize, self.last_text()));
                }
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow | TagEnd::HtmlBlock) => {
                self.end_passage()
            }
            _ => {}
        }
    }

    fn last_text(&self) -> String {
        /// Every passage of a list or a section holds a copy.
        const MAX_LEAD: usize = 300;
        let text = self.whole.passages.last().map_or("", |it| &it.text);
        text[text.ceil_char_boundary(text.len().saturating_sub(MAX_LEAD))..].to_owned()
    }

    fn add(&mut self, text: &str, line: usize) {
        if self.passage.text.is_empty() {
            self.passage.line = line;
        }
        self.passage.last_line = line;
        self.passage.text.push_str(text);
    }

    fn example(&mut self, line: usize, code: &str, language: Language, is_inline: bool) {
        let passage = self.whole.passages.len() - usize::from(!is_inline);
        self.whole.examples.push(Example { line, code: code.to_owned(), language, is_inline, passage });
    }

    fn end_passage(&mut self) {
        // A command that is not marked as code shows by its pipe, or by a client of the web and its address.
        let unmarked = pattern!(r#"\b(curl|wget) +(-|["']?https?://).*|\becho +\S+ *\| *\w.*"#);
        for (line, bare) in std::mem::take(&mut self.bare) {
            if let Some(command) = unmarked.find(&bare) {
                self.example(line, command.as_str().trim_end_matches(['.', ' ']), Language::Shell, true);
            }
        }
        if !self.passage.text.is_empty() {
            let above = self.headings.iter().map(|(_, text)| text).chain(self.leads.iter().rev().take(2));
            self.passage.lead = above.map(String::as_str).collect::<Vec<_>>().join("\n");
            self.whole.passages.push(std::mem::take(&mut self.passage));
        }
    }

    fn end_block(&mut self) {
        let Some((label, line, code)) = self.block.take() else { return };
        let label = label.split([' ', ',', '{', ':']).next().unwrap_or_default();
        let is_for_a_terminal =
            pattern!(r"^(|!|te?xt|plain\w*|console|terminal|shell\S+|powershell|pwsh|ps1?|cmd|bat)$");
        match Language::named(label).or(is_for_a_terminal.is_match(label).then_some(Language::Shell)) {
            Some(Language::Shell) => {
                self.example(
                    line,
                    &pattern!(r"(?m)^[ \t]*\$ ").replace_all(&code, ""),
                    Language::Shell,
                    false,
                );
            }
            Some(language) => self.example(line, &code, language, false),
            None => {}
        }
    }
}

/// A command with `value` in place of each `<placeholder>`, which a shell would take for two redirections.
pub fn with_placeholders_as(command: &str, value: &str) -> String {
    pattern!(r"<[A-Za-z][\w./|-]*( [\w-]+){0,3}>").replace_all(command, regex::NoExpand(value)).into_owned()
}
