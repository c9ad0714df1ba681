<script setup lang="ts">
import { computed, reactive, ref, useId, useTemplateRef, watch } from "vue";
import { textOf } from "../canvas/data";
import type { WorkflowData } from "../canvas/types";
import { counted } from "../i18n";
import StageOutput from "../renderers/StageOutput.vue";
import { labelOf, stageLabel } from "../status/wording";
import AppIcon from "../ui/AppIcon.vue";
import MoreButton from "../ui/MoreButton.vue";
import ValueList from "../workflow/ValueList.vue";
import { t } from "./messages";
import { type PathVisit, type RunPath, visitsOf } from "./path";
import StatusBadge from "./StatusBadge.vue";
import VisitDetail from "./VisitDetail.vue";

const PAGE = 50;

/** The renderers are those of the run `runId` or, in a dry run, of the `draft`. */
const props = defineProps<{
  path: RunPath;
  runId?: string | null;
  draft?: { name: string; data: WorkflowData; saved: { hash: string } };
}>();
const selected = defineModel<string | null>("selected", { required: true });
const id = useId();
const heading = useTemplateRef("heading");
const shown = ref(PAGE);
const toggled = reactive(new Map<string, boolean>());
const visits = computed(() => (selected.value ? visitsOf(props.path.visits, selected.value) : props.path.visits));
const latest = computed(() => (selected.value ? visits.value.filter((visit) => !visit.workflow).slice(-3) : []));
const isOpen = (visit: PathVisit) => toggled.get(visit.id) ?? latest.value.includes(visit);

watch([selected, () => props.runId], () => {
  toggled.clear();
  shown.value = PAGE;
});

function rendererOf({ id: visit, stage, workflow }: PathVisit) {
  if (!props.draft) return { runId: props.runId, stage, workflow, visit };
  const own = workflow ? undefined : props.draft.data.stages?.find((it) => it.id === stage);
  return { name: props.draft.name, renderer: textOf(own?.renderer), hash: props.draft.saved.hash };
}

function showAll() {
  selected.value = null;
  heading.value?.focus();
}
</script>

<template>
  <section class="visits" :aria-labelledby="id">
    <header>
      <h3 :id ref="heading" class="clipped" tabindex="-1">{{ selected ? t.visitsTo(selected) : t.visits }}</h3>
      <button v-if="selected" class="button quiet small" @click="showAll">{{ t.all }}</button>
    </header>
    <p v-if="path.omitted" class="muted">{{ t.omitted(counted(path.omitted)) }}</p>
    <p v-if="selected && !path.stages[selected]?.visits" class="muted">
      {{ Object.hasOwn(path.stages, selected) ? t.skipped : t.notReached }}
    </p>
    <MoreButton v-model="shown" :total="visits.length" />
    <ol>
      <li v-for="visit in visits.slice(-shown)" :key="visit.id" :class="{ called: visit.workflow }">
        <button class="line" :aria-expanded="isOpen(visit)" @click="toggled.set(visit.id, !isOpen(visit))">
          <AppIcon name="chevron" class="muted" />
          <strong class="clipped">{{ stageLabel({ name: visit.name }) }}</strong>
          <span class="clipped muted about">
            {{ [visit.workflow, visit.item && t.item(visit.item.index + 1)].filter(Boolean).join(" · ") }}
          </span>
          <StatusBadge :status="labelOf(visit)" />
        </button>
        <VisitDetail v-if="isOpen(visit)" :visit>
          <StageOutput titled :output="visit.output" v-bind="rendererOf(visit)" />
        </VisitDetail>
      </li>
    </ol>
    <template v-if="!selected">
      <ValueList :values="path.vars" :title="t.variables" />
      <ValueList :values="path.result" :title="t.result" />
    </template>
  </section>
</template>

<style scoped>
.visits {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  font-size: 0.8125rem;
}
header,
.line {
  display: flex;
  align-items: center;
  gap: 0.4rem;
  min-height: 2rem;
}
h3 {
  flex: 1;
  font-size: 0.875rem;
}
h3,
p,
ol {
  margin: 0;
  padding: 0;
}
ol {
  list-style: none;
}
li {
  border-top: 1px solid var(--border);
}
.called {
  padding-left: 1rem;
}
.line {
  width: 100%;
  padding: 0;
  border: 0;
  background: none;
  text-align: left;
  cursor: pointer;
}
.about {
  flex: 1;
}
[aria-expanded="true"] svg {
  rotate: 90deg;
}
</style>
