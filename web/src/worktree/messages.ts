import { messages } from "../i18n";

export const t = messages({
  en: {
    choose: "Work in a worktree",
    chooseHint: "It gets a new branch from the last commit, and your checkout stays as it is.",
    inNewChat: "The run opens in a new chat.",
    busy: (workflow: string) =>
      `${workflow} is under way in this workspace. Without a worktree, two runs would change each other's files.`,
  },
  zh: {
    choose: "在独立工作树中工作",
    chooseHint: "从最近一次提交创建新分支，你的工作目录保持不变。",
    inNewChat: "运行将在新对话中打开。",
    busy: (workflow: string) => `${workflow} 正在此工作目录中运行。若不使用工作树，两次运行会改动彼此的文件。`,
  },
});
