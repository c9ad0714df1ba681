<script setup lang="ts">
import { computed, reactive } from "vue";
import DiffView from "../editor/versions/DiffView.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import EventFold from "../workflow/EventFold.vue";
import { outcomeOf } from "./api";
import { compare, type Compared } from "./compare";
import { t } from "./messages";

/** `progress` changes as the latest revision moves on. */
const props = defineProps<{ from: string; to: string; progress: string }>();
const outcomes = useFetched(
  () => Promise.all([outcomeOf(props.from), outcomeOf(props.to)]),
  () => props.progress,
);
const stages = computed(() => outcomes.value && compare(...outcomes.value));
const toggled = reactive(new Map<string, boolean>());
const differs = ({ before, after }: Compared) => before !== after;
</script>

<template>
  <FetchProblem :of="outcomes" />
  <p v-if="outcomes.value?.some(({ path }) => path.omitted)" class="note warn">{{ t.omitted }}</p>
  <div v-if="stages" role="group" :aria-label="t.stages">
    <EventFold
      v-for="stage in stages"
      :key="stage.key"
      :open="toggled.get(stage.key) ?? (stage.isReport && differs(stage))"
      :label="stage.name"
      :badge="t.changes[stage.change]"
      :tone="differs(stage) ? 'warn' : ''"
      @update:open="toggled.set(stage.key, $event)"
    >
      <DiffView v-if="differs(stage)" :before="stage.before" :after="stage.after" />
      <pre v-else-if="stage.after" class="code" tabindex="0">{{ stage.after }}</pre>
    </EventFold>
  </div>
  <LoadingPart v-else-if="outcomes.pending" />
</template>
