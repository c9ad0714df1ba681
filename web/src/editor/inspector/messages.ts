import { messages } from "../../i18n";

export const t = messages({
  en: {
    workflow: "Workflow",
    stage: (id: string) => `Stage ${id}`,
    id: "Id",
    idHint: "Routes and expressions follow when you change it.",
    name: "Name",
    nameHint: "To rename it, duplicate it in the library.",
    entry: "First stage",
    makeEntry: "Start here",
    remove: "Delete stage",
    broken: "The source can't be read. Mend it to go on editing here.",
  },
  zh: {
    workflow: "工作流",
    stage: (id) => `阶段 ${id}`,
    id: "ID",
    idHint: "修改后，路线和表达式会随之更新。",
    name: "名称",
    nameHint: "如需改名，请在库中复制一份。",
    entry: "起始阶段",
    makeEntry: "从这里开始",
    remove: "删除阶段",
    broken: "源文件无法解析。修正后才能在这里继续编辑。",
  },
});
