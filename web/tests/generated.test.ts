import { execFileSync } from "node:child_process";
import { relative } from "node:path";
import { gzipSync } from "node:zlib";
import { build, type Rollup } from "vite";
import { expect, test, vi } from "vitest";

const OF_THE_EDITOR = /^src\/(agents|bundles|canvas|editor|forms|library)\/|@(codemirror|dagrejs|lezer|vue-flow)\//;

test("the API's types are current: if not, run `npm run types`", () => {
  expect(() => execFileSync("npm", ["run", "types", "--", "--check"])).not.toThrow();
});

test("the chat page's JavaScript stays under 120 KB, and has none of the editor", async () => {
  vi.stubEnv("NODE_ENV", "production");
  const { output } = (await build({ logLevel: "silent", build: { write: false } })) as Rollup.RollupOutput;
  const chunks = output.filter((file) => file.type === "chunk");
  const withImports = (chunk: Rollup.OutputChunk): Rollup.OutputChunk[] => [
    chunk,
    ...chunks.filter((other) => chunk.imports.includes(other.fileName)).flatMap(withImports),
  ];
  const loaded = (...names: string[]) => [
    ...new Set(names.flatMap((name) => withImports(chunks.find((chunk) => chunk.name === name)!))),
  ];
  const size = (names: string[]) => loaded(...names).reduce((sum, chunk) => sum + gzipSync(chunk.code).length, 0);

  expect(size(["index"])).toBeLessThan(120_000);
  expect(size(["index", "highlight", "typescript"]) - size(["index"])).toBeLessThan(14_000);
  const modules = loaded("index", "highlight").flatMap((chunk) => chunk.moduleIds);
  expect(modules.filter((id) => OF_THE_EDITOR.test(relative(process.cwd(), id)))).toEqual([]);
});
