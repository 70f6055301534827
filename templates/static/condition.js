// A condition's form: its tables, the buttons of its prompts, the marks on its folds and the live preview.
import { asLabel, button, editor, element, parse } from "./condition_editors.js";

const preview = document.getElementById("preview");
const form = preview.closest("form");
const answers = JSON.parse(document.getElementById("answers").textContent);
let timer, latest = 0, isEdited = false;

async function refresh() {
  const asked = ++latest;
  const response = await fetch(preview.dataset.url, { method: "POST", body: new FormData(form) }).catch(() => null);
  const html = response?.ok && !response.redirected ? await response.text() : "The preview could not be updated.";
  if (asked === latest) preview.innerHTML = html;
}

// The stored value is written only on an edit, so that an untouched setting comes back exactly as it was.
for (const stored of form.querySelectorAll("[data-editor]")) {
  const set = (value) => (stored.value = JSON.stringify(value));
  stored.after(editor(JSON.parse(stored.dataset.editor), parse(stored.value || "null"), set));
}

// Buttons put the game's placeholders and the personas' columns into a prompt, and a list puts in an earlier answer.
function inserters(prompt, columns) {
  const insert = (name) => {
    prompt.setRangeText(`{${name}}`, prompt.selectionStart, prompt.selectionEnd, "end");
    prompt.focus();
    prompt.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const names = [...new Set([...prompt.dataset.placeholders.split(" "), ...columns])];
  const options = Object.entries(answers).map(([name, text]) => new Option(text.slice(0, 80), name));
  const earlier = element("select", { ariaLabel: "Insert an earlier answer", hidden: !options.length });
  earlier.append(new Option("An earlier answer…", ""), ...options);
  earlier.onchange = () => (insert(earlier.value), (earlier.value = ""));
  return [...names.map((name) => button(asLabel(name), () => insert(name), "chip")), earlier];
}

function offerPlaceholders() {
  const personas = form.elements.personas;
  const { columns = [] } = JSON.parse(personas?.dataset.editor ?? "{}");
  const own = JSON.parse(personas?.value || "[]").flatMap(Object.keys).filter((name) => name && !columns.includes(name));
  for (const prompt of form.querySelectorAll("[data-placeholders]")) {
    prompt.parentElement.querySelector(".chips")?.remove();
    prompt.after(element("p", { className: "chips" }, "Insert:", ...inserters(prompt, own)));
  }
}

// A setting that only some networks use is shown with those, and whenever it was refused.
function showWhatApplies() {
  for (const row of form.querySelectorAll("[data-networks]:not(.errors)")) {
    const { network } = form.elements;
    row.hidden = Boolean(network) && !row.dataset.networks.split(" ").includes(network.value);
  }
}

form.addEventListener("input", ({ target }) => {
  isEdited = true;
  target.closest(".fold")?.querySelector(".unsaved").removeAttribute("hidden");
  if (target.closest(".field-personas")) offerPlaceholders();
  showWhatApplies();
  clearTimeout(timer);
  timer = setTimeout(refresh, 400);
});
form.addEventListener("click", (event) => {
  const isLeaving = isEdited && event.target.closest(".switch a");
  if (isLeaving && !confirm("Your changes are not saved yet. Leave without them?")) event.preventDefault();
});
offerPlaceholders();
showWhatApplies();
