<script setup lang="ts">
import { onUnmounted } from "vue";
import { Editing } from "../editor/editing";
import EditorFrame from "../editor/EditorFrame.vue";
import { linkTo } from "../shell/address";
import { goTo } from "../shell/navigation";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import { keeperOf, plans } from "./calls";
import { t } from "./messages";

const props = defineProps<{ plan: string; candidate: string }>();
const opened = useFetched(async () => {
  const keeper = keeperOf(props.plan, props.candidate);
  const [plan, document] = await Promise.all([plans.read(props.plan), plans.candidate(props.plan, props.candidate)]);
  return {
    title: plan.candidates.find(({ id }) => id === props.candidate)?.title,
    chat: linkTo(plan.conversation_id),
    editing: plan.status === "ready" ? Editing.open(document, keeper) : null,
  };
});
onUnmounted(() => opened.value?.editing?.close());

const back = () => goTo(opened.value!.chat);
</script>

<template>
  <EditorFrame v-if="opened.value?.editing" :editing="opened.value.editing">
    <template #title>
      <strong class="clipped">{{ opened.value.title }}</strong>
    </template>
    <template #finish>
      <button class="button primary small" @click="back">{{ t.back }}</button>
    </template>
  </EditorFrame>
  <div v-else class="centered">
    <template v-if="opened.value">
      <p>{{ t.closed }}</p>
      <a class="button" :href="opened.value.chat">{{ t.back }}</a>
    </template>
    <LoadingPart v-else-if="opened.pending" />
    <FetchProblem v-else :of="opened" />
  </div>
</template>

<style scoped>
.centered {
  flex: 1;
}
</style>
