<script setup lang="ts">
import { ref } from "vue";
import { useDraft } from "../ui/drafts";
import FeedbackDialog from "./FeedbackDialog.vue";
import { t } from "./messages";

const props = defineProps<{
  /** Null once the visit takes no feedback. An open dialog then stays, with its text. */
  runId: string | null;
  conversation: string | null;
  visit: string;
  /** The draft is kept under this, so it is still there if the stage is redone meanwhile. */
  stage: string;
  name: string;
  /** For a report: what is selected in it, which may be nothing. */
  passage?: string;
}>();
const draft = useDraft(`feedback.${props.stage}`, { text: "", passage: "" }, props.conversation);
/** As it was when the dialog opened: the run may move on. */
const about = ref<{ runId: string; visit: string } | null>(null);
const sent = draft.drop;

function open(runId: string) {
  if (props.passage || !draft.value.text) draft.value.passage = props.passage ?? "";
  about.value = { runId, visit: props.visit };
}
</script>

<template>
  <div v-if="runId || about">
    <!-- Pressing it must not clear the selection. -->
    <button
      v-if="runId"
      class="button small"
      :class="passage ? 'primary' : 'quiet'"
      aria-haspopup="dialog"
      @mousedown.prevent
      @click="open(runId)"
    >
      {{ passage ? t.giveOnPassage : draft.text ? t.goOn : t.give }}
    </button>
    <FeedbackDialog
      v-if="about"
      v-bind="about"
      v-model:text="draft.text"
      v-model:passage="draft.passage"
      :name
      :quotes="passage !== undefined || Boolean(draft.passage)"
      :sent
      @close="about = null"
    />
  </div>
</template>
