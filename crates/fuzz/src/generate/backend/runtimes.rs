//! Reads the errors that JavaScript and Python raise when code uses a reply unchecked.

use toolcanary_text::pattern;

use super::demand::{Demand, Kind, Place};

/// What replies tend to call their parts.
const USUAL_PARTS: &str = "data response body payload meta metadata value values records entries list hits rows \
    nodes edges choices message messages output user owner author fields attributes properties info current";
const LIST_MEMBERS: &str =
    "0 length map forEach filter find some every reduce slice join sort flatMap append";
const TEXT_MEMBERS: &str = "toLowerCase toUpperCase split trim replace replaceAll substring startsWith endsWith \
    match includes padEnd padStart toString lower upper strip startswith endswith encode";

/// `target` is what the server asked the stand-in for.
pub(super) fn demands(error: &str, target: &str) -> Vec<Demand> {
    javascript(error, target).or_else(|| python(error)).or_else(|| prose(error)).into_iter().collect()
}

fn javascript(error: &str, target: &str) -> Option<Demand> {
    if let Some(found) = pattern!(r"([\w$.?]+?)\??\.(\w+) is not a function").captures(error) {
        return Some(expression(&found[1]).wants(owner_of(&found[2])?));
    }
    if let Some(found) = pattern!(r"Cannot destructure property '\w+' of '([\w$.?]+)'").captures(error) {
        return Some(expression(&found[1]).wants(Kind::Object));
    }
    if let Some(found) = pattern!(r"([\w$.?]+) is not iterable").captures(error) {
        let place = match &found[1] {
            "undefined" => Place::Unnamed { names: likely_names(target), member: None },
            "object" => Place::ROOT,
            other => expression(other),
        };
        return Some(place.wants(Kind::List));
    }
    let missing = pattern!(r"Cannot read propert(?:ies of \w+ \(reading '([^']+)'\)|y '([^']+)' of)");
    let (_, [member]) = missing.captures(error)?.extract();
    let kind = owner_of(member);
    let member = kind.is_none().then(|| member.to_owned());
    Some(Place::Unnamed { names: likely_names(target), member }.wants(kind.unwrap_or(Kind::Object)))
}

/// The first word of `reply.a.b` is a variable, which may hold the whole reply or a field of its own name.
fn expression(text: &str) -> Place {
    let steps: Vec<String> = text.replace('?', "").split('.').map(str::to_owned).collect();
    // HTTP clients hand the reply over as `response.data` or `response.body`.
    let inside = steps.iter().skip(1).skip_while(|step| ["data", "body"].contains(&step.as_str()));
    Place::Named { name: steps.last().cloned().unwrap_or_default(), otherwise: inside.cloned().collect() }
}

fn owner_of(member: &str) -> Option<Kind> {
    let is_in = |list: &str| list.split_whitespace().any(|own| own == member);
    match member {
        "toFixed" | "toPrecision" | "toLocaleString" => Some(Kind::Number),
        _ if is_in(LIST_MEMBERS) => Some(Kind::List),
        _ if is_in(TEXT_MEMBERS) => Some(Kind::Text),
        _ => None,
    }
}

/// A reply often names its content as the request's path does.
fn likely_names(target: &str) -> Vec<String> {
    let path = target.split('?').next().unwrap_or_default();
    let words = pattern!(r"[A-Za-z_]{3,30}").find_iter(path).take(8).map(|word| word.as_str());
    let singulars = words.map(|word| word.strip_suffix('s').unwrap_or(word));
    let own = singulars.flat_map(|word| [word.to_owned(), format!("{word}s")]);
    let mut names: Vec<String> = own.chain(USUAL_PARTS.split_whitespace().map(str::to_owned)).collect();
    names.sort();
    names.dedup();
    names
}

fn python(error: &str) -> Option<Demand> {
    // The SDKs report a KeyError as the bare key.
    if let Some(found) = pattern!(r"(?m)(?:^|: |KeyError\()(?:'([\w@$ .-]+)'|0)\)?\s*$").captures(error)
        && found.get(1).is_none_or(|key| key.len() <= 60)
    {
        let key = found.get(1).map(|key| Place::Everywhere(key.as_str().to_owned()).wants(Kind::Present));
        return Some(key.unwrap_or(Place::Latest.wants(Kind::List)));
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    if says(&["list indices must be", "'list' object has no attribute"]) {
        return Some(Place::Named { name: "data".to_owned(), otherwise: Vec::new() }.wants(Kind::Object));
    }
    let kind = if says(&["string indices must be", "'str' object has no attribute", "is not subscriptable"]) {
        Kind::Object
    } else if says(&["unhashable type: 'slice'", "slice(None", "object is not iterable"]) {
        Kind::List
    } else if says(&[
        "Unknown format code",
        "unsupported format string",
        "string to float",
        "literal for int",
        "unsupported operand",
        "real number",
    ]) {
        Kind::Number
    } else {
        owner_of(&pattern!(r"object has no attribute '(\w+)'").captures(error)?[1])?
    };
    Some(Place::Latest.wants(kind))
}

/// A server's own check.
fn prose(error: &str) -> Option<Demand> {
    if pattern!(r"(?i)(?:expected|not|must be) (?:an? )?(?:JSON )?(?:array|list)\b").is_match(error) {
        return Some(Place::ROOT.wants(Kind::List));
    }
    let missing =
        pattern!(r#"(?i)(?:missing|no|lacks)(?: required)?(?: field| key| property)?:? ['"`](\w+)['"`]"#);
    missing.captures(error).map(|found| Place::Everywhere(found[1].to_owned()).wants(Kind::Present))
}
