// Notes what a call's arguments are compared with, while the host asks for that.
//
// Rewritten code calls `__tcCompare` if it is a function, which it is only during such a call.
"use strict";

const { readSync } = require("node:fs");
const { SLOTS, map } = require("./hits.cjs");
const misses = require("./misses.cjs");
const notes = require("./notes.cjs");
const { after, before, quietly } = require("./wrapping.cjs");

const WATCH_BYTES = 4096;
// Bounds on what one call costs.
const MOST_LOOKS = 20000;
const MOST_NOTES = 64;
const MOST_VALUES = 256;
const LONGEST_VALUE = 200;
const NOTE_LENGTH = 1000;
// A shorter text is part of another by chance.
const SHORTEST_PART = 3;

const watch = Buffer.alloc(WATCH_BYTES);
let serial = 0;
let looks = 0;
/** @type {string[]} */
let watched = [];
const sent = new Set();

/** @param {unknown} value */
function isScalar(value) {
  return Number.isInteger(value) || (typeof value === "string" && value.length <= LONGEST_VALUE);
}

/** @param {unknown} value Whether it is an argument, a part of one, or has one in it. */
function isWatched(value) {
  if (!isScalar(value)) return false;
  const seen = String(value).toLowerCase();
  const holds = (/** @type {string} */ whole, /** @type {string} */ part) =>
    part.length >= SHORTEST_PART && whole.includes(part);
  return watched.some((text) => text === seen || holds(text, seen) || holds(seen, text));
}

/**
 * @param {string} kind
 * @param {unknown} seen
 * @param {() => Iterable<unknown>} others
 */
function note(kind, seen, others) {
  if (!isWatched(seen) || String(seen).includes("\n")) return;
  const head = `${kind}\n${seen}`;
  const texts = [head];
  let count = 0;
  for (const other of others()) {
    if (++count > MOST_VALUES) break;
    if (!isScalar(other) || String(other).includes("\n")) continue;
    if (texts[texts.length - 1].length > NOTE_LENGTH) texts.push(head);
    texts[texts.length - 1] += `\n${other}`;
  }
  for (const text of texts) if (text !== head) noteOnce("comparison", text);
}

/**
 * @param {string} kind
 * @param {string} text
 */
function noteOnce(kind, text) {
  if (sent.has(text) || sent.size >= MOST_NOTES) return;
  sent.add(text);
  notes.send(kind, text, "");
}

/** @param {any} collection */
function membersOf(collection) {
  if (Array.isArray(collection)) return collection;
  return collection instanceof Map || collection instanceof Set ? collection.keys() : Object.keys(collection);
}

/**
 * @param {string} kind
 * @param {any} first
 * @param {any} second
 */
function compare(kind, first, second) {
  if (kind === "caught") {
    noteOnce(kind, String(first?.message ?? first));
  } else if (kind === "fields") {
    misses.lookInCopy(first, second.split("."));
    // What zod's `safeParse` has found is seldom passed on.
    const hasFailed = second === "success" && Object.getOwnPropertyDescriptor(first, second)?.value === false;
    if (hasFailed && first.error?.issues) noteOnce("caught", JSON.stringify(first.error.issues));
  } else if (kind === "member" && typeof first === "string") {
    note("part", first, () => [second]);
  } else if (kind === "member") {
    if (typeof second === "string") misses.lookInCopy(first, [second]);
    if (first !== process.env) note("equal", second, () => membersOf(first));
  } else if (kind === "pattern") {
    if (second instanceof RegExp) note(kind, first, () => [second.source]);
  } else {
    note(kind, first, () => [second]);
    if (kind === "equal") note(kind, second, () => [first]);
  }
}

/** @type {typeof compare} */
function report(kind, first, second) {
  if (kind === "fields" && !misses.hasParts()) return;
  if (++looks > MOST_LOOKS) Reflect.set(globalThis, "__tcCompare", undefined);
  quietly(() => compare(kind, first, second));
}

/** Node cannot map the watch, so it is read whenever a request is parsed. */
function readWatch() {
  readSync(map, watch, 0, 1, SLOTS);
  if (watch[0] === serial) return;
  serial = watch[0];
  readSync(map, watch, 0, WATCH_BYTES, SLOTS);
  watched = watch.toString("utf8", 1).split("\0").filter(Boolean);
  looks = 0;
  sent.clear();
  misses.startOver(serial !== 0);
  Reflect.set(globalThis, "__tcCompare", serial === 0 ? undefined : report);
}

function install() {
  Object.defineProperty(globalThis, "__tcCompare", { value: undefined, writable: true });
  const mayBeRequest = (/** @type {unknown} */ text) => typeof text !== "string" || text.includes('"method"');
  before(JSON, "parse", ([text]) => mayBeRequest(text) && readWatch());
  after(JSON, "parse", (value, [text]) => {
    if (serial !== 0 && watched.includes(`json:${text.length}`)) misses.track(value, `${text.length}\n`);
  });
  // The host may be watching the start.
  readWatch();
}

module.exports = { install };
