import { expect, test } from "vitest";
import { renderWhole, shownBy } from "../src/markdown/whole";

test.each([
  "[fine](https://example.test/secret)",
  '![fine](a.png "secret")',
  "[a]: one\n[a]: secret",
  "<!-- secret -->",
  "| a |\n|---|\n| b | secret |",
  "```js secret\nx\n```",
])("nothing of %j is hidden", (text) => expect(shownBy(renderWhole(text))).toContain("secret"));

test("the marks still go", () => {
  const shown = shownBy(renderWhole("**Bold** `a` [b](c) &amp;\n\n1. one\n7. two\n\n- [x] done\n\n```sh\nls\n```"));
  expect(shown).toBe("Bold a [b](c) &amp;1one7two[x] doneshls");
});
