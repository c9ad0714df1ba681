<script setup lang="ts">
import { h } from "vue";
import { renderMarkdown } from "../markdown/render";

const props = defineProps<{ text: string; whole?: boolean }>();
const RenderedText = ({ source }: { source: string }) =>
  h("div", { class: "markdown" }, renderMarkdown(source, props.whole));
</script>

<template>
  <RenderedText :source="text" />
</template>

<style>
.markdown {
  min-width: 0;
  overflow-wrap: anywhere;
}
.markdown :is(p, ul, ol, blockquote, table) {
  margin: 0.6em 0;
}
.markdown :is(h2, h3, h4, h5, h6) {
  margin: 1.2em 0 0.4em;
  font-size: 1em;
}
.markdown h2 {
  font-size: 1.3em;
}
.markdown h3 {
  font-size: 1.15em;
}
.markdown.markdown > :first-child {
  margin-top: 0;
}
.markdown.markdown > :last-child {
  margin-bottom: 0;
}
.markdown :is(ul, ol) {
  padding-left: 1.6em;
}
.markdown li > :is(ul, ol) {
  margin: 0;
}
.markdown :not(pre) > code {
  padding: 0.1em 0.35em;
  border-radius: 5px;
  background: var(--hover);
  font-size: 0.87em;
}
.markdown blockquote {
  padding-left: 0.9em;
  border-left: 3px solid var(--border);
  color: var(--muted);
}
.markdown hr {
  border: 0;
  border-top: 1px solid var(--border);
}
.markdown table {
  display: block;
  overflow-x: auto;
  border-collapse: collapse;
  overflow-wrap: normal;
}
.markdown :is(th, td) {
  padding: 0.3em 0.75em;
  border-bottom: 1px solid var(--border);
  text-align: left;
}
.markdown .center {
  text-align: center;
}
.markdown .right {
  text-align: right;
}
.markdown .literal {
  white-space: pre-wrap;
}
</style>
