import type { Request } from "../api/types";
import { t } from "./messages";

/** A yes to it lasts until the workflow's files change. */
export const isAboutWorkflow = ({ scope }: Request): boolean => scope?.startsWith("workflow:") ?? false;

/** In words, what a grant for the conversation allows. Null if such a grant adds nothing to a plain yes. */
export function coverageOf(request: Request, wholeScope = false): string | null {
  const { scope, prefixes } = request;
  if (!scope || isAboutWorkflow(request)) return null;
  const words = t.coverage;
  if (scope !== "unsandboxed" && scope !== "network") return scope === "fetch" ? words.fetch : words.tool(scope);
  if (wholeScope || !prefixes) return words[scope](words.every);
  return words[scope](prefixes.length ? words.prefixes(prefixes) : words.exact);
}
