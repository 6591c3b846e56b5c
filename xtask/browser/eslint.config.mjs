import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "_build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["xtask/**/*.{js,mjs,cjs}", "crates/**/*.cjs"],
    languageOptions: { globals: globals.node },
  },
  {
    // The driver passes functions to the page.
    files: ["crates/**/*.js", "xtask/browser/*.mjs"],
    languageOptions: { globals: globals.browser },
  },
];
