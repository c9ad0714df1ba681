/** For a control that goes away once its work is done, and would leave the keyboard nowhere. The inbox stands in. */
export async function thenFocusComposer(work: Promise<unknown>): Promise<void> {
  const control = document.activeElement;
  await work;
  const movedOn = document.activeElement !== control && document.activeElement !== document.body;
  // On a touch screen the focus would raise a keyboard.
  if (!movedOn && !matchMedia("(pointer: coarse)").matches)
    document.querySelector<HTMLElement>("#composer, #inbox")?.focus();
}
