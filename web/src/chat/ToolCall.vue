<script setup lang="ts">
import { computed, inject, ref } from "vue";
import type { Call, ToolResult } from "../api/types";
import { EventChanges } from "../changes/lazy";
import { CHANGED_BY_CALL } from "../changes/logged";
import { linkToWorkflow } from "../shell/address";
import AppIcon from "../ui/AppIcon.vue";
import DiffLines from "../ui/DiffLines.vue";
import { argumentsOf, createdWorkflowOf, diffOf, exitStatusOf, subjectOf } from "./calls";
import { t } from "./messages";

/** `idle`: nothing is working on the call now, so a missing result is not about to come. */
const props = defineProps<{ call: Call; result?: ToolResult; idle?: boolean }>();
const open = ref(false);
const changedByCall = inject(CHANGED_BY_CALL, null);
/** What it did to the files. Until that is logged, an edit shows what its arguments ask for. */
const changed = computed(() => changedByCall?.value.get(props.call.key));
const diff = computed(() => diffOf(props.call));
const exitStatus = computed(() => exitStatusOf(props.call, props.result));
const created = computed(() => createdWorkflowOf(props.call, props.result));
const count = (kind: string) => diff.value?.filter((line) => line.kind === kind).length;
const given = computed(() => {
  const parsed = argumentsOf(props.call);
  if (!parsed) return props.call.arguments;
  const line = ([name, value]: [string, unknown]) =>
    `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  return Object.entries(parsed).map(line).join("\n");
});
</script>

<template>
  <div class="tool-call">
    <details @toggle="open = ($event.target as HTMLDetailsElement).open">
      <summary>
        <AppIcon name="chevron" class="chevron" />
        <span class="name clipped">{{ call.name }}</span>
        <code class="clipped">{{ subjectOf(call) }}</code>
        <span v-if="!result && idle" class="badge">{{ t.pending }}</span>
        <span v-else-if="!result" class="spinner" role="img" :aria-label="t.running" />
        <span v-else-if="result.error === 'interrupted'" class="badge">{{ t.stopped }}</span>
        <span v-else-if="result.error" class="badge error">{{ t.failed }}</span>
        <span v-else-if="exitStatus" class="badge warn">{{ t.exit(exitStatus) }}</span>
        <template v-else-if="diff">
          <span v-if="count('added')" class="badge ok">+{{ count("added") }}</span>
          <span v-if="count('removed')" class="badge error">−{{ count("removed") }}</span>
        </template>
        <span v-if="changed?.data.count && !diff" class="badge">{{ t.changedFiles(changed.data.count) }}</span>
      </summary>
      <div v-if="open" class="body">
        <div v-if="diff?.length && !changed?.data.count" class="code diff" tabindex="0">
          <DiffLines :lines="diff" />
        </div>
        <pre v-else-if="given && !diff?.length" class="code" tabindex="0">{{ given }}</pre>
        <pre v-if="result?.text" class="code" tabindex="0">{{ result.text.replace(/^\n+/, "") }}</pre>
        <EventChanges v-if="changed" :event="changed" />
      </div>
    </details>
    <a v-if="created" class="button small created" :href="linkToWorkflow(created)"
      ><AppIcon name="workflow" />{{ t.openWorkflow(created) }}</a
    >
  </div>
</template>

<style scoped>
summary {
  display: flex;
  align-items: center;
  gap: 0.45rem;
  min-height: 1.75rem;
  border-radius: 6px;
  color: var(--muted);
  font-size: 0.8125rem;
  list-style: none;
}
summary::-webkit-details-marker {
  display: none;
}
summary:hover {
  color: var(--text);
}
.name {
  flex: none;
  max-width: 50%;
  font-weight: 600;
}
[open] > summary .chevron {
  rotate: 90deg;
}
.body {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  margin: 0.2rem 0 0.5rem 1.4rem;
}
.created {
  margin: 0.2rem 0 0.35rem 1.4rem;
  overflow-wrap: anywhere;
}
.diff {
  --gutter: 0;
  padding-inline: 0;
}
</style>
