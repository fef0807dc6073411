// Notes each variable that is read, once in each call. A star stands for all of them at once.
"use strict";

const notes = require("../notes.cjs");
const { beforeReply } = require("../replies.cjs");
const { callerFile, directSource } = require("../stack.cjs");
const { quietly } = require("../wrapping.cjs");

// Taken now, since the server may replace them.
const { get, has, ownKeys, set } = Reflect;

function install() {
  const noted = new Set();
  /** @type {(string | symbol)[]} The names that a copy of the whole environment has yet to read. */
  let uncopied = [];
  let isNoting = false;
  beforeReply(() => noted.clear());

  /** @param {string | symbol} name */
  function note(name) {
    if (typeof name !== "string" || name in Object.prototype || noted.has(name) || isNoting) return;
    isNoting = true;
    quietly(() => {
      const source = directSource();
      if (source === undefined && (name === "*" || callerFile().startsWith("node:"))) return;
      // A library's read may be followed by one of the server's own.
      if (source !== undefined) noted.add(name);
      else if (noted.has(`library ${name}`)) return;
      else noted.add(`library ${name}`);
      notes.send("variable", name, source === "" ? "?" : (source ?? ""));
    });
    isNoting = false;
  }

  process.env = new Proxy(process.env, {
    get(target, name) {
      if (uncopied[0] === name) uncopied.shift();
      else note(name);
      return get(target, name);
    },
    has(target, name) {
      note(name);
      return has(target, name);
    },
    // Node's own object takes no write that comes by way of another.
    set: (target, name, value) => set(target, name, value),
    ownKeys(target) {
      note("*");
      uncopied = ownKeys(target);
      return [...uncopied];
    },
  });
}

module.exports = { install };
