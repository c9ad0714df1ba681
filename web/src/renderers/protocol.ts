/** What the page and a renderer's frame post to each other. */

export type ToFrame =
  | { type: "show"; source: string; json: string }
  /** Sent every second. A frame that is showing its output answers with its height. */
  | { type: "look"; theme: "light" | "dark"; language: string };

/** The renderer can post these too, so the page trusts nothing in them. */
export type FromFrame = { type: "ready" } | { type: "height"; pixels: number } | { type: "failed"; reason: string };
