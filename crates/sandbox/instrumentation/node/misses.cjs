// Notes what the server looks for in a stand-in's answer and does not find.
//
// Each part of the answer stays the plain object or array that it was. Only its prototype is a proxy, which is
// asked for whatever the part lacks.
"use strict";

const notes = require("./notes.cjs");

const MOST_NOTES = 200;
// What the runtime and libraries ask of any object.
const ROUTINE = /^(then|toJSON|nodeType|[$_@].*)$/;
/** @type {Map<string | symbol, string>} The members that stand for being looped over, and for being used as a value. */
const SYMBOLS = new Map([
  [Symbol.iterator, "forEach"],
  [Symbol.toPrimitive, "valueOf"],
]);

let notesLeft = 0;

/** @param {boolean} isWatched */
function startOver(isWatched) {
  notesLeft = isWatched ? MOST_NOTES : 0;
}

/**
 * @param {any} part
 * @param {string} place The answer's length, and on the next line the pointer to the part.
 */
function track(part, place) {
  if (typeof part !== "object" || part === null) return;
  for (const [key, inner] of Object.entries(part)) {
    track(inner, `${place}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`);
  }
  const note = (/** @type {object} */ prototype, /** @type {string | symbol} */ key) => {
    const name = typeof key === "string" ? key : SYMBOLS.get(key);
    if (name && !(key in prototype) && !ROUTINE.test(name) && notesLeft-- > 0) {
      notes.send("miss", `${place}\n${name}`, "");
    }
  };
  const prototype = new Proxy(Object.getPrototypeOf(part), {
    get: (target, key, self) => (note(target, key), Reflect.get(target, key, self)),
    has: (target, key) => (note(target, key), key in target),
  });
  Object.setPrototypeOf(part, prototype);
}

module.exports = { startOver, track };
