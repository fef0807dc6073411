// Notes a query in another language than SQL that reaches its driver with a marker in its text.
"use strict";

const notes = require("../notes.cjs");
const { whenLoaded } = require("../packages.cjs");
const stack = require("../stack.cjs");
const { before } = require("../wrapping.cjs");

/** @type {Record<string, [(exports: any) => object, string, (args: any[]) => unknown]>} What has which methods, and where their query is. */
const DRIVERS = {
  "cassandra-driver/lib/client.js": [(it) => it.prototype, "execute eachRow stream", ([query]) => query],
  "ldapjs/lib/client/client.js": [(it) => it.prototype, "search", ([, options]) => options?.filter ?? options],
  "mongodb/lib/collection.js": [(it) => it.Collection.prototype, "find findOne", ([filter]) => filter?.$where],
  "neo4j-driver-core/lib/session.js": [(it) => it.default.prototype, "run", ([query]) => query?.text ?? query],
  "neo4j-driver-core/lib/transaction.js": [(it) => it.default.prototype, "run", ([query]) => query?.text ?? query],
  "xpath/xpath.js": [(it) => it.XPathParser.prototype, "parse", ([query]) => query],
};

function install() {
  for (const [file, [ownerIn, methods, queryIn]] of Object.entries(DRIVERS)) {
    whenLoaded(file, ({ exports }) => {
      for (const name of methods.split(" ")) {
        before(ownerIn(exports), name, (args) => {
          const text = notes.markedText(queryIn(args));
          if (text) notes.send("query", text, stack.source());
        });
      }
    });
  }
}

module.exports = { install };
