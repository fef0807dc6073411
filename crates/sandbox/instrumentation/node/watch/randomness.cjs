// Notes own code's use of the generator that is not fit for secrets.
"use strict";

const { ownUseNoter } = require("../own-use.cjs");
const { before } = require("../wrapping.cjs");

function install() {
  const note = ownUseNoter("random");
  before(Math, "random", () => note("Math.random"));
}

module.exports = { install };
