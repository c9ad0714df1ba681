import { messages } from "../i18n";

export const t = messages({
  en: {
    loading: "Loading…",
    notLoaded: "This part of Handrail didn't load",
    whyNotLoaded: "The server may be out of reach, or it was updated after you opened this page.",
    reload: "Reload",
    retry: "Try again",
    cancel: "Cancel",
    tooSoon: "That click did nothing, because the page had just changed. Check, then click again.",
  },
  zh: {
    loading: "正在加载…",
    notLoaded: "Handrail 的这一部分未能加载",
    whyNotLoaded: "可能是无法连接服务器，或服务器在你打开本页面后已更新。",
    reload: "重新加载",
    retry: "重试",
    cancel: "取消",
    tooSoon: "页面刚刚有变化，这次点击未生效。请确认后再点一次。",
  },
});
