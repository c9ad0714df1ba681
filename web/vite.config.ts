import vue from "@vitejs/plugin-vue";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [vue({ features: { optionsAPI: false } })],
  // The content security policy refuses data: URLs.
  build: { assetsInlineLimit: 0, modulePreload: { polyfill: false } },
});
