import { createRequire } from "node:module";

// scripts/setup installs the linters under target/, to keep the tree clean.
const require = createRequire(new URL("target/test-env/node-linters/", import.meta.url));
const { defineConfig, globalIgnores } = require("eslint/config");

export default defineConfig(
  globalIgnores(["**/target/"]),
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").node } },
  { files: ["**/*.ts"], extends: [require("typescript-eslint").configs.recommended] },
);
