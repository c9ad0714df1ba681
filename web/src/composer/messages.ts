import { messages } from "../i18n";

export const t = messages({
  en: {
    message: "Message",
    placeholder: "Message, or / for workflows",
    whileBusy: "Add a message",
    send: "Send",
    stop: "Stop",
    attach: "Attach files",
    drop: "Drop files to attach them",
    notSent: "Not sent.",
    retry: "Try again",
    remove: (name: string) => `Remove ${name}`,
    tooMany: (name: string, limit: number) => `${name} was left out: a message takes ${limit} files at most.`,
    tooLarge: (name: string, limit: string) => `${name} was left out: a message's files may come to ${limit} at most.`,
    unreadable: (name: string) => `${name} can't be read. It may be a folder, or have changed. Remove it to go on.`,
  },
  zh: {
    message: "消息",
    placeholder: "输入消息，或用 / 选择工作流",
    whileBusy: "补充消息",
    send: "发送",
    stop: "停止",
    attach: "添加附件",
    drop: "松开即可添加附件",
    notSent: "未发送。",
    retry: "重试",
    remove: (name: string) => `移除 ${name}`,
    tooMany: (name: string, limit: number) => `未添加 ${name}：每条消息最多 ${limit} 个文件。`,
    tooLarge: (name: string, limit: string) => `未添加 ${name}：每条消息的附件总共不能超过 ${limit}。`,
    unreadable: (name: string) => `无法读取 ${name}。它可能是文件夹，或已被修改。请移除后再发送。`,
  },
});
