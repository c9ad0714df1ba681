import { messages } from "../i18n";

export const t = messages({
  en: {
    offline: "The server couldn't be reached. Check that Handrail is running, then try again.",
    unexpected: (status: number) => `The server answered with status ${status}. Try again in a moment.`,
  },
  zh: {
    offline: "未能连接服务器。请确认 Handrail 正在运行，然后重试。",
    unexpected: (status: number) => `服务器返回了状态码 ${status}。请稍后重试。`,
  },
});
