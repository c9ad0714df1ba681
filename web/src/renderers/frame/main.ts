/** Runs inside the sandbox: takes a renderer and its data from the page, shows it, and says how tall it is. */

import { createApp, h, Suspense } from "vue";
import base from "../../styles/base.css?inline";
import theme from "../../styles/theme.css?inline";
import type { FromFrame, ToFrame } from "../protocol";
import { compile } from "./compile";

const page = parent.parent;
const root = document.body.appendChild(document.createElement("div"));
let shown = false;

const post = (message: FromFrame) => page.postMessage(message, "*");
const fail = (error: unknown) => post({ type: "failed", reason: error instanceof Error ? error.message : `${error}` });

function measure(): void {
  if (shown) post({ type: "height", pixels: Math.ceil(document.documentElement.getBoundingClientRect().height) });
}

function addStyle(css: string): void {
  document.head.appendChild(document.createElement("style")).textContent = css;
}

/** A content security policy does not cover WebRTC. A new frame would have it again, so none may run a script. */
function removeWebRtc(): void {
  for (const name of Object.getOwnPropertyNames(window)) {
    if (/^(webkit|moz)?RTC/.test(name)) Reflect.deleteProperty(window, name);
  }
  const policy = { httpEquiv: "Content-Security-Policy", content: "script-src 'unsafe-eval'" };
  document.head.append(Object.assign(document.createElement("meta"), policy));
}

function show(source: string, output: unknown): void {
  const { component, css } = compile(source);
  addStyle(css);
  const onResolve = () => {
    shown = true;
    measure();
  };
  const app = createApp(() => h(Suspense, { onResolve }, () => h(component, { output })));
  app.config.errorHandler = fail;
  app.mount(root);
}

addEventListener("message", ({ source, data }: MessageEvent<ToFrame>) => {
  if (source !== page) return;
  if (data.type === "look") {
    document.documentElement.dataset.theme = data.theme;
    document.documentElement.lang = data.language;
    return measure();
  }
  try {
    show(data.source, JSON.parse(data.json));
  } catch (error) {
    fail(error);
  }
});
addEventListener("error", (event) => {
  // Without an `error` it is the browser's own notice, such as that of a resize loop.
  if (event.error != null) fail(event.error);
  event.preventDefault();
});
addEventListener("unhandledrejection", (event) => {
  fail(event.reason);
  event.preventDefault();
});
// Following a link would only leave the browser's error page in the frame.
addEventListener("click", (event) => (event.target as Element).closest?.("a[href]") && event.preventDefault());

removeWebRtc();
addStyle(`${theme}${base}body { padding: 0.65rem 0.85rem; overflow-wrap: anywhere; }`);
new ResizeObserver(measure).observe(document.documentElement);
post({ type: "ready" });
