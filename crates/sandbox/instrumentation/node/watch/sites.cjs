// Notes which line is about to touch a file, a program or the network.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const childProcess = require("node:child_process");
const dgram = require("node:dgram");
const dns = require("node:dns");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const notes = require("../notes.cjs");
const stack = require("../stack.cjs");
const { around, before, quietly } = require("../wrapping.cjs");

const FILE_ACTIONS = `appendFile chmod chown copyFile cp glob lchown link mkdir mkdtemp open opendir
  readFile readdir rename rm rmdir symlink truncate unlink writeFile`.split(/\s+/);
const STREAMS = ["createReadStream", "createWriteStream", "openAsBlob"];
const LOOKUPS = Object.keys(dns.promises).filter((name) => /^(lookup|resolve|reverse)/.test(name));

/** @type {AsyncLocalStorage<string>} The line whose call Node is still working on. */
const origin = new AsyncLocalStorage();

/** A stream opens its file, and `fetch` connects, on a later stack that is Node's alone. */
function findSource() {
  const frames = stack.frames();
  const isNodeAlone = frames.every((frame) => frame.isAsync() || frame.getFileName()?.startsWith("node:"));
  return (isNodeAlone && origin.getStore()) || stack.source(frames);
}

/**
 * @param {string} prefix
 * @param {object} owner
 * @param {string[]} names
 * @param {(first: unknown) => boolean} applies
 */
function watch(prefix, owner, names, applies = () => true) {
  for (const name of names) {
    around(owner, name, (proceed, [first]) => {
      const source = quietly(() => {
        if (!applies(first)) return undefined;
        const source = findSource();
        notes.send("site", prefix + name, source);
        return source;
      });
      return source === undefined ? proceed() : origin.run(source, proceed);
    });
  }
}

/** @param {unknown} file */
function isServersOwnUse(file) {
  return typeof file !== "number" && !stack.callingLoader();
}

function install() {
  const synchronous = FILE_ACTIONS.map((name) => `${name}Sync`);
  watch("fs.", fs, [...FILE_ACTIONS, ...synchronous, ...STREAMS], isServersOwnUse);
  watch("fs.promises.", fs.promises, FILE_ACTIONS, isServersOwnUse);
  watch("child_process.", childProcess, ["execFileSync", "execSync", "spawnSync"]);
  // Every other way to start a program ends here, the promisified ones too.
  watch("child_process.", childProcess.ChildProcess.prototype, ["spawn"]);
  for (const resolver of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    watch("dns.", resolver, LOOKUPS);
  }
  watch("net.", net.Socket.prototype, ["connect"]);
  watch("dgram.", dgram.Socket.prototype, ["bind", "connect", "send"]);
  watch("http.", http, ["get", "request"]);
  watch("https.", https, ["get", "request"]);
  watch("", globalThis, ["fetch"]);
  // Not an origin: every request that comes in would inherit it.
  before(net.Server.prototype, "listen", () => stack.noteSite("net.listen"));
}

module.exports = { install };
