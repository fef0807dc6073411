// Notes an encryption with a key and IV that were used together before.
"use strict";

const crypto = require("node:crypto");
const notes = require("../notes.cjs");
const { source } = require("../stack.cjs");
const { after } = require("../wrapping.cjs");

const MOST_PAIRS = 1 << 14;
// Key wrapping has a fixed IV by design, XTS a sector's number, and SIV withstands reuse.
const MAY_REPEAT = /wrap|xts|siv/i;
// Taken now, since the server may replace it.
const { createHmac } = crypto;
/** @type {Set<string>} Digests of pairs, oldest first. No key is kept. */
const used = new Set();

function install() {
  after(crypto, "createCipheriv", (_, [algorithm, key, iv]) => {
    if (!(iv?.byteLength ?? iv?.length) || MAY_REPEAT.test(algorithm)) return;
    const pair = createHmac("sha256", key).update(iv).digest("base64");
    if (used.has(pair)) notes.send("nonce-reuse", algorithm, source());
    used.add(pair);
    if (used.size > MOST_PAIRS) used.delete(used.values().next().value ?? "");
  });
}

module.exports = { install };
