// Notes that own code called a function directly, but not at every turn of a loop.
"use strict";

const notes = require("./notes.cjs");
const { beforeReply } = require("./replies.cjs");
const { directSource } = require("./stack.cjs");

const PERIOD_MS = 20;
// Finding the line is the costly part. After so many looks in a period, calls are only sampled.
const FULL_LOOKS = 64;
const SAMPLE = 4099;
// Taken now, since the server may replace it.
const { now } = Date;

/**
 * @param {string} kind
 * @returns {(text: string) => void} Notes each line once a period. A reply starts a new period.
 */
function ownUseNoter(kind) {
  const sent = new Set();
  let calls = 0;
  let periodEnd = 0;
  beforeReply(() => (periodEnd = 0));
  return (text) => {
    if (now() >= periodEnd) {
      periodEnd = now() + PERIOD_MS;
      calls = 0;
      sent.clear();
    }
    if (++calls > FULL_LOOKS && calls % SAMPLE !== 0) return;
    const source = directSource();
    if (source === undefined || sent.has(text + source)) return;
    sent.add(text + source);
    notes.send(kind, text, source);
  };
}

module.exports = { ownUseNoter };
