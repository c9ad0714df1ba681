<script setup lang="ts">
import { ref } from "vue";
import FeedbackDialog from "./FeedbackDialog.vue";
import { t } from "./messages";

/** `passage` is for a report: what is selected in it, which may be nothing. */
const props = defineProps<{ runId: string; visit: string; name: string; passage?: string }>();
/** As it was when the dialog opened: the selection goes as the focus moves, and the run may move on. */
const about = ref<typeof props | null>(null);
</script>

<template>
  <div>
    <!-- Pressing it must not clear the selection. -->
    <button
      class="button small"
      :class="passage ? 'primary' : 'quiet'"
      aria-haspopup="dialog"
      @mousedown.prevent
      @click="about = { ...props }"
    >
      {{ passage ? t.giveOnPassage : t.give }}
    </button>
    <FeedbackDialog v-if="about" v-bind="about" @close="about = null" />
  </div>
</template>
