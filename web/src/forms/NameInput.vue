<script setup lang="ts">
/**
 * A box for a key or an id. Other things refer to a name, so none that it passes through while it is typed may count.
 * It is finished by Enter, by Ctrl+S, or by going on to something else in the page.
 */
import { onBeforeUnmount, useTemplateRef, watchPostEffect } from "vue";

/** With a `refusal`, the form around it can't be submitted. */
const props = defineProps<{ refusal?: string | null }>();
const text = defineModel<string>({ required: true });
const emit = defineEmits<{ finish: [] }>();
const box = useTemplateRef("box");
watchPostEffect(() => box.value?.setCustomValidity(props.refusal ?? ""));
let isPressingCanvas = false;
let isGone = false;

const finish = () => isGone || emit("finish");

function onKey(event: KeyboardEvent): void {
  const saves = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s";
  if (saves || (event.key === "Enter" && !event.isComposing)) finish();
}

/** When the window loses the focus the box keeps it, and the user will be back. */
const onBlur = () => isPressingCanvas || document.activeElement === box.value || finish();

/** A renaming redraws the stage, which would drop a drag or a click on it. So that ends first, and is carried along. */
function onPress({ target }: PointerEvent): void {
  isPressingCanvas = document.activeElement === box.value && (target as Element).closest(".vue-flow") !== null;
}

function onRelease(): void {
  if (!isPressingCanvas) return;
  setTimeout(() => {
    isPressingCanvas = false;
    finish();
  });
}

const listening = new AbortController();
const options = { capture: true, signal: listening.signal };
addEventListener("pointerdown", onPress, options);
addEventListener("pointerup", onRelease, options);
addEventListener("pointercancel", onRelease, options);
onBeforeUnmount(() => {
  // The press chose another stage.
  if (isPressingCanvas) finish();
  isGone = true;
  listening.abort();
});
</script>

<template>
  <input ref="box" v-model="text" class="field" autocomplete="off" spellcheck="false" @keydown="onKey" @blur="onBlur" />
</template>
