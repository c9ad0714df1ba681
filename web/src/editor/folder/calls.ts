import { ask } from "../../api/client";
import type { Schemas } from "../../api/types";

type Document = Schemas["Document"];

/** `text` is null for what can't be edited as text. */
export interface Content {
  text: string | null;
  executable: boolean;
}

/** The folder of one workflow, on the server. */
export function folderOf(name: string) {
  const at = `/workflows/${encodeURIComponent(name)}`;
  return {
    document: () => ask<Document>("GET", at),
    /** Null if `document` lists no such file. */
    async read(path: string, document: Pick<Document, "files">): Promise<Content | null> {
      const listed = document.files.find((file) => file.path === path);
      if (!listed) return null;
      const { text } = await ask<Schemas["FileText"]>("GET", `${at}/file`, { query: { path } });
      return { text, executable: listed.executable };
    },
    write: (path: string, content: Content, hash: string) =>
      ask<Document>("PUT", `${at}/file`, { query: { path }, body: { ...content, hash } }),
    remove: (path: string, hash: string) => ask<Document>("DELETE", `${at}/file`, { query: { path, hash } }),
  };
}
