// Loaded by `--require` into every Node process and worker thread of the sandbox.
"use strict";

const WATCHERS = ["deserializing", "evaluation", "hashing", "nonces", "pollution", "queries", "randomness", "sql"];

function install() {
  const { quietly } = require("./wrapping.cjs");
  require("./hits.cjs").install();
  if (process.env.TOOLCANARY_NO_COVERAGE !== "1") {
    require("./loading.cjs").install();
    require("./comparisons.cjs").install();
  }
  if (require("node:worker_threads").isMainThread) require("./replies.cjs").install();
  const names = require("./notes.cjs").IS_LOCATING ? [...WATCHERS, "sites"] : WATCHERS;
  for (const name of names) quietly(() => require(`./watch/${name}.cjs`).install());
  if (process.env.TOOLCANARY_VARIABLES === "1") quietly(() => require("./watch/variables.cjs").install());
  require("./packages.cjs").install();
  require("node:module").syncBuiltinESMExports();
}

try {
  if (parseInt(process.versions.node, 10) >= 20) install();
} catch {
  // The server runs without instrumentation.
}
