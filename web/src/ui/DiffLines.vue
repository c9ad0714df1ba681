<script lang="ts">
export interface DiffLine {
  /** A remark is about the lines, such as the place where a hunk begins. */
  kind: "added" | "removed" | "same" | "remark";
  text: string;
  /** Its number in each text that has it. */
  before?: number;
  after?: number;
}
</script>

<script setup lang="ts">
/** The slot draws a line's text in place of the plain one. */
defineProps<{ lines: DiffLine[] }>();
</script>

<template>
  <!-- The style draws the numbers and signs, so they are left out of what is copied. -->
  <div v-for="(line, index) in lines" :key="index" class="diff-line" :class="line.kind">
    <span aria-hidden="true" :data-number="line.before" />
    <span aria-hidden="true" :data-number="line.after" />
    <span class="text"
      ><slot :line :index>{{ line.text }}</slot></span
    >
  </div>
</template>

<style scoped>
.diff-line {
  display: grid;
  grid-template-columns: repeat(2, var(--gutter, 4.5ch)) minmax(0, 1fr);
}
[aria-hidden] {
  color: var(--muted);
  text-align: right;
  white-space: nowrap;
}
[aria-hidden]::before {
  content: attr(data-number);
}
.text {
  padding: 0 0.5rem 0 3ch;
  tab-size: 4;
}
.text::before {
  content: " ";
  display: inline-block;
  width: 2ch;
  margin-left: -2ch;
}
.added {
  background: var(--ok-soft);
}
.added .text::before {
  content: "+";
  color: var(--ok);
}
.removed {
  background: var(--danger-soft);
}
.removed .text::before {
  content: "−";
  color: var(--danger);
}
.remark {
  background: var(--hover);
  color: var(--muted);
}
</style>
