<script setup lang="ts">
import { shallowRef, useTemplateRef } from "vue";
import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { linkToWorkflow } from "../shell/address";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";
import { t } from "./messages";

type Choice = Schemas["ExportChoice"];

/** It downloads at once if there is nothing to say. `prepare` saves an editor's changes, and gives false if it can't. */
const props = defineProps<{ name: string; prepare?: () => Promise<unknown> }>();
const attempt = useAttempt();
const choices = shallowRef<Choice[] | null>(null);
const direct = useTemplateRef("direct");

const pathOf = (version?: number | null) =>
  `/workflows/${encodeURIComponent(version ? `${props.name}@${version}` : props.name)}/export`;
const urlOf = ({ side, version }: Choice) => `/api${pathOf(version)}${side === "draft" ? "?draft=true" : ""}`;
const isPlain = ({ side, errors, left_out }: Choice) => side === "published" && !errors.length && !left_out.length;

const begin = () =>
  attempt.run(async () => {
    if ((await props.prepare?.()) === false) throw new Error(t.notSaved);
    const found = (await ask<Schemas["ExportChoices"]>("GET", `${pathOf()}/choices`)).choices;
    if (found.every(isPlain)) direct.value?.click();
    else choices.value = found;
  });

function close(): void {
  [choices.value, attempt.problem] = [null, ""];
}
</script>

<template>
  <button type="button" class="button quiet small" @click="begin">{{ t.export }}</button>
  <a ref="direct" :href="`/api${pathOf()}`" download hidden />
  <ModalDialog v-if="choices || attempt.problem" :title="t.exportTitle(name)" @close="close">
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <section v-for="choice in choices" :key="choice.side" :aria-label="t.sides[choice.side](choice.version)">
      <h3>{{ t.sides[choice.side](choice.version) }}</h3>
      <p class="muted">{{ t.aboutSides[choice.side] }}</p>
      <div v-if="choice.errors.length" class="note error" tabindex="0">
        {{ t.cannotExport }}
        <ul>
          <li v-for="(error, index) in choice.errors" :key="index"><ServerText :text="error" /></li>
        </ul>
      </div>
      <template v-else>
        <div v-if="choice.left_out.length" class="note warn" tabindex="0">
          {{ t.secretsLeftOut }}
          <ul>
            <li v-for="path in choice.left_out" :key="path">
              <code>{{ revealed(path) }}</code>
            </li>
          </ul>
        </div>
        <a class="button" :href="urlOf(choice)" download @click="close">{{ t.download }}</a>
      </template>
    </section>
    <div class="actions">
      <a v-if="!prepare && choices?.some((it) => it.errors.length)" class="button" :href="linkToWorkflow(name)">{{
        t.openToMend
      }}</a>
      <button type="button" class="button" @click="close">{{ t.cancel }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
section {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  font-size: 0.875rem;
}
section + section {
  margin-top: 1rem;
  padding-top: 1rem;
  border-top: 1px solid var(--border);
}
h3,
p,
ul {
  margin: 0;
  font-size: inherit;
}
ul {
  padding-inline-start: 1.1rem;
}
.note {
  max-height: 10rem;
  overflow-y: auto;
}
section .button {
  justify-self: start;
}
</style>
