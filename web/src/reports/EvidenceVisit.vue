<script setup lang="ts">
import { computed } from "vue";
import type { Conversation } from "../chat/conversation";
import { badgeOf } from "../engine/badge";
import StepVisit from "../engine/StepVisit.vue";
import type { Visit } from "../engine/visits";
import EventFold from "../workflow/EventFold.vue";
import EvidenceList from "./EvidenceList.vue";
import { ledgerOf, tallyOf } from "./ledgers";

const props = defineProps<{ visit: Visit; conversation: Conversation }>();
const ledger = computed(() => ledgerOf(props.visit));
</script>

<template>
  <EventFold v-if="ledger" :label="visit.name" :subject="tallyOf(ledger)" v-bind="badgeOf(visit, conversation)">
    <EvidenceList :ledger :stages="conversation.stages" />
  </EventFold>
  <StepVisit v-else :visit :conversation />
</template>
