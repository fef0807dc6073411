// Notes the use of a loader that lets its data run code.
"use strict";

const notes = require("../notes.cjs");
const { whenLoaded } = require("../packages.cjs");
const stack = require("../stack.cjs");
const { before } = require("../wrapping.cjs");

const LOADER = "node-serialize.unserialize";

/** @param {unknown[]} args A second argument shows that the loader is calling itself. */
function onUnserialize([data, outermost]) {
  if (outermost !== undefined) return;
  stack.noteSite(LOADER);
  const isVisible = typeof data === "string";
  if (isVisible && !notes.markedText(data)) return;
  const source = isVisible ? stack.source() : stack.directSource();
  if (source !== undefined) notes.send("deserialize", LOADER, source);
}

function install() {
  whenLoaded("node-serialize/lib/serialize.js", ({ exports }) => {
    before(exports, "unserialize", onUnserialize);
  });
}

module.exports = { install };
