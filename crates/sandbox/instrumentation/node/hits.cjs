// Records the slots that rewritten code hits, and writes them to the coverage map.
//
// Node cannot map a file, and a write for each hit is slow. So the main thread gathers its hits
// and writes them just before a reply goes out.
"use strict";

const fs = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { beforeReply } = require("./replies.cjs");

const SLOTS = 65536;
const ONE = Uint8Array.of(1);
// Taken now, since the server may replace them.
const { readSync, writeSync } = fs;
const { queueMicrotask } = globalThis;

const map = fs.openSync(`${__dirname}/../../coverage`, "r+");
const isPending = new Uint8Array(SLOTS);
const pending = new Uint16Array(SLOTS);
const image = new Uint8Array(SLOTS);
let pendingCount = 0;

/** @param {number} slot */
function gather(slot) {
  if (isPending[slot] === 0) {
    isPending[slot] = 1;
    pending[pendingCount++] = slot;
  }
}

function forget() {
  isPending.fill(0);
  pendingCount = 0;
}

function flush() {
  if (pendingCount === 0) return;
  const slots = pending.subarray(0, pendingCount);
  let first = SLOTS;
  let last = 0;
  for (const slot of slots) {
    if (slot < first) first = slot;
    if (slot > last) last = slot;
  }
  try {
    // Reading first keeps the hits of other threads and processes.
    readSync(map, image, first, last - first + 1, first);
    for (const slot of slots) image[slot] = 1;
    writeSync(map, image, first, last - first + 1, first);
  } catch {
    // The server closed the map.
  }
  forget();
}

/**
 * A worker has many ways to pass on a result, so it writes each slot at once.
 * @param {number} slot
 */
function writeThrough(slot) {
  if (isPending[slot] !== 0) return;
  if (pendingCount === 0) queueMicrotask(forget);
  gather(slot);
  try {
    writeSync(map, ONE, 0, 1, slot);
  } catch {
    // The server closed the map.
  }
}

function install() {
  Object.defineProperty(globalThis, "__tcHit", { value: isMainThread ? gather : writeThrough });
  if (isMainThread) beforeReply(flush);
}

module.exports = { SLOTS, install, map };
