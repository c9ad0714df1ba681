import type { Schemas, Session } from "../api/types";
import { keptFile } from "../ui/draftFiles";
import { t } from "./messages";

export interface Attached {
  id: string;
  name: string;
  size: number;
}

export function sizeOf(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} kB` : `${Number((bytes / 1e6).toFixed(1))} MB`;
}

/** Why a message can't take `file` as well as `others`, if it can't. */
export function objectionTo(file: File, others: Attached[], limits: Session): string | null {
  if (others.length >= limits.max_attachments) return t.tooMany(file.name, limits.max_attachments);
  const total = others.reduce((sum, other) => sum + other.size, file.size);
  return total > limits.max_attached_bytes ? t.tooLarge(file.name, sizeOf(limits.max_attached_bytes)) : null;
}

export async function encodeKept({ id, name }: Attached): Promise<Schemas["Upload"]> {
  const file = await keptFile(id);
  if (!file) throw new Error(t.unreadable(name));
  return encode(file);
}

export function encode(file: File): Promise<Schemas["Upload"]> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(t.unreadable(file.name)));
    reader.readAsDataURL(file);
  });
}
