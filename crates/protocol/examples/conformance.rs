//! The client that `scripts/bench conformance` hands to the official MCP conformance suite.
//!
//! The suite gives a URL as the argument, and the revision and any prescribed calls in the environment. The
//! client then uses all that the server offers.

use std::env;
use std::error::Error;
use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions, HttpOptions, HttpTransport, Revision, Tool};

const TIMEOUT: Duration = Duration::from_secs(10);

fn main() -> Result<(), Box<dyn Error>> {
    let url = env::args().nth(1).ok_or("usage: conformance URL")?;
    let revision = env::var("MCP_CONFORMANCE_PROTOCOL_VERSION").unwrap_or_default();
    let options = ClientOptions {
        roots: vec![env::current_dir()?],
        accept_elicitation: true,
        discover_first: revision == Revision::V2026_07_28.as_str(),
        ..ClientOptions::default()
    };
    let transport = HttpTransport::new(&url, HttpOptions::default())?;
    let mut client = Client::connect(Box::new(transport), options, TIMEOUT)?;

    let mut offered = client.list_tools(TIMEOUT)?.tools;
    offered.extend(client.list_prompts(TIMEOUT)?.tools);
    let calls = match prescribed_calls()? {
        Some(calls) => calls,
        None => offered.iter().map(|tool| (tool.name.clone(), arguments_for(tool, &offered))).collect(),
    };
    for (name, arguments) in calls {
        println!("{name}: {}", client.call_tool(&name, &arguments, TIMEOUT)?.text);
    }
    for resource in client.list_resources(TIMEOUT)?.entries {
        client.request("resources/read", json!({"uri": resource["uri"]}), TIMEOUT)??;
    }
    Ok(())
}

fn prescribed_calls() -> Result<Option<Vec<(String, Value)>>, serde_json::Error> {
    let Ok(context) = env::var("MCP_CONFORMANCE_CONTEXT") else { return Ok(None) };
    let context: Value = serde_json::from_str(&context)?;
    let call = |call: &Value| Some((call["name"].as_str()?.to_owned(), call["arguments"].clone()));
    Ok(context["toolCalls"].as_array().map(|calls| calls.iter().filter_map(call).collect()))
}

/// A plain value for each required argument. The suite checks that schemas survive parsing by asking for
/// another tool's schema as the argument `schema`.
fn arguments_for(tool: &Tool, offered: &[Tool]) -> Value {
    let other = offered.iter().find(|other| other.name != tool.name);
    let required = tool.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value = |name: &str| match (tool.input_schema["properties"][name]["type"].as_str(), other) {
        (_, Some(other)) if name == "schema" => other.input_schema.clone(),
        (Some("number" | "integer"), _) => json!(2),
        (Some("boolean"), _) => json!(true),
        (Some("object"), _) => json!({}),
        _ => json!("text"),
    };
    Value::Object(required.map(|name| (name.to_owned(), value(name))).collect())
}
