// Tells the tracer what shows only inside the server, by asking for a path that does not exist.
"use strict";

// Taken now, since the server may replace them.
const { existsSync } = require("node:fs");
const { stringify } = JSON;

const MARK = "cnry";
const IS_LOCATING = process.env.TOOLCANARY_LOCATE === "1";
const MOST_BYTES = 4000;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** @param {string} text */
function quote(text) {
  const escape = (/** @type {string} */ unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  // A JSON parser may refuse a lone surrogate.
  return stringify(text.replace(LONE_SURROGATE, "?")).replace(/[^ -~]/g, escape);
}

/**
 * Sends a note, with as much of the text around its first marker as fits.
 * @param {string} kind
 * @param {string} text
 * @param {string} source
 */
function send(kind, text, source) {
  for (let length = MOST_BYTES; length > 0; ) {
    const start = Math.max(0, Math.min(text.indexOf(MARK) - (length >> 1), text.length - length));
    const part = text.slice(start, start + length);
    const path = `/.toolcanary/note/{"kind":"${kind}","text":${quote(part)},"source":${quote(source)}}`;
    if (path.length <= MOST_BYTES) return void existsSync(path);
    length = (part.length * 3) >> 2;
  }
}

/**
 * @param {unknown} data
 * @returns {string | undefined} The text of a string or of bytes, if there is a marker in it.
 */
function markedText(data) {
  if (typeof data === "string") return data.includes(MARK) ? data : undefined;
  if (!ArrayBuffer.isView(data)) return undefined;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return bytes.includes(MARK) ? bytes.toString() : undefined;
}

module.exports = { IS_LOCATING, MARK, markedText, send };
