// Loaded by `--require` into every Node process and worker thread of the sandbox.
"use strict";

try {
  if (parseInt(process.versions.node, 10) >= 20) {
    require("./hits.cjs").install();
    require("./loading.cjs").install();
  }
} catch {
  // The server runs without coverage.
}
