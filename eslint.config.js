import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

const TIERS = ["connect", "logic", "push"];

/** Forbids the files under `folder` to import from the top-level folders named in `forbidden`. */
const keepsOut = (folder, forbidden) => ({
  files: [`${folder}/**`],
  rules: {
    "no-restricted-imports": [
      "error",
      {
        patterns: [
          {
            regex: `^(\\.\\./)+(${forbidden.join("|")})/`,
            message: `${folder}/ may not import ${forbidden.join("/, ")}/. See docs/architecture.md.`,
          },
        ],
      },
    ],
  },
});

export default defineConfig(
  { ignores: ["**/dist/", "proto/gen/", "data/"] },
  js.configs.recommended,
  ts.configs.strictTypeChecked,
  {
    languageOptions: { globals: globals.node, parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      // `return finish()` is this project's early exit.
      "@typescript-eslint/no-confusing-void-expression": "off",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
      "@typescript-eslint/no-unnecessary-condition": ["error", { allowConstantLoopConditions: true }],
      // Indexing is checked everywhere, and `!` marks the few places where the index is known to exist.
      "@typescript-eslint/no-non-null-assertion": "off",
    },
  },
  { files: ["**/*.js"], extends: [ts.configs.disableTypeChecked] },
  {
    // Tests speak to the server in untyped JSON, as an outside program would.
    files: ["test/**"],
    rules: Object.fromEntries(
      [
        "explicit-any",
        "unsafe-argument",
        "unsafe-assignment",
        "unsafe-call",
        "unsafe-member-access",
        "unsafe-return",
      ].map((rule) => [`@typescript-eslint/no-${rule}`, "off"]),
    ),
  },
  TIERS.map((tier) => keepsOut(tier, [...TIERS.filter((other) => other !== tier), "cli", "client"])),
  keepsOut("common", [...TIERS, "cli", "client"]),
  ["client", "web"].map((folder) => keepsOut(folder, [...TIERS, "common", "cli"])),
);
