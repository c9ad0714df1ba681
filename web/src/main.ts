import { createApp } from "vue";
import "./styles/theme.css";
import "./styles/base.css";
import AppRoot from "./shell/AppRoot.vue";

createApp(AppRoot).mount("#app");
