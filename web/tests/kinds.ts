/** Kinds of stage, in the form in which the server describes them. */
import type { Kind, RouteKey } from "../src/canvas/kinds";

export const way = (key: string, more: Partial<RouteKey> = {}): RouteKey => ({
  key,
  label: key,
  prefix: "",
  listed: false,
  condition: null,
  offered: true,
  ...more,
});

const NEXT = way("next", { listed: true, condition: "when" });
const ERROR = way("on_error", { prefix: "goto:" });

export const kind = (model: string, routes: RouteKey[], expressions: string[][], more: Partial<Kind> = {}): Kind => ({
  model,
  label: model,
  hint: "",
  icon: "",
  doer: "engine",
  start: null,
  gist: [],
  gated: false,
  routes: [...routes, NEXT, ERROR],
  references: [],
  expressions: [["if"], ["with", "*"], ...expressions],
  ...more,
});

export const KINDS = {
  chat: kind("Stage", [], [], { gated: true, routes: [NEXT] }),
  review: kind("ReviewStage", [], [], { routes: [NEXT, way("reject_to"), ERROR] }),
  command: kind("CommandStage", [], [["confirm"], ["idempotency_key"]]),
  switch: kind(
    "SwitchStage",
    [way("cases", { listed: true, condition: "if" }), way("default")],
    [["cases", "*", "if"]],
  ),
  parallel: kind("ParallelStage", [way("branches", { listed: true })], []),
  loop: kind("LoopStage", [way("body")], [["until"], ["for_each"]]),
  set: kind("SetStage", [], [["vars", "*"]]),
  wait: kind("WaitStage", [], [["until"]]),
  evidence: kind("EvidenceStage", [], [], { references: ["from"] }),
  report_qa: kind("ReportQaStage", [], []),
  agent: kind("AgentStage", [], [], { gated: true }),
  mail: kind("MailStage", [way("if_bounced", { label: "bounced" })], [["unless"]], { references: ["attach"] }),
};
