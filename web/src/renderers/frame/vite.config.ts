/** Builds dist/renderer.html: one file that shares nothing with the app, since the sandbox may load nothing. */

import { fileURLToPath } from "node:url";
import { defineConfig, type Plugin } from "vite";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Where a frame may navigate is up to its parent's policy. So the renderer gets a parent that allows nowhere. */
function framed(code: string): string {
  const script = code.replace(/<(?=!--|\/?script)/gi, "\\x3C");
  const inner = `<!doctype html><title>Output</title><body><script>${script}</script>`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Output</title>
<style>iframe { position: fixed; inset: 0; width: 100%; height: 100%; border: 0 }</style>
<iframe title="Output" sandbox="allow-scripts" srcdoc="${inner.replaceAll("&", "&amp;").replaceAll('"', "&quot;")}"></iframe>
`;
}

const onePage: Plugin = {
  name: "one-page",
  enforce: "post",
  generateBundle(_options, bundle) {
    for (const [name, file] of Object.entries(bundle)) {
      delete bundle[name];
      if (file.type === "chunk") this.emitFile({ type: "asset", fileName: "renderer.html", source: framed(file.code) });
    }
  },
};

export default defineConfig({
  plugins: [onePage],
  publicDir: false,
  build: {
    outDir: here("../../../dist"),
    emptyOutDir: false,
    chunkSizeWarningLimit: 2000,
    rollupOptions: { input: here("main.ts"), output: { format: "iife" } },
  },
});
