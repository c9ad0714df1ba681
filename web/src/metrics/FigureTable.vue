<script setup lang="ts">
defineProps<{ label: string; headings: string[] }>();
</script>

<template>
  <div class="wide" role="region" :aria-label="label" tabindex="0">
    <table>
      <thead>
        <tr>
          <th v-for="heading in headings" :key="heading" scope="col" class="muted">{{ heading }}</th>
        </tr>
      </thead>
      <tbody>
        <slot />
      </tbody>
    </table>
  </div>
</template>

<style scoped>
.wide {
  overflow-x: auto;
}
table {
  width: 100%;
  border-collapse: collapse;
  font-size: 0.875rem;
  font-variant-numeric: tabular-nums;
}
table :deep(:is(th, td)) {
  padding: 0.4rem 0.75rem 0.4rem 0;
  border-bottom: 1px solid var(--border);
  font-weight: 400;
  text-align: start;
  vertical-align: top;
}
table :deep(tbody th) {
  min-width: 8rem;
  overflow-wrap: anywhere;
}
thead th {
  word-break: keep-all;
  font-size: 0.8125rem;
}
</style>
