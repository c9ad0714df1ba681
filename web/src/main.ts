import { createApp } from "vue";
import "./styles/theme.css";
import "./styles/base.css";
import { applyAppearance } from "./shell/appearance";
import AppRoot from "./shell/AppRoot.vue";

applyAppearance();
createApp(AppRoot).mount("#app");
