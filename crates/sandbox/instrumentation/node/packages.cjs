// Runs a patch on a file of a CommonJS package once the server has loaded it, by `import` too.
"use strict";

const Module = require("node:module");
const { after } = require("./wrapping.cjs");

const FOLDER = "/node_modules/";
/** @type {Map<string, (module: { exports: any }) => void>} */
const patches = new Map();

/**
 * @param {string} file Its path below `node_modules`.
 * @param {(module: { exports: any }) => void} patch
 */
function whenLoaded(file, patch) {
  patches.set(file, patch);
}

function install() {
  after(Module.prototype, "load", (_, [file], module) => {
    patches.get(file.slice(file.lastIndexOf(FOLDER) + FOLDER.length))?.(module);
  });
}

module.exports = { install, whenLoaded };
