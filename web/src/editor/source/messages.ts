import { messages } from "../../i18n";

export const t = messages({
  en: {
    source: "Source of WORKFLOW.md",
    phrases: {} as Record<string, string>,
  },
  zh: {
    source: "WORKFLOW.md 的源码",
    /** CodeMirror's own words, by their English. */
    phrases: { Diagnostics: "问题", "No diagnostics": "没有问题", close: "关闭", "Control character": "控制字符" },
  },
});
