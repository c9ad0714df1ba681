<script setup lang="ts">
import AppIcon from "../ui/AppIcon.vue";
import { type Step, wordFor } from "./steps";

defineProps<{ state: Step["state"]; busy: boolean }>();
</script>

<template>
  <span class="mark" :class="state === 'current' && busy ? 'spinner' : state" role="img" :aria-label="wordFor(state)">
    <AppIcon v-if="state === 'done' || state === 'reused'" name="check" />
    <AppIcon v-else-if="state === 'overridden'" name="chevron" />
    <AppIcon v-else-if="state === 'undone'" name="undo" />
    <AppIcon v-else-if="state === 'failed' || state === 'rejected' || state === 'cancelled'" name="close" />
  </span>
</template>

<style scoped>
.mark {
  display: inline-grid;
  flex: none;
  place-content: center;
  width: 1rem;
  height: 1rem;
  border-radius: 50%;
  font-size: 0.625rem;
}
.ahead,
.undone {
  border: 1.5px solid var(--border-strong);
}
.skipped {
  border: 1.5px dashed var(--border-strong);
}
.current {
  border: 5px solid var(--accent);
}
.done {
  background: var(--accent);
  color: var(--on-accent);
}
.reused {
  border: 1.5px solid var(--accent);
  color: var(--accent);
}
.waiting {
  border: 5px solid var(--warn);
}
.failed {
  background: var(--danger);
  color: var(--bg);
}
.cancelled {
  border: 1.5px solid var(--border-strong);
}
.overridden,
.rejected {
  background: var(--warn);
  color: var(--bg);
}
</style>
