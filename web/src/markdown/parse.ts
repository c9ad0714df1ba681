/**
 * The parser, set up so that a character is a mark only where its writer plainly meant one. `3~5`, `2*3*4`, `__init__`,
 * `src/*.py`, `+ 5` and `> 5` are text. `handrail/base/markdown.py` has the same rules, and both pass the same cases.
 */

import { Marked, type MarkedToken, type TokenizerObject } from "marked";
import cjkFriendly from "marked-cjk-friendly";

/** A lone `*` stands at the outer edge of a word. */
const OPENS = /(?<=^|[\s([{"'“‘*_~—\u3000-\u303f\uff00-\uffef])\*(?![\s)\]}./-]|$)/y;
const CLOSES = /(?<![\s([{/\\_-])\*(?=$|[\s)\]}"'”’*_~—\u3000-\u303f\uff00-\uffef]|[.,:;!?](?![\w*]))/y;
/** A longer run is text within a formula or a path, as in `2**10`. */
const WITHIN = /(?<=[\w)\]])[*~]+[a-z\d]|(?<=\/)\*+[/.]|\*+\/[^\s*]*\/\*/iy;

function isMark(run: string, at: number, source: string): boolean {
  const holds = (pattern: RegExp) => ((pattern.lastIndex = at), pattern.test(source));
  return run[0] !== "_" && (run.length === 1 ? holds(OPENS) || holds(CLOSES) : !holds(WITHIN));
}

/** In one paragraph. The parser looks for a partner for each, so thousands would freeze the page. */
const MOST_MARKS = 1000;

function withOnlyMarks(source: string): string {
  let count = 0;
  const kept = (run: string, at: number) => isMark(run, at, source) && ++count <= MOST_MARKS;
  return source.replace(/\*+|_+|~+/g, (run, at) => (kept(run, at) ? run : "+".repeat(run.length)));
}

const NOT_CJK = String.raw`[^\s\p{sc=Han}\u2018-\u2026\u3000-\u30ff\uac00-\ud7af\uff00-\uffef]`;
/** An address ends where Chinese begins, unless that is a name in it, as after `/wiki/` or `?q=`. */
const ADDRESS = new RegExp(
  String.raw`^(?:https?://|www\.)${NOT_CJK}*(?:(?<=\w/[^/]+/|=)\p{sc=Han}+${NOT_CJK}*)*`,
  "iu",
);

const cjk = cjkFriendly().tokenizer as Required<TokenizerObject>;
const isMasked = (source: string, masked: string) => masked[masked.length - source.length] !== source[0];

// A tokenizer gives `false` to leave the text to the parser's own, and `undefined` to say that it is no such thing.
const parser = new Marked({
  gfm: true,
  breaks: true,
  hooks: { emStrongMask: withOnlyMarks },
  // The parser's own `url` is quick only while it is not replaced, so an extension comes before it.
  extensions: [
    {
      name: "address",
      level: "inline",
      tokenizer(source) {
        const address = !this.lexer.state.inLink && ADDRESS.exec(source)?.[0];
        return address ? this.lexer.options.tokenizer!.url(address) : undefined;
      },
    },
  ],
  tokenizer: {
    emStrong(source, masked, before) {
      return isMasked(source, masked) ? undefined : cjk.emStrong.call(this, source, masked, before);
    },
    del(source, masked, before) {
      return isMasked(source, masked) ? undefined : cjk.del.call(this, source, masked, before);
    },
    list: (source) => (/^ *\+/.test(source) ? undefined : false),
    blockquote: (source) => (/^ *>(?:>>| *[=\d$€£¥￥])/.test(source) ? undefined : false),
    def: () => undefined,
  },
});

export const parse = (text: string) => parser.lexer(text) as MarkedToken[];
