<script setup lang="ts">
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import { compare } from "./calls";
import { t } from "./messages";

/** For the dialog that deletes a workflow: the files that its draft changes, if it has one. */
const props = defineProps<{ name: string }>();
const files = useFetched(() => compare(props.name, "published", "draft"));
</script>

<template>
  <FetchProblem :of="files" />
  <div v-if="files.value?.length" class="note warn">
    {{ t.draftChanges }}
    <ul>
      <li v-for="{ path } in files.value" :key="path">
        <code>{{ path }}</code>
      </li>
    </ul>
  </div>
</template>

<style scoped>
ul {
  margin: 0.25rem 0 0;
  padding-left: 1.25rem;
}
</style>
