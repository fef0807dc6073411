//! Reads the errors of libraries that check a reply: zod, ajv, pydantic, serde and Go's `encoding/json`.

use serde_json::Value;
use toolcanary_text::pattern;

use super::demand::{Demand, Field, Wanted};

/// What the first reader that understands the error makes of it.
pub(super) fn demands(error: &str) -> Vec<Demand> {
    let readers = [zod_issues, zod_prose, ajv, pydantic, serde, go];
    readers.iter().map(|read| read(error)).find(|demands| !demands.is_empty()).unwrap_or_default()
}

fn zod_issues(error: &str) -> Vec<Demand> {
    let list = pattern!(r#"\[\s*\{\s*""#).find_iter(error).take(4).map(|start| &error[start.start() + 1..]);
    // One at a time, since a long list may have been cut.
    let issues_in = |mut rest: &str| {
        let mut demands = Vec::new();
        loop {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let Some(Ok(issue)) = values.next() else { return demands };
            demands.extend(from_issue(&issue, &[]));
            let Some(next) = rest[values.byte_offset()..].trim_start().strip_prefix(',') else {
                return demands;
            };
            rest = next;
        }
    };
    list.map(issues_in).find(|demands| !demands.is_empty()).unwrap_or_default()
}

fn from_issues(issues: &Value, base: &[String]) -> Vec<Demand> {
    issues.as_array().into_iter().flatten().flat_map(|issue| from_issue(issue, base)).collect()
}

fn from_issue(issue: &Value, base: &[String]) -> Vec<Demand> {
    let Some(steps) = issue["path"].as_array() else { return Vec::new() };
    let steps = steps.iter().map(|step| step.as_str().map_or_else(|| step.to_string(), str::to_owned));
    let path: Vec<String> = base.iter().cloned().chain(steps).collect();
    let word = |field: &str| issue[field].as_str().unwrap_or_default();
    let kind = match word("code") {
        // Version 3 gives whole paths inside a union, and version 4 the rest of each.
        "invalid_union" if issue["unionErrors"].is_array() => {
            return from_issues(&issue["unionErrors"][0]["issues"], base);
        }
        "invalid_union" if issue["errors"][0].is_array() => return from_issues(&issue["errors"][0], &path),
        "unrecognized_keys" => {
            let keys = issue["keys"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let unwanted =
                |key: &str| Field::Path([&path[..], &[key.to_owned()]].concat()).wants(Wanted::Absent);
            return keys.map(unwanted).collect();
        }
        "invalid_type" => first_choice(word("expected")).unwrap_or_else(|| Wanted::called(word("expected"))),
        "invalid_literal" => Wanted::Exactly(issue["expected"].clone()),
        "invalid_string" => Wanted::called(word("validation")),
        "invalid_format" => Wanted::called(word("format")),
        _ => {
            let choice = issue["options"].get(0).or(issue["values"].get(0));
            choice.cloned().map_or(Wanted::Present, Wanted::Exactly)
        }
    };
    vec![Field::Path(path).wants(kind)]
}

/// As `prettifyError` and the SDKs put it.
fn zod_prose(error: &str) -> Vec<Demand> {
    let issues = pattern!(
        r#"(?:[Ee]xpected (\w+), received \w+|expected (?:one of )?("[^\n]*?")|Required)"#,
        r#"\s+(?:→ )?at "?([\w.\[\]-]+)"#
    );
    let demand = |found: regex::Captures| {
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        Field::dotted(part(3)).wants(first_choice(part(2)).unwrap_or_else(|| Wanted::called(part(1))))
    };
    issues.captures_iter(error).map(demand).collect()
}

/// As ajv puts it, by which the SDKs check an output schema too.
fn ajv(error: &str) -> Vec<Demand> {
    let issues = pattern!(r"\bdata((?:/[\w-]+)*) must (?:have required property '([^']+)'|be (\w+))");
    let demand = |found: regex::Captures| {
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        Field::dotted(&format!("{}.{}", part(1).replace('/', "."), part(2))).wants(Wanted::called(part(3)))
    };
    issues.captures_iter(error).map(demand).collect()
}

fn pydantic(error: &str) -> Vec<Demand> {
    // The place has a line to itself, which an error about the root lacks.
    let issues = pattern!(r"(?m)(?:^(\S+)\r?\n)?^ {2}(\S.*?) [\[(]type=([\w.]+)");
    let demand = |found: regex::Captures| {
        let kind = match &found[3] {
            "extra_forbidden" | "value_error.extra" => Wanted::Absent,
            "literal_error" | "enum" => first_choice(&found[2]).unwrap_or(Wanted::Present),
            "value_error" => Wanted::called(&found[2]),
            other => Wanted::called(other),
        };
        Field::dotted(found.get(1).map_or("", |path| path.as_str())).wants(kind)
    };
    issues.captures_iter(error).map(demand).collect()
}

fn serde(error: &str) -> Vec<Demand> {
    if let Some(found) = pattern!(r"missing field `([^`]+)`").captures(error) {
        return vec![Field::Everywhere(found[1].to_owned()).wants(Wanted::Present)];
    }
    let wrong = pattern!(
        r#"(?:invalid type|invalid value|unknown variant).*?, expected (.+?)"#,
        r#"(?: at line 1 column |", line: 1, column: )(\d+)"#
    );
    let demand = |found: regex::Captures| {
        let kind = first_choice(&found[1]).unwrap_or_else(|| Wanted::called(&found[1]));
        Some(Field::Before(found[2].parse().ok()?).wants(kind))
    };
    wrong.captures(error).and_then(demand).into_iter().collect()
}

fn go(error: &str) -> Vec<Demand> {
    let wrong = pattern!(r"cannot unmarshal \w+ into Go (?:value|struct field \S*\.(\w+)) of type (\S+)");
    let demand = |found: regex::Captures| {
        let kind = match &found[2] {
            list if list.starts_with("[]") => Wanted::List,
            named if named.contains('.') && !named.starts_with("map[") => Wanted::Object,
            plain => Wanted::called(plain),
        };
        let named = |name: &str| Field::Named { name: name.to_owned(), otherwise: vec![name.to_owned()] };
        found.get(1).map_or(Field::ROOT, |name| named(name.as_str())).wants(kind)
    };
    wrong.captures(error).map(demand).into_iter().collect()
}

fn first_choice(text: &str) -> Option<Wanted> {
    pattern!(r#"['"`]([^'"`]+)['"`]"#).captures(text).map(|found| Wanted::Exactly(found[1].into()))
}
