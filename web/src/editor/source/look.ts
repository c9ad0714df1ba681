/** CodeMirror in the page's colours. The theme's variables reach into the shadow root, so dark needs nothing more. */

import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

// The lint package draws its marks with data: images, which the content security policy refuses.
const marks = (level: string, colour: string, radius: string) => ({
  [`.cm-lintRange-${level}`]: { backgroundImage: "none", textDecoration: `underline wavy var(${colour})` },
  [`.cm-lint-marker-${level}`]: { content: "normal", background: `var(${colour})`, borderRadius: radius },
  [`.cm-diagnostic-${level}`]: { borderLeftColor: `var(${colour})` },
});

const theme = EditorView.theme({
  "&": { position: "absolute !important", inset: 0, fontSize: "0.8125rem" },
  "&.cm-focused": { outline: "none" },
  "&.cm-focused::after": {
    content: '""',
    position: "absolute",
    zIndex: 300,
    inset: 0,
    border: "2px solid var(--accent)",
    pointerEvents: "none",
  },
  ".cm-scroller": { flex: 1, fontFamily: "var(--mono)", lineHeight: 1.55, overflow: "auto" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters": { borderColor: "var(--border)", background: "var(--surface)", color: "var(--muted)" },
  ".cm-tooltip, .cm-panels": { borderColor: "var(--border)", background: "var(--surface)", color: "var(--text)" },
  ".cm-tooltip": { maxWidth: "min(28rem, 90vw)" },
  ".cm-panel.cm-panel-lint ul [aria-selected], .cm-panel.cm-panel-lint ul:focus [aria-selected]": {
    background: "var(--hover)",
    color: "var(--text)",
  },
  ".cm-panel.cm-panel-lint [name=close]": { color: "var(--text)" },
  ".cm-gutter-lint": { width: "1.1em" },
  ".cm-lint-marker": { width: "0.65em", height: "0.65em", margin: "0.25em 0 0 0.1em" },
  ...marks("error", "--danger", "50%"),
  ...marks("warning", "--warn", "0"),
  ".selected-stage": { background: "var(--accent-soft)" },
});

const colours = HighlightStyle.define([
  { tag: [tags.comment, tags.meta, tags.separator], color: "var(--muted)" },
  { tag: tags.propertyName, color: "var(--name)" },
  { tag: tags.string, color: "var(--ok)" },
  { tag: [tags.keyword, tags.labelName, tags.typeName], color: "var(--keyword)" },
  { tag: tags.heading, fontWeight: "bold" },
]);

export const look = [theme, syntaxHighlighting(colours)];
