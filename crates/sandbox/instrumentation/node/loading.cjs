// Hands module loaders the rewritten copy of each of the server's own scripts.
//
// Node's loaders and tsx all read source through the public `fs`. Redirecting those reads leaves
// resolution and the choice of format alone. Loader hooks do not, and on Node 20 need a thread.
"use strict";

const fs = require("node:fs");
const { extname, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { isOwnScript } = require("./own-code.cjs");
const { isCalledByLoader, usesTsNode } = require("./stack.cjs");

const COPIES = resolve(__dirname, "../../rewritten");
// Taken now, since the server may replace them.
const { existsSync, readFileSync } = fs;

let isBusy = false;

/**
 * @param {unknown} requested
 * @returns {string | undefined} The file to read in its place.
 */
function findCopy(requested) {
  // ts-node checks types, and would reject the inserted hits.
  if (isBusy || usesTsNode()) return undefined;
  isBusy = true;
  try {
    const file = requested instanceof URL ? fileURLToPath(requested) : requested;
    if (typeof file !== "string" || !isOwnScript(file) || !isCalledByLoader()) return undefined;
    const digest = require("node:crypto").createHash("sha256").update(readFileSync(file));
    const copy = `${COPIES}/${digest.digest("hex")}${extname(file)}`;
    return existsSync(copy) ? copy : undefined;
  } catch {
    return undefined;
  } finally {
    isBusy = false;
  }
}

/**
 * @param {object} owner
 * @param {string} name A method of `owner` whose first argument is a path.
 */
function redirect(owner, name) {
  const method = new Proxy(Reflect.get(owner, name), {
    apply(target, self, args) {
      const copy = findCopy(args[0]);
      return Reflect.apply(target, self, copy ? [copy, ...args.slice(1)] : args);
    },
  });
  Reflect.set(owner, name, method);
}

function install() {
  redirect(fs, "readFileSync");
  redirect(fs.promises, "readFile");
  // A loader that took `readFileSync` before we came still opens files through this.
  redirect(fs, "openSync");
}

module.exports = { install };
