<script setup lang="ts">
/** Where a conversation's worktree is and, once no run is under way, how to merge or drop its branch. */
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import CodeBlock from "../markdown/CodeBlock.vue";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";
import { t } from "./cardMessages";

const { snapshot } = defineProps<{ snapshot: Snapshot }>();
const worktree = computed(() => snapshot.worktree!);
const base = computed(() => [worktree.value.base_branch, worktree.value.base.slice(0, 7)].filter(Boolean).join(" "));

const state = computed(() => {
  const { removed, committing, uncommitted, commit } = worktree.value;
  if (removed) return "removed";
  if (snapshot.status === "running" || snapshot.status === "waiting") return "working";
  return committing ? "committing" : uncommitted ? "uncommitted" : commit ? "committed" : "empty";
});
const words = computed(() => {
  const committed = snapshot.undone?.length ? t.undone : t.committed;
  if (state.value === "committed") return committed(worktree.value.commit!.slice(0, 7));
  return state.value === "working" ? "" : t[state.value];
});
const commands = computed(() => {
  const of = { uncommitted: ["commit", "merge", "drop"], committed: ["merge", "drop"], empty: ["drop"] } as const;
  return state.value in of ? of[state.value as keyof typeof of] : [];
});
const lists = computed(() => {
  const { left_behind, not_lent, left_out, removed } = worktree.value;
  const all = [
    { title: t.leftBehind, names: left_behind },
    { title: t.notLent, names: not_lent },
    { title: t.leftOut, names: left_out },
  ];
  return all.filter(({ names }) => names.length && !removed);
});
</script>

<template>
  <div class="card worktree" role="group" :aria-label="t.worktree">
    <p>
      <strong>{{ t.branch }}</strong> <code>{{ worktree.branch }}</code>
      <span class="muted base">{{ t.from(revealed(base)) }}</span>
    </p>
    <p v-if="!worktree.removed" class="muted">
      {{ t.folder }} <code>{{ revealed(worktree.path) }}</code>
    </p>
    <p v-for="{ title, names } in lists" :key="title" class="note warn">{{ title }} {{ revealed(names.join(", ")) }}</p>
    <p v-if="worktree.fault" class="note error"><ServerText :text="worktree.fault" /></p>
    <details v-if="commands.length" :open="snapshot.status === 'done'">
      <summary>{{ words }}</summary>
      <CodeBlock v-for="it in commands" :key="it" :code="worktree[`${it}_command`]" language="" :caption="t[it]" />
    </details>
    <p v-else-if="words">{{ words }}</p>
  </div>
</template>

<style scoped>
.worktree {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.4rem;
  margin: 0.5rem 0;
  padding: 0.75rem 1rem;
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
.base {
  margin-left: 0.5em;
}
p {
  margin: 0;
}
details > .code-block {
  margin: 0.4rem 0 0;
}
.code-block :deep(pre) {
  white-space: pre-wrap;
}
</style>
