<script setup lang="ts">
import { computed, ref } from "vue";
import type { Schemas } from "../api/types";
import { sizeOf } from "../composer/files";
import { grouped } from "../ui/grouped";
import MoreButton from "../ui/MoreButton.vue";
import ServerText from "../ui/ServerText.vue";
import EventFold from "../workflow/EventFold.vue";
import { revealed } from "../workflow/revealed";
import { t } from "./messages";

const props = defineProps<{ preview: Schemas["BundlePreview"] }>();
const shown = ref(20);
const toolSets = computed(() => grouped(props.preview.tools, ({ tools }) => tools?.join(", ") ?? t.allTools));
const reviewerSets = computed(() => grouped(props.preview.reviewers, ({ tools }) => tools.join(", ") || t.noTools));
function whereReviewed(reviewers: Schemas["ReviewerTools"][]): string {
  const stages = reviewers.flatMap(({ stage }) => stage ?? []);
  return [stages.length && t.inStages(stages), stages.length < reviewers.length && t.inFinalReview]
    .filter(Boolean)
    .join(" · ");
}
const aboutAgent = ({ name, becomes, model }: Schemas["BundledAgent"]) =>
  [becomes !== name && t.becomes(becomes), model].filter(Boolean).join(" · ");
</script>

<template>
  <div class="preview">
    <p>
      <strong>{{ preview.name }}</strong> <span class="muted">{{ revealed(preview.description) }}</span>
    </p>
    <section :aria-label="t.access">
      <h3>{{ t.access }}</h3>
      <p v-for="{ stage, network, secrets, unsandboxed } in preview.access" :key="stage" class="row">
        <code>{{ stage }}</code>
        <span v-if="unsandboxed" class="badge error">{{ t.unsandboxed }}</span>
        <span v-if="network" class="badge warn">{{ t.network }}</span>
        <span v-for="name in secrets" :key="name" class="badge warn">{{ t.secret(name) }}</span>
      </p>
      <p class="muted">{{ preview.access.length ? t.askedFirst : t.noAccess }}</p>
    </section>
    <section :aria-label="t.commands">
      <h3>{{ t.commands }}</h3>
      <div v-for="({ stage, kind, text }, index) in preview.commands" :key="index">
        <p class="row">
          <code>{{ stage }}</code> <span class="muted">{{ t.kinds[kind] }}</span>
        </p>
        <pre class="code whole">{{ revealed(text) }}</pre>
      </div>
      <p v-if="!preview.commands.length" class="muted">{{ t.noCommands }}</p>
    </section>
    <section v-if="preview.tools.length" :aria-label="t.tools">
      <h3>{{ t.tools }}</h3>
      <p v-for="[tools, stages] in toolSets" :key="tools" class="row">
        <span>{{ revealed(tools) }}</span> <span class="muted">{{ t.inStages(stages.map(({ stage }) => stage)) }}</span>
      </p>
    </section>
    <section v-if="preview.reviewers.length" :aria-label="t.reviewerTools">
      <h3>{{ t.reviewerTools }}</h3>
      <p v-for="[tools, reviewers] in reviewerSets" :key="tools" class="row">
        <span>{{ tools }}</span> <span class="muted">{{ whereReviewed(reviewers) }}</span>
      </p>
    </section>
    <section v-if="preview.agents.length" :aria-label="t.agents">
      <h3>{{ t.agents }}</h3>
      <EventFold
        v-for="agent in preview.agents"
        :key="agent.name"
        :label="revealed(agent.name)"
        :subject="revealed(aboutAgent(agent))"
        :badge="t.standings[agent.standing]"
        :tone="agent.standing === 'missing' ? 'warn' : ''"
      >
        <pre v-if="agent.instructions" class="code" tabindex="0">{{ revealed(agent.instructions) }}</pre>
      </EventFold>
    </section>
    <section v-if="preview.calls.length" :aria-label="t.calls">
      <h3>{{ t.calls }}</h3>
      <p v-for="{ name, present } in preview.calls" :key="name" class="row">
        <code>{{ revealed(name) }}</code>
        <span class="badge" :class="{ warn: !present }">{{ t.standings[present ? "yours" : "missing"] }}</span>
      </p>
    </section>
    <section :aria-label="t.files">
      <h3>{{ t.files }}</h3>
      <EventFold
        v-for="{ path, size, executable, text } in preview.files.slice(0, shown)"
        :key="path"
        :label="revealed(path)"
        :subject="sizeOf(size)"
        :badge="executable ? t.executable : undefined"
      >
        <span v-if="text === null" class="muted">{{ t.notShown }}</span>
        <pre v-else class="code" tabindex="0">{{ revealed(text.replaceAll("\r\n", "\n")) }}</pre>
      </EventFold>
      <MoreButton v-model="shown" :total="preview.files.length" />
    </section>
    <section v-if="preview.left_out.length" :aria-label="t.leftOut">
      <h3>{{ t.leftOut }}</h3>
      <pre class="code" tabindex="0">{{ revealed(preview.left_out.join("\n")) }}</pre>
    </section>
    <section v-if="preview.warnings.length" :aria-label="t.warnings">
      <h3>{{ t.warnings }}</h3>
      <p class="note warn"><ServerText :text="revealed(preview.warnings.join('\n'))" /></p>
    </section>
    <p v-if="preview.auto_activate" class="muted">{{ t.autoActivate }}</p>
  </div>
</template>

<style scoped>
.preview,
section {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.85rem;
  font-size: 0.875rem;
}
section {
  gap: 0.2rem;
}
h3,
p {
  margin: 0;
  font-size: inherit;
}
.row {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0.15rem 0.5rem;
}
.row code {
  font-size: 0.8125rem;
}
.row .badge {
  max-width: 100%;
  white-space: normal;
}
/* No part of a command is behind a scroll bar. */
.whole {
  max-height: none;
}
section :deep(summary strong) {
  flex: 0 1 auto;
}
</style>
