import { messages } from "../i18n";

export const t = messages({
  en: {
    copy: "Copy",
    copied: "Copied",
    selected: "Selected: copy it by hand",
    image: (name: string) => (name ? `[Image: ${name}]` : "[Image]"),
  },
  zh: {
    copy: "复制",
    copied: "已复制",
    selected: "已选中，请手动复制",
    image: (name: string) => (name ? `[图片：${name}]` : "[图片]"),
  },
});
