<script setup lang="ts">
import { computed, inject, ref } from "vue";
import ModalDialog from "../ui/ModalDialog.vue";
import { BOARD, type Loose } from "./board";
import { roleTitle, t } from "./messages";
import { portsOf } from "./routes";

const props = defineProps<{ loose: Loose }>();
const emit = defineEmits<{ close: []; tie: [loose: Loose, to: string] }>();
const { stages } = inject(BOARD)!;
const ids = [...stages.value.keys()];
const ports = computed(() => portsOf(stages.value.get(props.loose.from)));
const role = ref(props.loose.role);
const to = ref(props.loose.route?.to ?? ids[(ids.indexOf(props.loose.from) + 1) % ids.length]!);

function submit() {
  emit("tie", { ...props.loose, role: role.value }, to.value);
  emit("close");
}
</script>

<template>
  <ModalDialog :title="t.routeFrom(loose.from)" @close="$emit('close')">
    <form @submit.prevent="submit">
      <label>
        {{ t.target }}
        <select v-model="to" class="field" :size="Math.max(2, Math.min(ids.length, 8))" @keydown.enter.prevent="submit">
          <option v-for="[id, stage] in stages" :key="id" :value="id">
            {{ stage.name && stage.name !== id ? `${id} (${stage.name})` : id }}
          </option>
        </select>
      </label>
      <fieldset v-if="!loose.route">
        <legend>{{ t.role }}</legend>
        <label v-for="port in ports" :key="port">
          <input v-model="role" type="radio" name="role" :value="port" /> {{ roleTitle(stages.get(loose.from), port) }}
        </label>
      </fieldset>
      <div class="actions">
        <button type="button" class="button" @click="$emit('close')">{{ t.cancel }}</button>
        <button class="button primary">{{ loose.route ? t.reconnect : t.connect }}</button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
fieldset {
  display: flex;
  flex-wrap: wrap;
  gap: 1rem;
  margin: 0.75rem 0 0;
  padding: 0;
  border: 0;
}
legend {
  padding: 0;
}
</style>
