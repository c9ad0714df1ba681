import vue from "@vitejs/plugin-vue";
import { defineConfig, type Plugin } from "vite";

/**
 * The client uses only marked's lexer. The module ends by making a default instance, which would keep its HTML
 * renderer in the bundle, so that end is cut off.
 */
const markedLexerOnly: Plugin = {
  name: "marked-lexer-only",
  apply: "build",
  transform(code, id) {
    if (!id.endsWith("/marked/lib/marked.esm.js")) return;
    const local = (name: string) => code.match(new RegExp(`[{,]([\\w$]+) as ${name}[,}]`))?.[1];
    const end = this.parse(code).body.find(
      (statement) =>
        statement.type === "VariableDeclaration" &&
        statement.declarations.some(
          ({ init }) => init?.type === "NewExpression" && "name" in init.callee && init.callee.name === local("Marked"),
        ),
    );
    if (!end || !("start" in end)) return this.error("marked's layout has changed. Update or remove this plugin.");
    return { code: `${code.slice(0, Number(end.start))};export { ${local("Lexer")} as Lexer };`, map: null };
  },
};

export default defineConfig({
  plugins: [vue({ features: { optionsAPI: false } }), markedLexerOnly],
  // The content security policy refuses data: URLs.
  build: { assetsInlineLimit: 0, modulePreload: { polyfill: false } },
});
