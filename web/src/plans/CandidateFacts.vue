<script setup lang="ts">
import { computed } from "vue";
import { counted, language } from "../i18n";
import { asText } from "../requests/typed";
import type { Candidate } from "./calls";
import { t } from "./messages";

const props = defineProps<{ candidate: Candidate }>();

/** Stages in parallel branches stand under the one that starts them. */
const steps = computed(() => {
  const found: { name: string; branches: string[] }[] = [];
  for (const { name, parallel } of props.candidate.steps) {
    const last = found.at(-1);
    if (parallel && last) last.branches.push(name);
    else found.push({ name, branches: [] });
  }
  return found;
});
const cost = computed(() => {
  const { calls, tokens, usd } = props.candidate.cost;
  const money = new Intl.NumberFormat(language.value, {
    style: "currency",
    currency: "USD",
    maximumSignificantDigits: 2,
  });
  return [t.calls(counted(calls), counted(tokens)), ...(usd === null ? [] : [money.format(usd)])].join(" · ");
});
const changes = computed(() =>
  (["added", "removed", "changed"] as const).flatMap((change) => {
    const names = props.candidate.differs?.[change];
    return names?.length ? [`${t.changes[change]}: ${names.join(", ")}`] : [];
  }),
);
const facts = computed(() => {
  const { roles, sources, inputs, risks } = props.candidate;
  return [
    { title: t.roles, lines: roles.length ? [roles.join(", ")] : [] },
    { title: t.sources, lines: sources },
    { title: t.given, lines: Object.entries(inputs).map(([name, value]) => `${name}: ${asText(value)}`) },
    { title: t.cost, lines: [cost.value] },
    { title: t.risks, lines: risks, tone: "risk" },
  ].filter(({ lines }) => lines.length);
});
</script>

<template>
  <dl>
    <div v-if="candidate.differs" class="differs">
      <dt>{{ t.differs }}</dt>
      <dd v-for="line in changes.length ? changes : [t.same]" :key="line">{{ line }}</dd>
    </div>
    <div>
      <dt>{{ t.steps }}</dt>
      <dd>
        <ol>
          <li v-for="({ name, branches }, index) in steps" :key="index">
            {{ name }}
            <template v-if="branches.length">
              <span class="muted">{{ t.inParallel }}</span>
              <ul>
                <li v-for="(branch, at) in branches" :key="at">{{ branch }}</li>
              </ul>
            </template>
          </li>
        </ol>
      </dd>
      <dd v-if="candidate.based_on" class="muted">{{ t.basedOn(candidate.based_on) }}</dd>
    </div>
    <div v-for="{ title, lines, tone } in facts" :key="title">
      <dt>{{ title }}</dt>
      <dd v-for="(line, index) in lines" :key="index" :class="tone" dir="auto">{{ line }}</dd>
    </div>
  </dl>
</template>

<style scoped>
dl {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
}
dl,
dd,
ol {
  margin: 0;
}
dt {
  color: var(--muted);
  font-weight: 600;
}
ol {
  padding-left: 1.4rem;
}
ul {
  padding-left: 0.5rem;
  border-left: 2px solid var(--accent);
  list-style: none;
}
.risk {
  color: var(--warn);
}
.risk + .risk {
  margin-top: 0.25rem;
}
.differs {
  padding: 0.4rem 0.6rem;
  border-radius: 8px;
  background: var(--accent-soft);
}
</style>
