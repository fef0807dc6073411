// Notes source with a marker in it that is compiled in order to be run.
//
// `eval` is left alone: once replaced, a direct call of it no longer sees local variables.
"use strict";

const Module = require("node:module");
const vm = require("node:vm");
const notes = require("../notes.cjs");
const stack = require("../stack.cjs");
const { around, before, quietly } = require("../wrapping.cjs");

const VM_COMPILERS = `Script SourceTextModule compileFunction createScript
  runInContext runInNewContext runInThisContext`;
// These build parsers and validators, and quote the names that they put in. mysql2 uses the second.
const GENERATOR = /\/node_modules\/(ajv|generate-function|zod)\//;

/**
 * @param {string} api
 * @param {unknown} code
 */
function note(api, code) {
  stack.noteSite(api);
  const text = notes.markedText(code);
  if (text && !GENERATOR.test(stack.callerFile())) notes.send("eval", text, stack.source());
}

/**
 * An `import()` in a new function is resolved from the file that made it, which must not be ours.
 * @returns {((proceed: () => unknown) => unknown) | undefined} Calls as if from the caller's file.
 */
function relayInCallersFile() {
  const file = stack.callerFile();
  if (!file.startsWith("/")) return undefined;
  const relay = new Module(file);
  Reflect.get(relay, "_compile").call(relay, "module.exports = (f) => f()", file, "commonjs");
  return relay.exports;
}

/**
 * @param {object} owner
 * @param {string} name Where `owner` has a constructor of functions.
 */
function watchConstructor(owner, name) {
  const api = Reflect.get(owner, name).name;
  around(owner, name, (proceed, args) => {
    const relay = quietly(() => {
      // Turning anything else into text could run the server's code a second time.
      const parts = args.filter((part) => typeof part === "string");
      note(api, parts.findLast(notes.markedText));
      return parts.some((part) => /\b(import|eval)\b/.test(part)) ? relayInCallersFile() : undefined;
    });
    return relay ? relay(proceed) : proceed();
  });
}

function install() {
  watchConstructor(globalThis, "Function");
  for (const sample of [async function () {}, function* () {}, async function* () {}]) {
    Object.setPrototypeOf(sample.constructor, Function);
    watchConstructor(Object.getPrototypeOf(sample), "constructor");
  }
  for (const name of VM_COMPILERS.split(/\s+/)) before(vm, name, ([code]) => note(`vm.${name}`, code));
}

module.exports = { install };
