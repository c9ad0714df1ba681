import type { Reply, Request } from "../api/types";
import { revealed } from "../workflow/revealed";
import { t } from "./messages";
import { asText } from "./typed";

const LONGEST_VALUE = 80;

/** What an answer came to, as a badge. */
export function verdictOf({ kind }: Request, answer: Reply): { badge: string; tone?: string } {
  if (kind === "question") return { badge: t.outcomes.answered };
  if (!answer.approve) return { badge: t.outcomes.refused, tone: "warn" };
  if (kind === "form") return { badge: t.filledIn, tone: "ok" };
  return { badge: answer.remember || answer.remember_all ? t.outcomes.always : t.outcomes.approved, tone: "ok" };
}

export const promptOf = ({ topic, prompt }: Request): string => (topic && t.prompts[topic]) || prompt;

/** One line that tells a request from others with the same prompt: its command, and its values as they were left. */
export function subjectOf(request: Request, answer?: Reply): string {
  const { kind, detail, values } = request;
  const short = (value: unknown) => {
    const letters = [
      ...revealed(
        asText(value)
          .slice(0, 10 * LONGEST_VALUE)
          .replace(/\s+/g, " "),
      ),
    ];
    return letters.slice(0, LONGEST_VALUE).join("") + (letters.length > LONGEST_VALUE ? "…" : "");
  };
  const pairs = Object.entries({ ...values, ...answer?.fields }).map(([name, value]) => `${name}: ${short(value)}`);
  return [promptOf(request), kind === "permission" && short(detail), ...pairs].filter(Boolean).join(" · ");
}
