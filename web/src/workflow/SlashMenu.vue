<script setup lang="ts">
import { computed, nextTick, ref, shallowRef, useId, watch } from "vue";
import { api, session } from "../api/client";
import type { ListedWorkflow } from "../api/types";
import type { Conversation } from "../chat/conversation";
import type { Unsent } from "../composer/unsent";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { type Choice, choicesFor, commandsOf, workflowLine } from "./choices";
import ChoiceList from "./ChoiceList.vue";
import { t } from "./messages";
import StartForm from "./StartForm.vue";
import WorkflowPreview from "./WorkflowPreview.vue";

const props = defineProps<{ conversation: Conversation; unsent: Unsent }>();
const box = computed(() => props.unsent.box);
const text = computed({ get: () => box.value.text, set: (typed) => (box.value.text = typed) });
const id = useId();
const library = shallowRef<ListedWorkflow[]>([]);
const listing = useAttempt();
const active = ref(0);
const dismissedAt = ref<string | null>(null);
const form = computed(() => {
  const workflow = library.value.find(({ name }) => name === box.value.form?.workflow);
  return workflow && box.value.form && { ...box.value.form, workflow };
});
let opener: Element | null = null;
let offersWorktree = false;
let listed = Promise.resolve();

const line = computed(() => workflowLine(text.value));
const commands = computed(() => commandsOf(session.value?.commands ?? {}));
const choices = computed(() =>
  form.value || dismissedAt.value === text.value ? null : choicesFor(text.value, commands.value, library.value),
);
const current = computed(() => choices.value?.[active.value]);
const aria = computed(() => ({
  "aria-autocomplete": "list" as const,
  "aria-haspopup": "listbox" as const,
  "aria-controls": choices.value?.length ? id : undefined,
  "aria-activedescendant": current.value && `${id}-${active.value}`,
  "aria-describedby": current.value?.workflow && `${id}-preview`,
}));

// The library is files that may have been edited since the menu was last open.
watch(
  () => text.value.startsWith("/") || box.value.form !== null,
  (slash) => {
    if (!slash || listing.pending) return;
    listed = listing.run(async () => {
      const { id, snapshot } = props.conversation;
      const asked = id && !snapshot?.worktree ? api.workspace(id).catch(() => null) : null;
      const [workflows, workspace] = await Promise.all([api.workflows(id), asked]);
      [library.value, offersWorktree] = [workflows, Boolean(workspace?.busy_with && !workspace.no_worktree)];
    });
  },
  { immediate: true },
);
// If all that match are broken, none is selected until the user asks to see why.
watch([text, library], () => (active.value = choices.value?.findIndex((it) => it.workflow?.ok !== false) ?? 0));
watch(text, (now) => now === dismissedAt.value || (dismissedAt.value = null));

function dismiss(): void {
  dismissedAt.value = text.value;
}

function complete(choice: Choice): void {
  const whole = !choice.workflow && !choice.needsMore;
  text.value = whole ? choice.text : `${choice.text} `;
  if (whole) dismissedAt.value = choice.text;
}

function choose(choice: Choice): void {
  if (!choice.workflow) complete(choice);
  else if (choice.workflow.ok) openForm(choice.workflow, "");
}

function openForm(workflow: ListedWorkflow, task: string): void {
  opener = document.activeElement;
  box.value.form = { workflow: workflow.name, task, line: text.value };
}

async function closeForm(): Promise<void> {
  box.value.form = null;
  await nextTick();
  (opener instanceof HTMLElement ? opener : document.getElementById("composer"))?.focus();
}

/** Opens the form if the text starts a workflow that needs inputs, or in a busy workspace. True if it must not be sent. */
function claim(): boolean {
  const workflow = library.value.find(({ name }) => name === line.value?.name);
  if (!form.value && workflow && (offersWorktree || Object.values(workflow.inputs).some((it) => it.required))) {
    openForm(workflow, line.value?.task ?? "");
  }
  return Boolean(form.value) && line.value !== null;
}

function onEnter(event: KeyboardEvent): boolean {
  if (line.value && listing.pending) {
    // What Enter means depends on the library, so it is pressed again when that has come.
    const [typed, box] = [text.value, event.target];
    void listed.then(() => text.value === typed && box?.dispatchEvent(new KeyboardEvent("keydown", event)));
    return true;
  }
  const choice = current.value;
  if (!choice) return claim();
  if (!choice.workflow && !choice.needsMore && choice.text === text.value) return false;
  choose(choice);
  return true;
}

function usesKey(event: KeyboardEvent): boolean {
  if (event.key === "Enter") return onEnter(event);
  if (event.key === "Escape" && choices.value) dismiss();
  else if (!choices.value?.length) return false;
  else if (event.key === "ArrowDown") active.value = (active.value + 1) % choices.value.length;
  else if (event.key === "ArrowUp") active.value = (active.value > 0 ? active.value : choices.value.length) - 1;
  else if (event.key === "Tab" && current.value) complete(current.value);
  else return false;
  return true;
}

function onKeydown(event: KeyboardEvent): boolean {
  const used = !(event.isComposing || event.shiftKey || event.altKey) && usesKey(event);
  if (used) event.preventDefault();
  return used;
}

defineExpose({ onKeydown, aria, claim, dismiss });
</script>

<template>
  <div class="slash-menu">
    <span class="sr-only" role="status">{{ choices ? t.choices(choices.length) : "" }}</span>
    <StartForm
      v-if="form"
      class="card sheet"
      :conversation
      :unsent
      :workflow="form.workflow"
      :task="form.task"
      @close="closeForm"
    />
    <div v-else-if="choices" class="card sheet menu" @mousedown.prevent>
      <p v-if="line && listing.problem" class="note error" role="alert"><ServerText :text="listing.problem" /></p>
      <div v-if="choices.length" class="panes">
        <ChoiceList :id v-model:active="active" :choices @choose="choose" @keydown="onKeydown" />
        <WorkflowPreview v-if="current?.workflow" :id="`${id}-preview`" :workflow="current.workflow" />
      </div>
      <p v-else-if="!listing.problem" class="empty muted">{{ listing.pending ? t.loading : t.noMatch }}</p>
      <p class="keys muted">{{ t.keys }}</p>
    </div>
  </div>
</template>

<style scoped>
.slash-menu {
  position: relative;
}
.sheet {
  position: absolute;
  z-index: 5;
  inset: auto 0 0.5rem;
  box-shadow: var(--shadow);
}
.menu {
  padding: 0;
  overflow: hidden;
}
.panes {
  display: flex;
  max-height: min(22rem, 55dvh);
}
.panes:has(> :nth-child(2)) {
  height: 22rem;
}
.panes > * {
  flex: 1 1 0;
  min-width: 0;
  min-height: 0;
  overflow-y: auto;
}
.panes > :nth-child(2) {
  border-left: 1px solid var(--border);
}
.empty {
  margin: 0;
  padding: 0.85rem 1rem;
}
.keys {
  margin: 0;
  padding: 0.3rem 1rem;
  border-top: 1px solid var(--border);
  font-size: 0.75rem;
}
@media (max-width: 40rem) {
  .panes {
    flex-direction: column;
  }
  .panes > :nth-child(2) {
    border-top: 1px solid var(--border);
    border-left: 0;
  }
  .keys {
    display: none;
  }
}
</style>
