// Notes own code's use of MD4, MD5 and SHA-1.
"use strict";

const crypto = require("node:crypto");
const notes = require("../notes.cjs");
const { ownUseNoter } = require("../own-use.cjs");
const { directSource } = require("../stack.cjs");
const { after } = require("../wrapping.cjs");

const WEAK = /^(?:rsa-|ssl3-)?(md4|md5|sha-?1)$/i;
/** @type {WeakMap<object, string>} */
const weakHashers = new WeakMap();

/** @param {string} name */
function weakAlgorithm(name) {
  return WEAK.exec(name)?.[1].toLowerCase().replace("-", "");
}

/**
 * @param {string} algorithm
 * @param {unknown} data
 * @returns {boolean} Whether there is a marker in the data.
 */
function noteData(algorithm, data) {
  const text = notes.markedText(data);
  if (text === undefined) return false;
  const source = directSource();
  if (source !== undefined) notes.send("hash", `${algorithm} ${text.slice(0, 200)}`, source);
  return true;
}

function install() {
  const noteUse = ownUseNoter("hash");
  after(crypto, "createHash", (hasher, [name]) => {
    const algorithm = weakAlgorithm(name);
    if (!algorithm) return;
    weakHashers.set(hasher, algorithm);
    noteUse(algorithm);
  });
  after(crypto.Hash.prototype, "update", (_, [data], hasher) => {
    const algorithm = weakHashers.get(hasher);
    if (algorithm) noteData(algorithm, data);
  });
  after(crypto, "hash", (_, [name, data]) => {
    const algorithm = weakAlgorithm(name);
    if (algorithm && !noteData(algorithm, data)) noteUse(algorithm);
  });
}

module.exports = { install };
