// A list with data-insert writes its placeholder into the text that was last edited in the same card or form.
const TEXTS = "[name$=text], [name$=introduction], [name$=-options], [name$=-rows], [name$=explanation], [name=title]";
let last = null;

document.addEventListener("focusin", ({ target }) => target.matches(TEXTS) && (last = target));
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-insert]") || !target.value) return;
  const scope = target.closest("[data-inserts], form");
  const field = scope.contains(last) ? last : scope.querySelector("[name$=text], [name$=introduction]");
  const [start, end] = field === last ? [field.selectionStart, field.selectionEnd] : Array(2).fill(field.value.length);
  field.setRangeText(`{${target.value}}`, start, end, "end");
  target.value = "";
  field.focus();
  field.dispatchEvent(new Event("input", { bubbles: true }));
});
