import type { Request } from "../api/types";
import { t } from "./messages";

/** In words, what a grant for the conversation allows. Null if such a grant adds nothing to a plain yes. */
export function coverageOf({ scope, prefixes }: Request, wholeScope = false): string | null {
  if (!scope || scope.startsWith("workflow:")) return null;
  const words = t.coverage;
  if (scope !== "unsandboxed" && scope !== "network") return scope === "fetch" ? words.fetch : words.tool(scope);
  if (wholeScope || !prefixes) return words[scope](words.every);
  return words[scope](prefixes.length ? words.prefixes(prefixes) : words.exact);
}
