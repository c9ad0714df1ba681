import { messages } from "../i18n";

export const t = messages({
  en: {
    drawnBy: (name: string) => `Output, shown by the workflow's ${name}.vue`,
    output: "Output",
    plain: "Show plain data",
    rendered: "Show rendered",
    again: "Try again",
    loading: "Loading the renderer",
    empty: "No output",
    failed: (reason: string) => `The renderer failed, so this is the plain data. ${reason}`,
    silent: "It did not answer in time.",
    notText: "Its file is not text, or is larger than 1 MB.",
  },
  zh: {
    drawnBy: (name: string) => `输出（由工作流的 ${name}.vue 显示）`,
    output: "输出",
    plain: "显示原始数据",
    rendered: "显示渲染结果",
    again: "重试",
    loading: "正在加载渲染器",
    empty: "没有输出",
    failed: (reason: string) => `渲染器出错，以下是原始数据。${reason}`,
    silent: "它没有及时响应。",
    notText: "它的文件不是文本，或超过了 1 MB。",
  },
});
