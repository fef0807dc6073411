// Tells the server's own scripts from its dependencies.
"use strict";

const { readFileSync } = require("node:fs");

const SCRIPT = /(\.[cm]?[jt]sx?|\/[^./]+)$/;
const roots = readFileSync(`${__dirname}/../own-code`, "utf8").split("\0").filter(Boolean);

/**
 * @param {string} file A real path, as Node's loaders use.
 * @returns {boolean}
 */
function isOwnScript(file) {
  const isBelow = (/** @type {string} */ root) =>
    file.startsWith(root) &&
    (file.length === root.length || file[root.length] === "/") &&
    !file.includes("/node_modules/", root.length);
  return roots.some(isBelow) && SCRIPT.test(file);
}

module.exports = { isOwnScript };
