/** Expressions are read as tokens, so that all this works on one that doesn't parse yet. */

const STRING = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;
const WORD = String.raw`\p{XID_Continue}+`;
const LOOKUP = String.raw`\s*\.\s*(${WORD})|\s*\[\s*(${STRING})\s*\]`;
/** A string, or a name with all its lookups. A lookup that follows a bracket is passed over whole. */
const TOKEN = new RegExp(String.raw`${STRING}|\.\s*${WORD}|(?<root>${WORD})(?<chain>(?:${LOOKUP})*)`, "gsu");
const IDENTIFIER = /^[\p{XID_Start}_]\p{XID_Continue}*$/u;

const quoted = (text: string, mark = "'") => mark + text.replaceAll("\\", "\\\\").replaceAll(mark, `\\${mark}`) + mark;
const unquoted = (string: string) => string.slice(1, -1).replace(/\\(.)/gs, "$1");
const lookupOf = (id: string, mark?: string) => (!mark && IDENTIFIER.test(id) ? `.${id}` : `[${quoted(id, mark)}]`);

function lookupsIn(chain: string) {
  const lookups = [...chain.matchAll(new RegExp(LOOKUP, "gsu"))];
  return { lookups, keys: lookups.map(([, word, string]) => word ?? unquoted(string!)) };
}

/** The keys that it reads of `holder`, such as `["steps", "order", "output"]`. */
export const keysRead = (expression: string, holder: string[]): string[] =>
  [...expression.matchAll(TOKEN)].flatMap(([, root, chain = ""]) => {
    const names = [root, ...lookupsIn(chain).keys];
    return (holder.every((name, index) => names[index] === name) && names[holder.length]) || [];
  });

export const withKeyRenamed = (expression: string, holder: string[], from: string, to: string): string =>
  expression.replace(TOKEN, (token, root?: string, chain?: string) => {
    if (!chain || keysRead(token, holder)[0] !== from) return token;
    const last = holder.length - 1;
    const { lookups } = lookupsIn(chain);
    return root + lookups.map(([text, , string], at) => (at === last ? lookupOf(to, string?.[0]) : text)).join("");
  });

const STRINGS = String.raw`(?:${STRING}|[[(](?:${STRING}|[\s,])*[\])])`;
const COMPARED_AFTER = new RegExp(
  String.raw`^\s*(?:\|\s*default\((?:${STRING})\)\s*)?(?:[=!]=|(?:not\s+)?in\b)\s*${STRINGS}`,
  "su",
);
const COMPARED_BEFORE = /^\s*[=!]=\s*$/;

/** Changes a text where it is compared with what `reference` reads, as in `== 'bug'` or `in ['bug', 'idea']`. */
export function withChoiceRenamed(expression: string, reference: string[], from: string, to: string): string {
  const spans = [...expression.matchAll(TOKEN)].flatMap(({ 0: token, 1: root, 2: chain = "", index }) => {
    if (JSON.stringify([root, ...lookupsIn(chain).keys]) !== JSON.stringify(reference)) return [];
    const end = index + token.length;
    return [{ start: index, end: end + (COMPARED_AFTER.exec(expression.slice(end))?.[0].length ?? 0) }];
  });
  return expression.replace(TOKEN, (token: string, _root, _chain, _word, _string, at: number) => {
    const isCompared = ({ start, end }: (typeof spans)[number]) =>
      at > start ? at < end : COMPARED_BEFORE.test(expression.slice(at + token.length, start));
    return /^['"]/.test(token) && unquoted(token) === from && spans.some(isCompared) ? quoted(to, token[0]) : token;
  });
}

/** `isParallel` says, by a stage's old id, whether the keys of its `output.branches` are ids. */
export function renamedIn(expression: string, from: string, to: string, isParallel: (id: string) => boolean): string {
  return expression.replace(TOKEN, (token, root?: string, chain?: string) => {
    if (root !== "steps" || !chain) return token;
    const { lookups, keys } = lookupsIn(chain);
    const ofBranch = keys[1] === "output" && keys[2] === "branches" && isParallel(keys[0]!);
    const names = (index: number) => keys[index] === from && (index === 0 || (index === 3 && ofBranch));
    return root + lookups.map(([text, , string], index) => (names(index) ? lookupOf(to, string?.[0]) : text)).join("");
  });
}

/** For a label: `steps.order.output.total > 100` as `total > 100`. */
export const brief = (expression: string): string =>
  expression.replace(TOKEN, (token, root?: string) =>
    root === "steps" ? token.replace(/^.*?\.output\./s, "") : token,
  );
