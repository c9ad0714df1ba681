import { computed, onUnmounted, reactive, ref, shallowRef, watch } from "vue";
import { reasonOf } from "../api/client";
import type { Problem } from "../forms/form";
import { same } from "../forms/values";
import { type AgentDocument, agentsApi, type AgentText } from "./api";

const PAUSE = 250;

/** An agent as it stands in the form, with its problems. `agent` is null while only its source can be edited. */
export function useDraft(opened: AgentDocument) {
  const saved = shallowRef(opened);
  const name = ref(opened.name);
  const agent = shallowRef(opened.agent);
  const source = ref(opened.source);
  const problems = shallowRef<Problem[]>(opened.problems);
  const text = computed<AgentText>(() => ({ source: source.value, agent: agent.value }));
  const dirty = computed(
    () =>
      name.value !== saved.value.name || source.value !== saved.value.source || !same(agent.value, saved.value.agent),
  );

  let timer: ReturnType<typeof setTimeout> | undefined;
  async function validate(): Promise<void> {
    const asked = text.value;
    const found = await agentsApi
      .validate(asked)
      .catch((error): Problem[] => [{ level: "error", message: reasonOf(error) }]);
    if (asked === text.value) problems.value = found;
  }
  watch(text, () => {
    clearTimeout(timer);
    timer = setTimeout(validate, PAUSE);
  });
  onUnmounted(() => clearTimeout(timer));

  function adopt(document: AgentDocument): void {
    saved.value = document;
    [name.value, agent.value, source.value] = [document.name, document.agent, document.source];
    problems.value = document.problems;
  }

  async function save(hash = saved.value.hash): Promise<void> {
    const sent = text.value;
    const change = sent.agent ? { agent: sent.agent } : { source: sent.source };
    const document = await agentsApi.save(name.value.trim(), { hash, ...change });
    if (sent === text.value) return adopt(document);
    // What was typed meanwhile stays, as unsaved work.
    saved.value = document;
    name.value = document.name;
    if (agent.value) source.value = document.source;
  }

  return reactive({ saved, name, agent, source, problems, text, dirty, validate, adopt, save });
}
