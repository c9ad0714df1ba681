<script setup lang="ts">
import { computed, nextTick, ref, useId, useTemplateRef } from "vue";
import { ApiError } from "../api/client";
import type { Reply, Request } from "../api/types";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import InputField from "../workflow/InputField.vue";
import { t } from "./messages";
import type { Purpose } from "./purpose";
import QuorumState from "./QuorumState.vue";
import { coverageOf, isAboutWorkflow } from "./remembering";
import RequestSubject from "./RequestSubject.vue";
import { mayApprove } from "./rights";
import { fieldsShown, fieldsToSend, type Typed } from "./typed";

const props = defineProps<{
  request: Request;
  purpose: Purpose;
  typed: Typed;
  send: (reply: Reply) => Promise<void>;
}>();
const emit = defineEmits<{ type: [typed: Typed] }>();
const id = useId();
const card = useTemplateRef("card");
const type = (change: Partial<Typed>) => emit("type", { ...props.typed, ...change });
const text = computed({ get: () => props.typed.text, set: (text) => type({ text }) });
const note = computed(() => text.value.trim() || null);
const fields = computed(() => fieldsShown(props.request, props.typed));
const fill = (name: string, text: string) => type({ fields: [...new Map(props.typed.fields).set(name, text)] });
const problems = ref(new Map<string, string>());
const attempt = useAttempt();
const editable = computed(() => props.purpose === "approval" && Object.keys(props.request.fields).length > 0);
const coverage = computed(() => coverageOf(props.request));

async function focus(selector: string) {
  await nextTick();
  card.value?.querySelector<HTMLElement>(selector)?.focus();
}

function mark(wrong: [string, string][]) {
  problems.value = new Map(wrong);
  void focus("[aria-invalid=true]");
}

const answer = (reply: Reply) =>
  attempt.run(async () => {
    problems.value = new Map();
    try {
      await props.send(reply);
    } catch (error) {
      const wrong = Object.entries((error instanceof ApiError && error.fields) || {});
      if (!wrong.length || wrong.some(([name]) => !Object.hasOwn(props.request.fields, name))) throw error;
      mark(wrong);
    }
  });

function approve() {
  const fields = fieldsToSend(props.request, props.typed);
  // The server reads an empty number as none given, and would run with the old one.
  const emptied = Object.keys(fields).filter((name) => !fields[name] && props.request.fields[name]?.type !== "string");
  if (emptied.length) mark(emptied.map((name) => [name, t.empty]));
  else void answer({ approve: true, text: note.value, fields });
}

function toggleEditing() {
  type({ editing: !props.typed.editing, fields: [] });
  problems.value = new Map();
  void focus("[aria-invalid]");
}
</script>

<template>
  <section ref="card" class="card" :aria-labelledby="`${id} ${id}-about`" :aria-busy="attempt.pending">
    <header>
      <span :id class="badge warn">{{ t.kinds[purpose] }}</span>
      <span :id="`${id}-about`" class="muted"><slot /></span>
    </header>
    <p v-if="request.replaces.length" class="note error" role="alert">{{ t.askedAgain }}</p>
    <RequestSubject :request :purpose :editing="typed.editing" />
    <div v-if="request.topic" class="muted advice">
      <div v-for="line in t.advice[request.topic]" :key="line"><ServerText :text="line" /></div>
    </div>
    <QuorumState :request />
    <template v-if="purpose === 'question'">
      <div v-if="request.options.length" class="row">
        <button
          v-for="(option, index) in request.options"
          :key="index"
          v-steady
          class="button"
          @click="answer({ text: option })"
        >
          {{ (request.strict && t.options[option]) || option }}
        </button>
      </div>
      <form v-if="!request.strict" class="row" @submit.prevent="answer({ text })">
        <input v-model="text" class="field" :aria-label="t.yourAnswer" :placeholder="t.yourAnswer" />
        <button v-steady class="button primary" :disabled="!note">{{ t.answer }}</button>
      </form>
    </template>
    <form v-else class="fields" @submit.prevent="approve">
      <InputField
        v-for="(spec, name) in mayApprove(request) && (purpose === 'form' || typed.editing) ? request.fields : {}"
        :key="name"
        :name="String(name)"
        :spec
        :error="problems.get(String(name))"
        :lines="typed.editing || spec.type === 'string' || spec.type === 'object'"
        :changing="typed.editing"
        :model-value="fields.get(String(name))"
        @update:model-value="fill(String(name), $event)"
      />
      <!-- The note goes with either answer, so Enter in it adds a line and decides nothing. -->
      <textarea
        v-model="text"
        class="field"
        :rows="Math.min(text.split('\n').length, 8)"
        :aria-label="t.note"
        :placeholder="t.note"
      />
      <div class="row">
        <template v-if="mayApprove(request)">
          <button v-steady class="button primary">
            {{ isAboutWorkflow(request) ? t.allowWorkflow : t.yes[purpose] }}
          </button>
          <button v-if="editable" class="button" type="button" @click="toggleEditing">
            {{ typed.editing ? t.undo : t.edit }}
          </button>
          <button
            v-if="coverage"
            v-steady
            class="button"
            type="button"
            :aria-describedby="`${id}-coverage`"
            @click="answer({ approve: true, text: note, remember: true })"
          >
            {{ t.allowAlways }}
          </button>
          <button
            v-if="request.prefixes"
            v-steady
            class="button quiet"
            type="button"
            @click="answer({ approve: true, text: note, remember_all: true })"
          >
            {{ t.allowAll }}
          </button>
        </template>
        <button v-steady class="button danger" type="button" @click="answer({ approve: false, text: note })">
          {{ purpose === "signOff" ? t.sendBack : t.refuse }}
        </button>
      </div>
      <div v-if="coverage" :id="`${id}-coverage`" class="muted">{{ t.wouldCover(coverage) }}</div>
    </form>
    <p v-if="attempt.problem" class="note error" role="alert">
      {{ t.notTaken }} <ServerText :text="attempt.problem" />
    </p>
  </section>
</template>

<style scoped>
.card,
.fields {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
  overflow-wrap: anywhere;
}
.card {
  margin-top: 0.6rem;
  border-color: var(--warn);
}
textarea {
  resize: vertical;
}
.advice {
  font-size: 0.875rem;
}
.danger {
  margin-left: auto;
}
[aria-busy="true"] .button {
  opacity: 0.45;
}
header {
  display: flex;
  align-items: baseline;
  gap: 0.5rem;
  font-size: 0.8125rem;
}
.row {
  display: flex;
  flex-wrap: wrap;
  gap: 0.5rem;
}
.row .field {
  flex: 1 1 10rem;
  width: auto;
  min-width: 0;
}
</style>
