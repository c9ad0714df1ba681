<script setup lang="ts">
import ModalDialog from "../ui/ModalDialog.vue";
import { t } from "./messages";

const ROLES = ["next", "back", "case", "branch", "error"] as const;
defineEmits<{ close: [] }>();
</script>

<template>
  <ModalDialog :title="t.help" class="help" @close="$emit('close')">
    <p tabindex="-1" autofocus>{{ t.mouse }}</p>
    <dl>
      <template v-for="[keys, action] in t.keys" :key="keys">
        <dt>
          <kbd>{{ keys }}</kbd>
        </dt>
        <dd>{{ action }}</dd>
      </template>
    </dl>
    <ul>
      <li v-for="(name, doer) in t.doers" :key="doer" :data-doer="doer">{{ name }}</li>
    </ul>
    <ul>
      <li v-for="role in ROLES" :key="role" :data-route="role">
        <svg width="32" height="8" aria-hidden="true"><path class="stroke" d="M0 4h32" /></svg> {{ t.roles[role] }}
      </li>
    </ul>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.close }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
dialog.help {
  width: 36rem;
  font-size: 0.875rem;
}
p {
  outline: none;
}
dl {
  display: grid;
  grid-template-columns: auto 1fr;
  gap: 0.15rem 1rem;
}
dt {
  white-space: nowrap;
}
dd {
  margin: 0;
}
kbd {
  font: inherit;
  font-weight: 600;
}
ul {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.5rem 0.75rem;
  padding: 0;
  list-style: none;
}
li[data-doer] {
  padding: 0.2rem 0.6rem;
  border: var(--outline) var(--tint);
  border-radius: var(--corners);
}
</style>
