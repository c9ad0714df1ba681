/** The files of drafts, which name them by id. Where IndexedDB is blocked or full, they last until a reload. */

import { createStore, del, delMany, get, keys, set } from "idb-keyval";
import { newKey } from "../api/client";

const inPage = new Map<string, File>();
let store: ReturnType<typeof createStore> | undefined;

async function inStore<Result>(work: (opened: NonNullable<typeof store>) => Promise<Result>) {
  try {
    return await work((store ??= createStore("handrail", "files")));
  } catch {
    return undefined;
  }
}

export function keepFile(file: File): string {
  const id = newKey();
  inPage.set(id, file);
  void inStore((opened) => set(id, file, opened));
  return id;
}

export const keptFile = async (id: string): Promise<File | undefined> =>
  inPage.get(id) ?? inStore((opened) => get<File>(id, opened));

export function dropFile(id: string): void {
  inPage.delete(id);
  void inStore((opened) => del(id, opened));
}

export function dropFilesUnless(isUsed: (id: string) => boolean): void {
  void inStore(async (opened) => {
    const unused = (await keys<string>(opened)).filter((id) => !isUsed(id));
    await delMany(unused, opened);
  });
}
