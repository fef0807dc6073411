// Hands module loaders the rewritten copy of each of the server's own scripts.
//
// Node's own loaders get it from a load hook where that is safe. Elsewhere they read source through
// the public `fs`, as tsx always does, and those reads are redirected.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { extname, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const { isOwnScript } = require("./own-code.cjs");
const { callingLoader, usesTsNode } = require("./stack.cjs");

const COPIES = resolve(__dirname, "../../rewritten");
// Taken now, since the server may replace them.
const { existsSync, readFileSync } = fs;

const [MAJOR, MINOR] = process.versions.node.split(".").map(Number);
// Some earlier releases have `registerHooks` too, but there any hook breaks a server that calls `register`.
const USES_HOOK = MAJOR >= 26 || (MAJOR === 24 && MINOR >= 19);

let isBusy = false;

/**
 * @param {unknown} requested A path or a URL.
 * @param {(file: string) => string | NodeJS.ArrayBufferView | undefined} sourceOf Nothing, if it is to be left alone.
 * @returns {string | undefined} The file to read in its place.
 */
function findCopy(requested, sourceOf) {
  // ts-node checks types, and would reject the inserted hits.
  if (isBusy || usesTsNode()) return undefined;
  isBusy = true;
  try {
    const file = requested instanceof URL ? fileURLToPath(requested) : requested;
    const source = typeof file === "string" && isOwnScript(file) && sourceOf(file);
    if (!source) return undefined;
    const digest = require("node:crypto").createHash("sha256").update(source);
    const copy = `${COPIES}/${digest.digest("hex")}${extname(String(file))}`;
    return existsSync(copy) ? copy : undefined;
  } catch {
    return undefined;
  } finally {
    isBusy = false;
  }
}

/** @returns {boolean} Whether `fs` is being used by a loader that the hook does not serve. */
function needsRedirect() {
  const loader = callingLoader();
  // The hooks of `register` read on a thread of their own, and may transform the source before ours sees it.
  return loader === "tsx" || (loader === "node" && !(USES_HOOK && isMainThread));
}

/**
 * @param {object} owner
 * @param {string} name A method of `owner` whose first argument is a path.
 */
function redirect(owner, name) {
  const method = new Proxy(Reflect.get(owner, name), {
    apply(target, self, args) {
      const copy = findCopy(args[0], (file) => (needsRedirect() ? readFileSync(file) : undefined));
      return Reflect.apply(target, self, copy ? [copy, ...args.slice(1)] : args);
    },
  });
  Reflect.set(owner, name, method);
}

/**
 * @template {{ source?: string | Buffer }} Loaded
 * @param {string} url
 * @param {object} context
 * @param {(url: string, context: object) => Loaded} nextLoad
 * @returns {Loaded}
 */
function load(url, context, nextLoad) {
  const loaded = nextLoad(url, context);
  const copy = url.startsWith("file:") && findCopy(new URL(url), () => loaded.source);
  return copy ? { ...loaded, source: readFileSync(copy, typeof loaded.source === "string" ? "utf8" : null) } : loaded;
}

function install() {
  if (USES_HOOK) Reflect.get(Module, "registerHooks")({ load });
  redirect(fs, "readFileSync");
  redirect(fs.promises, "readFile");
  // A loader that took `readFileSync` before we came still opens files through this.
  redirect(fs, "openSync");
}

module.exports = { install };
