#!/usr/bin/env node
// The command of the npm package. It runs the binary from the package that npm installed for this platform.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const { signals } = require("node:os").constants;

/** toolcanary's status for "the target was not tested". Node's own 1 would read as "there are findings". */
const NOT_TESTED = 3;
/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(NOT_TESTED);
}

function lacksGlibc() {
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return process.platform === "linux" && report.header.glibcVersionRuntime === undefined;
}

/** @param {string} platform */
function failAsUnsupported(platform) {
  fail(
    `toolcanary has no binary for ${platform}. There are binaries for macOS and for Linux with glibc, ` +
      "on x64 and arm64. Use toolcanary's container image, or on Windows try WSL 2.",
  );
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `toolcanary-${platform}`;
  try {
    return require.resolve(`${name}/bin/toolcanary`);
  } catch {
    const manifest = require(`${__dirname}/package.json`);
    if (!(name in manifest.optionalDependencies)) failAsUnsupported(platform);
    if (lacksGlibc()) failAsUnsupported(`${platform} without glibc`);
    fail(
      `the package ${name}, which has the binary, is not installed. Install toolcanary again on this machine, ` +
        "with its optional dependencies: npm install --include=optional toolcanary",
    );
  }
}

/**
 * Runs the binary as a child, passes signals on to it, and ends as it did.
 * @param {string} binary
 * @param {string[]} args
 */
function runAsChild(binary, args) {
  // The handlers come first: a signal must not end this process once the child exists.
  for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => {
    if (signal === null) process.exit(status);
    // Node ignores some signals, such as SIGPIPE. Then the status is the one that a shell would give.
    process.exitCode = 128 + signals[signal];
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}

function main() {
  const binary = findBinary();
  const args = process.argv.slice(2);
  try {
    // Node aborts when execve fails, so the likely cause is ruled out first.
    accessSync(binary, constants.X_OK);
  } catch (error) {
    fail(`cannot run ${binary}: ${/** @type {Error} */ (error).message}`);
  }
  // From Node 22.15 on, the binary can take the place of this process.
  if ("execve" in process && typeof process.execve === "function") {
    process.execve(binary, [binary, ...args], process.env);
  }
  runAsChild(binary, args);
}

main();
