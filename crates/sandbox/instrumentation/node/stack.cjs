// Finds who is behind an action, and the line of the server's own code in particular.
"use strict";

const { findSourceMap } = require("node:module");
const { fileURLToPath } = require("node:url");
const notes = require("./notes.cjs");
const { isOwnScript } = require("./own-code.cjs");

const TS_NODE = Symbol.for("ts-node.register.instance");
// Enough to get past our own frames.
const NEAR = 12;
const FAR = 200;
const MINIFIED_COLUMN = 300;
// Taken now, since the server may replace it.
const { Error } = globalThis;

/**
 * @param {number} limit
 * @returns {NodeJS.CallSite[]} Innermost first, without ours and those that have no file.
 */
function frames(limit = FAR) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = limit;
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
    return sites.filter((site) => site.getFileName()?.startsWith(`${__dirname}/`) === false);
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** @param {string} name A path or a URL. */
function toPath(name) {
  return name.startsWith("file:") ? fileURLToPath(name) : name;
}

/** @param {NodeJS.CallSite | undefined} frame */
function fileOf(frame) {
  return toPath(frame?.getFileName() ?? "");
}

/** @returns {string} The file of the code that called the watched function. */
function callerFile() {
  return fileOf(frames(NEAR)[0]);
}

/** @returns {"node" | "tsx" | undefined} The module loader that is using `fs`, unless the server itself is. */
function callingLoader() {
  const files = frames(NEAR * 2).map((frame) => frame.getFileName());
  const reader = files.find((file) => file !== "node:fs") ?? "";
  if (reader.startsWith("node:internal/modules/")) return "node";
  return reader.includes("/node_modules/tsx/dist/") ? "tsx" : undefined;
}

/** @returns {boolean} Whether ts-node compiles the server. */
function usesTsNode() {
  return TS_NODE in process;
}

/**
 * @param {NodeJS.CallSite} frame Of own code.
 * @returns {string} `FILE:LINE` as it was written, which tsx keeps only in a source map.
 */
function lineOf(frame) {
  const [file, line] = [fileOf(frame), frame.getLineNumber() ?? 0];
  const map = findSourceMap(frame.getFileName() ?? "");
  // ts-node moves lines, and keeps its maps to itself.
  if (!map) return usesTsNode() ? "" : `${file}:${line}`;
  const column = frame.getColumnNumber() ?? 1;
  const entry = map.findEntry(line - 1, column - 1);
  if (!("originalSource" in entry) || !entry.originalSource) return "";
  const original = toPath(entry.originalSource);
  // Our rewriting moves columns, which in a minified file stand for other lines.
  if (original !== file && column > MINIFIED_COLUMN) return "";
  return isOwnScript(original) ? `${original}:${entry.originalLine + 1}` : "";
}

/** @returns {string} The line of the innermost own frame, or nothing. */
function source(stack = frames()) {
  const frame = stack.find((frame) => isOwnScript(fileOf(frame)));
  return frame ? lineOf(frame) : "";
}

/** @returns {string | undefined} The caller's line, if own code called the watched function itself. */
function directSource() {
  const [caller] = frames(NEAR);
  return isOwnScript(fileOf(caller)) ? lineOf(caller) : undefined;
}

/**
 * Says where the effects that follow come from, if the host has asked for that.
 * @param {string} api
 */
function noteSite(api) {
  if (notes.IS_LOCATING) notes.send("site", api, source());
}

module.exports = { callerFile, callingLoader, directSource, frames, noteSite, source, usesTsNode };
