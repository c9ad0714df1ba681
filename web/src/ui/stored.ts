/** The browser's storage may be blocked or full. The page then works on, and remembers nothing. */

export function recall(name: string): string | null {
  try {
    return localStorage.getItem(`handrail.${name}`);
  } catch {
    return null;
  }
}

export function remember(name: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(`handrail.${name}`);
    else localStorage.setItem(`handrail.${name}`, value);
  } catch {
    return;
  }
}

export function namesUnder(prefix: string): string[] {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(`handrail.${prefix}`));
    return names.map((name) => name.slice("handrail.".length));
  } catch {
    return [];
  }
}

export function forgetAll(prefix: string): void {
  for (const name of namesUnder(prefix)) remember(name, null);
}
