// Runs listeners just before anything that may be a reply leaves the main thread.
"use strict";

const fs = require("node:fs");
const { Socket } = require("node:net");
const { before, quietly } = require("./wrapping.cjs");

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
function beforeReply(listener) {
  listeners.push(listener);
}

function announce() {
  for (const listener of listeners) quietly(listener);
}

function watchStandardOutput() {
  for (const name of ["write", "writeSync", "writev", "writevSync", "writeFileSync"]) {
    before(fs, name, ([descriptor]) => descriptor === 1 && announce());
  }
  // Creating the stream makes the descriptor non-blocking, so that is left to the server.
  const createStream = Object.getOwnPropertyDescriptor(process, "stdout")?.get;
  if (!createStream) return;
  let isWatched = false;
  Object.defineProperty(process, "stdout", {
    get() {
      const stream = createStream.call(process);
      if (!isWatched) {
        isWatched = true;
        before(stream, "_write", announce);
        before(stream, "_writev", announce);
      }
      return stream;
    },
  });
}

function install() {
  watchStandardOutput();
  // Only accepted sockets: a write to a database or to standard error comes in the midst of a call.
  for (const name of ["_write", "_writev"]) {
    before(Socket.prototype, name, (_, socket) => socket.server && announce());
  }
  before(process, "send", announce);
  process.on("exit", announce);
}

module.exports = { beforeReply, install };
