/** WORKFLOW.md as a language, and where a stage stands in it. */

import { yamlFrontmatter } from "@codemirror/lang-yaml";
import { ensureSyntaxTree, StreamLanguage } from "@codemirror/language";
import { type EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";

type Node = NonNullable<ReturnType<typeof ensureSyntaxTree>>["topNode"];

export interface Span {
  from: number;
  to: number;
}

const PATIENCE = 500;

const body = StreamLanguage.define({
  token(line) {
    const heading = line.match(/^#{1,6} /);
    line.skipToEnd();
    return heading ? "heading" : null;
  },
});

export const frontmatter = yamlFrontmatter({ content: body });

/** An `id` inside a stage, such as an output's field, is not taken for a stage's own. */
export function spanOfStage(state: EditorState, id: string): Span | null {
  const word = (node?: Node | null) => node && state.sliceDoc(node.from, node.to).replace(/^(["'])(.*)\1$/, "$2");
  const isId = (pair: Node) => word(pair.firstChild) === "id" && word(pair.lastChild) === id;
  let found: Span | null = null;
  ensureSyntaxTree(state, state.doc.length, PATIENCE)?.iterate({
    enter({ name, node }) {
      if (name === "Pair") return ["stages", "nodes"].includes(word(node.firstChild) ?? "");
      if (name !== "Item") return;
      const mapping = node.getChild("BlockMapping") ?? node.getChild("FlowMapping");
      if (mapping?.getChildren("Pair").some(isId)) {
        found ??= { from: node.from, to: node.from + state.sliceDoc(node.from, node.to).trimEnd().length };
      }
      return false;
    },
  });
  return found;
}

export const markStage = StateEffect.define<Span | null>();
const MARK = Decoration.line({ class: "selected-stage" });

export const markedStage = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, changes, newDoc }) {
    const effect = effects.find((it) => it.is(markStage));
    if (!effect) return marks.map(changes);
    const span: Span | null = effect.value;
    const lines = [];
    for (let at = span?.from ?? 0; span && at <= span.to; at = newDoc.lineAt(at).to + 1) {
      lines.push(MARK.range(newDoc.lineAt(at).from));
    }
    return Decoration.set(lines);
  },
  provide: (field) => EditorView.decorations.from(field),
});
