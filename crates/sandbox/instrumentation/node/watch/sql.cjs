// Notes a statement that reaches a driver with a marker in its text.
"use strict";

const { isBuiltin } = require("node:module");
const notes = require("../notes.cjs");
const { whenLoaded } = require("../packages.cjs");
const stack = require("../stack.cjs");
const { after, before } = require("../wrapping.cjs");

const BUILTIN = "node:sqlite";
// A file, and the methods of the class that it exports which take a statement first.
const DRIVERS = {
  "better-sqlite3/lib/database.js": "exec pragma prepare",
  "mysql/lib/Connection.js": "query",
  "mysql/lib/Pool.js": "query",
  "mysql2/lib/connection.js": "execute prepare query",
  "mysql2/lib/pool.js": "execute query",
  "pg-pool/index.js": "query",
  "pg/lib/client.js": "query",
};
// Files whose exports, or whose class, escape values on request.
const ESCAPERS = `mysql/index.js mysql2/index.js mysql2/promise.js pg/lib/utils.js
  mysql2/lib/promise/connection.js mysql2/lib/promise/pool.js`;
const ESCAPING = ["escape", "escapeId", "escapeIdentifier", "escapeLiteral", "format"];
// A pool passes on a statement that we have seen, from a stack that has lost its origin.
const POOL = /\/node_modules\/(pg-pool\/index|mysql\/lib\/Pool|mysql2\/lib\/(base\/)?pool)\.js$/;
const MOST_ESCAPED = 64;

/** @type {string[]} What the driver lately escaped at the request of own code. */
let escaped = [];

/**
 * @param {string} api
 * @param {any} statement Text, or options that hold it.
 */
function onStatement(api, statement) {
  const places = [statement, statement?.text, statement?.sql];
  const text = places.find((text) => typeof text === "string") ?? "";
  if (!(notes.IS_LOCATING || text.includes(notes.MARK)) || POOL.test(stack.callerFile())) return;
  stack.noteSite(api);
  const unescaped = escaped.reduce((rest, part) => rest.replaceAll(part, ""), text);
  if (unescaped.includes(notes.MARK)) notes.send("sql", text, stack.source());
}

/** @param {object | undefined} owner */
function watchEscaping(owner) {
  for (const name of ESCAPING) {
    after(owner, name, (result) => {
      const text = notes.markedText(result);
      if (text && stack.directSource() !== undefined) escaped = [text, ...escaped.slice(0, MOST_ESCAPED)];
    });
  }
}

/**
 * @param {string} driver
 * @param {any} owner
 * @param {string} key Where `owner` has the class.
 * @param {string} methods
 */
function watchClass(driver, owner, key, methods) {
  const { prototype } = owner[key];
  for (const name of methods.split(" ")) {
    before(prototype, name, ([statement]) => onStatement(`${driver}.${name}`, statement));
  }
  watchEscaping(prototype);
  // SQLite opens its file without `fs`.
  if (notes.IS_LOCATING && driver.includes("sqlite")) before(owner, key, () => stack.noteSite(driver));
}

/** The import of a builtin cannot be awaited, so it is loaded now, without its warning. */
function watchBuiltin() {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    watchClass(BUILTIN, require(BUILTIN), "DatabaseSync", "exec prepare");
  } finally {
    process.emitWarning = emitWarning;
  }
}

function install() {
  for (const [file, methods] of Object.entries(DRIVERS)) {
    whenLoaded(file, (module) => watchClass(file.split("/")[0], module, "exports", methods));
  }
  whenLoaded("sqlite3/lib/sqlite3.js", ({ exports }) => {
    watchClass("sqlite3", exports, "Database", "all each exec get map prepare run");
  });
  for (const file of ESCAPERS.split(/\s+/)) {
    whenLoaded(file, ({ exports }) => watchEscaping(exports.prototype ?? exports));
  }
  if (isBuiltin(BUILTIN)) watchBuiltin();
}

module.exports = { install };
