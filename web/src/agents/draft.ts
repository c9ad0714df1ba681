import { computed, onUnmounted, reactive, ref, shallowRef, watch } from "vue";
import { reasonOf } from "../api/client";
import type { Problem } from "../forms/form";
import { type AgentDocument, agentsApi, type AgentText } from "./api";
import { isDirty, unchanged, type Work } from "./work";

const PAUSE = 250;

/** An agent as it stands in the form: its problems, and saving it. */
export function useAgentDraft(work: Work) {
  const problems = shallowRef<Problem[]>(work.saved.problems);
  const text = computed<AgentText>(() => ({ source: work.source, agent: work.agent }));
  const dirty = computed(() => isDirty(work));
  /** Goes up when the form's content is replaced, so that its fields start anew. */
  const generation = ref(0);

  let timer: ReturnType<typeof setTimeout> | undefined;
  async function validate(): Promise<void> {
    const asked = text.value;
    const found = await agentsApi.validate(asked).then(
      ({ problems }) => problems,
      (error): Problem[] => [{ level: "error", message: reasonOf(error) }],
    );
    if (asked === text.value) problems.value = found;
  }
  watch(text, () => {
    clearTimeout(timer);
    timer = setTimeout(validate, PAUSE);
  });
  onUnmounted(() => clearTimeout(timer));
  if (dirty.value) void validate();

  function replace(parts: Partial<Work>): void {
    Object.assign(work, parts);
    generation.value++;
  }

  async function save(sent: AgentText): Promise<void> {
    const { source } = await agentsApi.validate(sent);
    const saved: AgentDocument = await agentsApi.save(work.name.trim(), { hash: work.saved.hash, source });
    if (sent === text.value) Object.assign(work, unchanged(saved), { rows: work.rows });
    // What was typed meanwhile stays, as unsaved work.
    else Object.assign(work, { saved, name: saved.name, source: work.agent ? saved.source : work.source });
  }

  return reactive({ problems, text, dirty, generation, validate, replace, save });
}
