// Run from the repository's root, as `.ci/dashboard` does.

import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map(
  (property) => ({
    property,
    message: "Users' names must stay text: build nodes with `make`.",
  }),
);

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...markup],
    },
  },
  { files: ["tests/dashboard/**"], languageOptions: { globals: globals.node } },
];
