import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { build, type Rollup } from "vite";
import { expect, test, vi } from "vitest";

const PATIENCE = 120_000;

test("the API's types are current: if not, run `npm run types`", { timeout: PATIENCE }, () => {
  expect(() => execFileSync("npm", ["run", "types", "--", "--check"])).not.toThrow();
});

test("all the JavaScript, lazy parts included, is under 120 KB gzipped", { timeout: PATIENCE }, async () => {
  vi.stubEnv("NODE_ENV", "production");
  const { output } = (await build({ logLevel: "silent", build: { write: false } })) as Rollup.RollupOutput;
  const sizes = output.flatMap((file) => (file.type === "chunk" ? [gzipSync(file.code).length] : []));
  expect(sizes.length).toBeGreaterThan(1);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(120_000);
});
