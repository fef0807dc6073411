//! What this crate makes of a server's schemas and replies, for the target in `fuzz/`.

use std::path::Path;
use std::time::Instant;

use rand::SeedableRng;
use serde_json::{Value, json};
use toolcanary_contract::ToolContract;
use toolcanary_contract::schema::{Argument, Schema};
use toolcanary_protocol::{Reply, Tool};
use toolcanary_sandbox::{Effect, EffectKind, Request};

use crate::generate::chains::offer::{self, offers};
use crate::generate::harmless::harmless_text;
use crate::generate::surface::{announced, resources, source};
use crate::generate::{TargetEnv, ToolSpec, backend, values};
use crate::input::{Action, Call, Input, Rng};
use crate::observation::Run;
use crate::search::ReachJob;
use crate::triage::KnownBug;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    let text = || str::from_utf8(input).ok();
    match parser {
        "schema" => values_for(&serde_json::from_slice(input).ok()?),
        "pattern" => values_for(&json!({
            "properties": {"text": {"type": "string", "pattern": text()?, "minLength": input.len() % 9}},
            "required": ["text"],
        })),
        "error" => error(text()?),
        "reply" => reply(text()?),
        _ => None,
    }
}

fn values_for(document: &Value) -> Option<()> {
    let schema = Schema::compile(document).ok()?;
    let hint = |_: &Argument| Vec::new();
    let minimal = values::minimal(&schema, &hint);
    assert!(minimal.is_object(), "{minimal}");
    // No value may satisfy the schema. Where one does, so must all that are derived from it.
    let base = values::full(&schema, &hint);
    if !schema.is_valid(&base) {
        return None;
    }
    let mut rng = Rng::seed_from_u64(0);
    values::random(&schema, &mut rng, &hint);
    let mut derived = values::branches(&schema, &hint);
    derived.extend(values::simplifications(&schema, &base));
    derived.extend(values::edge_structures(&schema, &base).into_iter().map(|(_, value)| value));
    derived.extend(values::mutate(&schema, &base, &mut rng, &["word".to_owned()], &hint));
    for value in &derived {
        assert!(schema.is_valid(value), "{value}");
    }
    for argument in schema.arguments().iter().take(3) {
        values::edge_values(argument, &schema);
        if let Some(placed) = values::place(&schema, &base, &argument.position, "probe".into(), &hint) {
            assert_eq!(argument.position.read(&placed), Some("probe".into()));
        }
    }
    Some(())
}

fn error(text: &str) -> Option<()> {
    let kind = EffectKind::Request(Request { target: "/v1/cities/7".to_owned(), ..Request::default() });
    let run = Run {
        replies: vec![Reply { is_error: true, text: text.to_owned(), ..Reply::default() }],
        effects: vec![Effect { process: 0, at: Instant::now(), kind }],
        ..Run::default()
    };
    backend::missing_variables(text);
    let mended = std::iter::successors(Some(Input::single("get", json!({}))), |last| {
        Some(backend::mend(last, &run, None)?.input)
    });
    assert!(mended.take(100).count() < 100, "mending does not end");

    let properties = json!({"file": {"type": "string"}, "unit": {"type": "string"}, "days": {}});
    let definition = json!({"name": "get", "inputSchema": {"properties": properties, "required": ["file"]}});
    let tool = Tool::parse(definition).ok()?;
    let schema = Schema::compile(&tool.input_schema).ok()?;
    let contract = ToolContract::infer(&tool, &schema, None);
    let mut spec = ToolSpec::new(tool, schema, contract, TargetEnv::unknown().into());
    let mut reach = ReachJob::default();
    let first = reach.next_guess(&spec)?;
    reach.learn(&mut spec, &first, &Run { effects: Vec::new(), ..run });
    Some(())
}

fn reply(text: &str) -> Option<()> {
    let reply = Reply { text: text.to_owned(), ..Reply::default() };
    let sent = Call::new(Action::Tool("make".to_owned()), json!({"name": "sample", "note": "é é"}));
    for offer in offers(&reply, &sent) {
        assert!(offer::find(&offer.pick, &reply, &sent).is_some(), "{offer:?}");
    }
    harmless_text(text, Path::new("/work"));
    for route in [announced::routes_in(text, "/"), source::routes_in(text)].concat() {
        route.request(&sent.arguments);
    }
    source::headers_in(text);
    resources::template_of(text);
    KnownBug::from_advisory("advisory", text)?;
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
