<script setup lang="ts">
import LineIcon from "./LineIcon.vue";

const PATHS = {
  agent: "M5 9h14v10H5zM12 9V5M9.5 13v2M14.5 13v2",
  attach: "M20 11l-8.5 8.5a5 5 0 0 1-7-7L13 4a3.4 3.4 0 0 1 5 5l-8.5 8.5a1.7 1.7 0 0 1-2.5-2.5l7.5-7.5",
  changes: "M12 4v10M7 9h10M7 19h10",
  check: "M5 13l4 4L19 7",
  chevron: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  down: "M12 5v14M6 13l6 6 6-6",
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5 12h1M11.5 12h1M18 12h1",
  plus: "M12 5v14M5 12h14",
  runs: "M4 6h8M8 12h9M13 18h7",
  settings: "M4 8h9M17 8h3M4 16h3M11 16h9M15 5v6M9 13v6",
  undo: "M9 5l-5 5 5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  up: "M12 19V5M6 11l6-6 6 6",
  workflow: "M4 4h7v6H4zM13 14h7v6h-7zM7.5 10v7H13",
};
defineProps<{ name: keyof typeof PATHS }>();
</script>

<template>
  <LineIcon :path="PATHS[name]" />
</template>
