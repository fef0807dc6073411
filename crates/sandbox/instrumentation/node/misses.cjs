// Notes what the server looks for in a stand-in's answer and does not find.
//
// Each part of the answer stays the plain object or array that it was. Only its prototype is a proxy, which is
// asked for whatever the part lacks.
"use strict";

const { isProxy } = require("node:util").types;
const notes = require("./notes.cjs");

const MOST_NOTES = 200;
// What the runtime and libraries ask of any object.
const ROUTINE = /^(then|catch|toJSON|nodeType|[$_@].*)$/;
/** @type {Map<string | symbol, string>} The members that stand for being looped over, and for being used as a value. */
const SYMBOLS = new Map([
  [Symbol.iterator, "forEach"],
  [Symbol.toPrimitive, "valueOf"],
]);

let notesLeft = 0;
/** @type {Map<string, string[]>} The places of the records and their lists in this call's answers, by their shapes. */
const records = new Map();
const tracked = new WeakSet();

/**
 * @param {object} part A client library may have copied it, with its names in another case.
 * @returns {string}
 */
function shapeOf(part) {
  if (!Array.isArray(part)) return `${Object.keys(part).join().replaceAll("_", "").toLowerCase()},`;
  return typeof part[0] === "object" && part[0] !== null && !Array.isArray(part[0]) ? `[${shapeOf(part[0])}` : "[]";
}

/** @param {object} copy The server may have added fields to it. */
function placesOf(copy) {
  const shape = shapeOf(copy);
  const [nearest] = [...records.keys()].filter((own) => shape.startsWith(own)).sort((a, b) => b.length - a.length);
  return records.get(nearest) ?? [];
}

/**
 * @param {string} place
 * @param {string} name
 */
function noteMiss(place, name) {
  if (!ROUTINE.test(name) && notesLeft-- > 0) notes.send("miss", `${place}\n${name}`, "");
}

/**
 * Follows a chain of fields for as long as they are there, and runs no getter.
 * @param {any} value
 * @param {string[]} names
 */
function lookInCopy(value, names) {
  for (const name of names) {
    if (records.size === 0 || typeof value !== "object" || value === null || isProxy(value) || tracked.has(value)) return;
    if (!(name in value)) return placesOf(value).forEach((place) => noteMiss(place, name));
    value = Object.getOwnPropertyDescriptor(value, name)?.value;
  }
}

function hasParts() {
  return records.size > 0;
}

/** @param {boolean} isWatched */
function startOver(isWatched) {
  notesLeft = isWatched ? MOST_NOTES : 0;
  records.clear();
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
  tracked.add(part);
  if (shapeOf(part).length > 2) {
    // The host gives a field to all equal records of an answer, so one place in each will do.
    const answer = place.slice(0, place.indexOf("\n") + 1);
    const others = (records.get(shapeOf(part)) ?? []).filter((other) => Array.isArray(part) || !other.startsWith(answer));
    records.set(shapeOf(part), [...others, place]);
  }
  const note = (/** @type {object} */ prototype, /** @type {string | symbol} */ key) => {
    const name = typeof key === "string" ? key : SYMBOLS.get(key);
    if (name && !(key in prototype)) noteMiss(place, name);
  };
  const prototype = new Proxy(Object.getPrototypeOf(part), {
    get: (target, key, self) => (note(target, key), Reflect.get(target, key, self)),
    has: (target, key) => (note(target, key), key in target),
  });
  Object.setPrototypeOf(part, prototype);
}

module.exports = { hasParts, lookInCopy, startOver, track };
