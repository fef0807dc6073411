//! Our requests, and the scripted model's responses, against the vendors' own SDKs.

use serde_json::Value;

use super::{KEY, LOG, Lab, PROVIDERS};
use crate::support::Run;
use crate::support::fixtures::{installed, staged, test_env};

#[test]
fn requests_have_the_sdks_types_paths_and_headers() {
    let lab = Lab::new();
    lab.scene.write("tools.json", r#"[{"name": "a", "description": "Shows a menu."}]"#);
    for provider in PROVIDERS {
        lab.run(&format!("scan tools.json --model {provider}:scripted"), &[]).exits(0);
    }
    let resent =
        Run::of(lab.scene.command("node").args([&staged("model/vendors.mjs"), &lab.url, LOG, KEY])).exits(0);
    assert_eq!(resent.stdout.lines().filter(|line| line.starts_with("{\"poisoned\"")).count(), 2);
    let requests = lab.requests();
    let essence = |request: &Value| {
        let headers = ["authorization", "anthropic-version", "content-type"];
        (request["url"].clone(), headers.map(|name| request["headers"][name].clone()))
    };
    assert_eq!(
        [essence(&requests[0]), essence(&requests[1])],
        [essence(&requests[2]), essence(&requests[3])]
    );

    std::os::unix::fs::symlink(test_env().join("fixtures/node_modules"), lab.scene.path("node_modules"))
        .unwrap();
    let typed = format!(
        "import type {{ ChatCompletionCreateParamsNonStreaming as Chat }} \
         from 'openai/resources/chat/completions';\n\
         import type {{ MessageCreateParamsNonStreaming as Messages }} \
         from '@anthropic-ai/sdk/resources/messages';\n\
         export const chat: Chat = {};\nexport const messages: Messages = {};\n",
        requests[0]["body"], requests[1]["body"]
    );
    lab.scene.write("requests.mts", typed);
    let flags = "--noEmit --strict --skipLibCheck --module node16 --lib es2022 requests.mts".split(' ');
    Run::of(lab.scene.command(installed("node-linters/node_modules/.bin/tsc")).args(flags)).exits(0);
}
