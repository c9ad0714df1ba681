import { messages } from "../../i18n";

export const t = messages({
  en: {
    changes: "Changes",
    same: "No differences.",
    emptyFile: "The file is empty.",
    endingsOnly: "Only the line endings or the byte order mark differ.",
    unchanged: (count: number) => `Show ${count} unchanged lines`,
  },
  zh: {
    changes: "改动",
    same: "没有差异。",
    emptyFile: "文件为空。",
    endingsOnly: "仅换行符或字节顺序标记不同。",
    unchanged: (count) => `显示 ${count} 行未改动的内容`,
  },
});
