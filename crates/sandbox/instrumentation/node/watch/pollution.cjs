// Notes a marker that a call left as a key of a prototype or of the environment, and removes it.
"use strict";

const notes = require("../notes.cjs");
const { beforeReply } = require("../replies.cjs");

const MARK_IN_ANY_CASE = new RegExp(notes.MARK, "i");
// Taken now, since the server may replace them.
const { deleteProperty } = Reflect;
const { getOwnPropertyNames } = Object;

/**
 * @param {string} kind
 * @param {string} prefix
 * @param {object} holder
 */
function sweep(kind, prefix, holder) {
  // What was inherited from a parent process, and what cannot be removed.
  const known = new Set(getOwnPropertyNames(holder));
  beforeReply(() => {
    for (const key of getOwnPropertyNames(holder)) {
      if (known.has(key) || !MARK_IN_ANY_CASE.test(key)) continue;
      // The line that wrote the key is no longer on the stack.
      notes.send(kind, prefix + key, "");
      if (!deleteProperty(holder, key)) known.add(key);
    }
  });
}

function install() {
  for (const { name, prototype } of [Object, Array, Function, String]) {
    sweep("prototype", `${name}.prototype.`, prototype);
  }
  sweep("environment", "", process.env);
}

module.exports = { install };
