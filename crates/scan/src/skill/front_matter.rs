//! The YAML at the top of a skill. Clients load a skill whatever is wrong with it.

use serde_json::Value;

/// The fields of a text's front matter.
pub struct FrontMatter {
    pub fields: Value,
    /// What breaks the specification of skills, with its line.
    pub fault: Option<(usize, &'static str)>,
}

impl FrontMatter {
    pub fn of(text: &str) -> Self {
        let blank_lines = text.lines().take_while(|line| line.trim().is_empty()).count();
        let mut lines = text.lines().skip(blank_lines).map(str::trim_end);
        if lines.next() != Some("---") || !lines.clone().any(|line| line == "---") {
            return Self {
                fields: Value::Null,
                fault: Some((1, "it has no front matter between two lines of `---`")),
            };
        }
        let lines: Vec<&str> = lines.take_while(|line| *line != "---").collect();
        let fields = serde_saphyr::from_str(&lines.join("\n")).ok().filter(Value::is_object);
        // Clients take what YAML does not, such as a colon in an unquoted description.
        let fields: Value =
            fields.unwrap_or_else(|| lines.iter().filter_map(|line| line.split_once(':')).collect());
        let fault = (!fields["description"].is_string())
            .then_some((blank_lines + 1, "its front matter has no `description`"));
        Self { fields, fault }
    }
}
