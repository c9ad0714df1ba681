<script setup lang="ts">
import { counted, timeOf } from "../i18n";
import StatusBadge from "../live/StatusBadge.vue";
import { t as status } from "../status/messages";
import { stageLabel, whyStopped } from "../status/wording";
import { useFetched } from "../ui/fetched";
import { t as workflow } from "../workflow/messages";
import { insight, linkToRun, type ListedRun } from "./api";
import { lengthOf, shortHash } from "./figures";
import { choose } from "./filter";
import { t } from "./messages";
import { keepFresh } from "./refreshing";

const props = defineProps<{ runs: ListedRun[] }>();

/** They come from the logs, so the rows don't wait for them. */
const figures = useFetched(
  () => insight.figures(props.runs.map((run) => run.run_id)),
  () => props.runs.map((run) => `${run.run_id} ${run.state}`).join(),
);
keepFresh(figures, 15);

const stageOf = (run: ListedRun) => figures.value?.runs[run.run_id]?.stage;
function count(run: ListedRun, name: "tokens" | "retries"): string {
  const found = figures.value?.runs[run.run_id];
  return found ? counted(found[name]) : "–";
}
const took = (run: ListedRun) =>
  run.ended_at ? lengthOf((Date.parse(run.ended_at) - Date.parse(run.started_at)) / 1000) : "–";
</script>

<template>
  <div class="room">
    <!-- The roles keep it a table for screen readers where its rows are laid out as cards. -->
    <table role="table" :aria-label="t.runs">
      <thead>
        <tr role="row" class="muted">
          <th role="columnheader" scope="col">{{ t.task }}</th>
          <th role="columnheader" scope="col" class="workflow">{{ t.workflow }}</th>
          <th role="columnheader" scope="col" class="state">{{ t.status }}</th>
          <th role="columnheader" scope="col" class="started">{{ t.started }}</th>
          <th role="columnheader" scope="col" class="figure">{{ t.took }}</th>
          <th role="columnheader" scope="col" class="figure">{{ t.tokens }}</th>
          <th role="columnheader" scope="col" class="figure">{{ status.retries }}</th>
        </tr>
      </thead>
      <tbody>
        <tr v-for="run in runs" :key="run.run_id" role="row">
          <th role="rowheader" scope="row">
            <a class="brief" :href="linkToRun(run.run_id)" :title="run.task || run.inputs_summary">
              {{ run.task || run.inputs_summary || t.noTask(run.run_id) }}
            </a>
            <small v-if="run.task && run.inputs_summary" class="brief muted" :title="run.inputs_summary">
              {{ run.inputs_summary }}
            </small>
          </th>
          <td role="cell" class="workflow">
            {{ run.workflow }}
            <small class="muted">
              <button
                :title="t.onlyVersion(shortHash(run.hash))"
                :aria-label="t.onlyVersion(shortHash(run.hash))"
                @click="choose({ workflow: run.workflow, hash: run.hash })"
              >
                <code>{{ shortHash(run.hash) }}</code>
              </button>
              <template v-if="run.revision > 1"> · {{ workflow.revision(run.revision) }}</template>
            </small>
          </td>
          <td role="cell" class="state">
            <StatusBadge :status="run.state" /> <small class="muted why">{{ whyStopped(run.state, run.reason) }}</small>
            <small v-if="stageOf(run)" class="muted">{{ stageLabel(stageOf(run)!) }}</small>
          </td>
          <td role="cell" class="started" :data-heading="t.started">
            <time :datetime="run.started_at">{{ timeOf(run.started_at) }}</time>
          </td>
          <td role="cell" class="figure" :data-heading="t.took">{{ took(run) }}</td>
          <td role="cell" class="figure" :data-heading="t.tokens">{{ count(run, "tokens") }}</td>
          <td role="cell" class="figure" :data-heading="status.retries">{{ count(run, "retries") }}</td>
        </tr>
      </tbody>
    </table>
  </div>
</template>

<style scoped>
.room {
  container-type: inline-size;
}
table {
  width: 100%;
  border-collapse: collapse;
  table-layout: fixed;
  font-size: 0.875rem;
  font-variant-numeric: tabular-nums;
}
tr {
  border-bottom: 1px solid var(--border);
}
th,
td {
  padding: 0.4rem 0.75rem 0.4rem 0;
  font-weight: 400;
  text-align: start;
  vertical-align: top;
  overflow-wrap: anywhere;
}
thead {
  font-size: 0.8125rem;
}
a {
  font-weight: 500;
}
small {
  display: block;
  font-size: 0.75rem;
}
.why {
  display: inline-block;
}
.brief {
  display: -webkit-box;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 2;
  overflow: hidden;
}
button {
  min-height: 1.5rem;
  padding: 0;
  border: 0;
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}
button:hover {
  text-decoration: underline;
}
@container (width >= 50rem) {
  .workflow,
  .state {
    width: 9.5rem;
  }
  .started {
    width: 7.5rem;
  }
  .figure {
    width: 4.75rem;
    padding-right: 0;
    text-align: end;
  }
}
@container (width < 50rem) {
  thead {
    position: absolute;
    overflow: hidden;
    width: 1px;
    clip-path: inset(50%);
  }
  tbody tr {
    display: grid;
    grid-template-columns: 1.6fr 1fr 1fr 1fr;
    padding-block: 0.5rem;
  }
  th,
  td {
    padding-block: 0.15rem;
  }
  th {
    grid-column: 1 / -1;
  }
  .workflow {
    grid-column: 1;
  }
  .state {
    grid-column: 2 / -1;
  }
  [data-heading]::before {
    display: block;
    color: var(--muted);
    font-size: 0.75rem;
    content: attr(data-heading) / "";
  }
}
</style>
