<script setup lang="ts">
import { computed, ref, shallowRef } from "vue";
import { counted, timeOf } from "../i18n";
import StatusBadge from "../live/StatusBadge.vue";
import { linkTo } from "../shell/address";
import { t as status } from "../status/messages";
import { spending, whyStopped } from "../status/wording";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import { t as workflow } from "../workflow/messages";
import { insight, linkToRun, type Timeline } from "./api";
import { lengthOf, shortHash } from "./figures";
import InsightTabs from "./InsightTabs.vue";
import { t } from "./messages";
import { keepFresh } from "./refreshing";
import { type Range, rowsOf } from "./rows";
import SpanRow from "./SpanRow.vue";

const ROWS_AT_ONCE = 300;

const props = defineProps<{ run: string }>();
const now = ref(0);
let last: { body: Timeline; etag: string | null } | undefined;
const fetched = useFetched(async () => {
  const { body, etag } = await insight.timeline(props.run, last?.etag ?? null);
  if (body) last = { body, etag };
  now.value = Date.now() / 1000;
  return last!.body;
});
keepFresh(fetched, 3);

const timeline = computed(() => fetched.value);
const stagesOnly = ref(false);
const shown = ref(ROWS_AT_ONCE);
const zoomed = shallowRef<Range | null>(null);
const rows = computed(() =>
  rowsOf(timeline.value?.spans.filter((it) => !stagesOnly.value || it.kind === "visit") ?? []),
);
const whole = computed(() => {
  const { started_at, ended_at, spans } = timeline.value!;
  const to = spans.reduce((latest, it) => Math.max(latest, it.ended_at ?? it.started_at), ended_at ?? now.value);
  return { from: started_at, to };
});
const range = computed(() => zoomed.value ?? whole.value);
</script>

<template>
  <div class="timeline">
    <InsightTabs />
    <FetchProblem :of="fetched" />
    <template v-if="timeline">
      <div class="line">
        <h2 class="clipped">{{ timeline.workflow }}</h2>
        <span v-if="timeline.parent" class="badge">{{ workflow.revision(timeline.revision) }}</span>
        <StatusBadge :status="timeline.state" />
        <span class="muted">{{ whyStopped(timeline.state, timeline.reason) }}</span>
      </div>
      <p v-if="timeline.detail && timeline.status !== 'done'" class="note warn">{{ timeline.detail }}</p>
      <dl>
        <div
          v-for="[term, value] in [
            [t.started, timeOf(timeline.started_at * 1000)],
            [t.took, lengthOf((timeline.ended_at ?? now) - timeline.started_at)],
            [t.spent, spending(timeline.usage)],
            ...(timeline.parent ? [[status.withEarlier, spending(timeline.total_usage)]] : []),
            [status.retries, counted(timeline.retries)],
            [status.rejections, counted(timeline.rejections)],
            [t.version, shortHash(timeline.hash)],
            [t.startedBy, timeline.user],
            [t.runId, timeline.run_id],
          ]"
          :key="term"
        >
          <dt class="muted">{{ term }}</dt>
          <dd>{{ value }}</dd>
        </div>
      </dl>
      <div class="line">
        <a class="button" :href="linkTo(timeline.conversation_id)">{{ t.conversation }}</a>
        <a class="button" :href="insight.receiptUrl(run)" download>{{ t.receipt }}</a>
        <a v-if="timeline.parent" class="button" :href="linkToRun(timeline.parent)">{{ t.earlier }}</a>
        <button v-if="zoomed" class="button" @click="zoomed = null">{{ t.whole }}</button>
        <label><input v-model="stagesOnly" type="checkbox" /> {{ t.stagesOnly }}</label>
      </div>
      <section :aria-label="t.timeline">
        <div class="axis muted">
          <div>
            <span v-for="part in [0, 0.5, 1]" :key="part">
              {{ lengthOf(range.from + part * (range.to - range.from) - whole.from) }}
            </span>
          </div>
        </div>
        <SpanRow
          v-for="{ span, depth } in rows.slice(0, shown)"
          :key="span.id"
          :span
          :depth
          :range
          :start="whole.from"
          :now="whole.to"
          @zoom="zoomed = $event"
        />
      </section>
      <button v-if="rows.length > shown" class="button" @click="shown += ROWS_AT_ONCE">
        {{ t.more(counted(rows.length - shown)) }}
      </button>
    </template>
    <LoadingPart v-else-if="!fetched.problem" />
  </div>
</template>

<style scoped>
.timeline {
  --columns: 20rem minmax(0, 1fr) 4rem 10rem;
  display: flex;
  flex: 1;
  flex-direction: column;
  gap: 0.75rem;
  padding: 0 max(1rem, (100% - 66rem) / 2) 1.5rem;
  overflow-y: auto;
}
.line,
dl {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.5rem;
}
h2,
dl,
dd {
  margin: 0;
}
h2 {
  font-size: 1.25rem;
}
dl {
  gap: 0.4rem 1.75rem;
}
dt,
.axis {
  font-size: 0.75rem;
}
label {
  font-size: 0.875rem;
}
.axis {
  position: sticky;
  z-index: 1;
  top: 0;
  display: grid;
  grid-template-columns: var(--columns);
  gap: 0.75rem;
  background: var(--bg);
}
.axis div {
  display: flex;
  grid-column: 2;
  justify-content: space-between;
}
@media (max-width: 1100px) {
  .timeline {
    --columns: minmax(0, 1fr) auto;
  }
  .axis div {
    grid-column: 1 / -1;
  }
}
</style>
