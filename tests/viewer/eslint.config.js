import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "**/.venv/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/render/viewer/*.js"], languageOptions: { globals: globals.browser } },
  // Tests hand functions to the page.
  { files: ["tests/viewer/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
