// Records the slots that rewritten code hits, and writes them to the coverage map.
//
// Node cannot map a file, and a write for each hit is slow. So the main thread gathers its hits
// and writes them just before anything goes to standard output.
"use strict";

const fs = require("node:fs");
const { isMainThread } = require("node:worker_threads");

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

/**
 * @param {object} owner
 * @param {string} name A method of `owner`, if it has one.
 * @param {(firstArgument: unknown) => boolean} applies
 */
function flushBefore(owner, name, applies = () => true) {
  const method = Reflect.get(owner, name);
  if (typeof method !== "function") return;
  const value = new Proxy(method, {
    apply(target, self, args) {
      if (applies(args[0])) flush();
      return Reflect.apply(target, self, args);
    },
  });
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

function flushBeforeOutput() {
  for (const name of ["write", "writeSync", "writev", "writevSync", "writeFileSync"]) {
    flushBefore(fs, name, (descriptor) => descriptor === 1);
  }
  flushBefore(process, "send");
  process.on("exit", flush);

  // Creating the stream makes the descriptor non-blocking, so that is left to the server.
  const createStream = Object.getOwnPropertyDescriptor(process, "stdout")?.get;
  if (!createStream) return;
  let isWatched = false;
  Object.defineProperty(process, "stdout", {
    get() {
      const stream = createStream.call(process);
      if (!isWatched) {
        isWatched = true;
        flushBefore(stream, "_write");
        flushBefore(stream, "_writev");
      }
      return stream;
    },
  });
}

function install() {
  Object.defineProperty(globalThis, "__tcHit", { value: isMainThread ? gather : writeThrough });
  if (isMainThread) flushBeforeOutput();
}

module.exports = { install };
