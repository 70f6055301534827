// Binds a game's page to a view, through the data- attributes that docs/developing/writing-a-game.md lists.
// A view may hold players' and models' text. It only ever becomes text, or the value of an attribute that runs nothing.
const game = document.getElementById("game");
const labels = JSON.parse(document.getElementById("labels").textContent);
const BINDABLE = new RegExp(`^(${game.dataset.bindable})$`);
const PICTURE = /^pictures\/\w+\.png$/;
const FLAGS = ["checked", "disabled", "selected"];
const BOUND = "[data-text], [data-if], [data-unless], [data-phase], [data-closed-by], [data-value]";
const drawn = new WeakMap(); // for each <template>, its `rows` as JSON and the `nodes` that show them

const isBlank = (value) => !value || value.length === 0;
const isFor = (node, { step, role }) =>
  Object.entries({ step, role }).every(([key, name]) => node.dataset[key]?.split(" ").includes(name) ?? true);

// The parts for other steps and roles are taken out of the page, so their fields are neither sent nor reached.
const parts = [...game.querySelectorAll("[data-step], [data-role]")].map((node) => [node, new Comment()]);
export function showParts(state) {
  if (state.step === undefined) return;
  for (const [node, gap] of parts) isFor(node, state) ? gap.replaceWith(node) : node.replaceWith(gap);
}

function showText(node, value) {
  let shown = String(value ?? node.dataset.empty ?? "");
  if ("label" in node.dataset) shown = labels[shown.toLowerCase().replace(" ", "_")] ?? shown;
  if (shown === "[hidden by the researcher]") shown = game.dataset.hidden;
  if (node.textContent !== shown) node.textContent = shown;
  node.classList.toggle("absent", value == null);
}

function setAttribute(node, name, value) {
  if (!BINDABLE.test(name)) return;
  if (name === "src") value = node.matches("img") && PICTURE.test(value) ? game.dataset.base + value : null;
  if (FLAGS.includes(name)) value = isBlank(value) ? null : "";
  if (value == null) node.removeAttribute(name);
  else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
}

// True if a list was drawn anew, which empties any field in it.
export function fill(root, values, state) {
  const own = [...root.querySelectorAll("*")].filter((node) => !node.closest("[data-row]"));
  for (const node of own) {
    for (const { name, value: key } of [...node.attributes]) {
      if (name.startsWith("data-bind-")) setAttribute(node, name.slice("data-bind-".length), values[key]);
    }
    if (!node.matches(BOUND)) continue;
    const { text, value, if: when, unless, phase, closedBy } = node.dataset;
    if (text) showText(node, values[text]);
    if (value) node["defaultValue" in node ? "defaultValue" : "value"] = values[value] ?? ""; // What was typed stays.
    if (closedBy) node.disabled = values[closedBy].includes(Number(node.value));
    node.hidden = Boolean(
      (when && isBlank(values[when])) || (unless && !isBlank(values[unless])) || (phase && phase !== state.phase),
    );
  }
  const lists = own.filter((node) => node.matches("template[data-each]"));
  return lists.filter((template) => repeat(template, values[template.dataset.each] ?? [], state)).length > 0;
}

function repeat(template, rows, state) {
  const [before, json] = [drawn.get(template), JSON.stringify(rows)];
  if (before?.rows === json) return false;
  const nodes = rows.map((row) => {
    const copy = template.content.cloneNode(true);
    fill(copy, row instanceof Object && !Array.isArray(row) ? row : { item: row }, state);
    for (const node of copy.children) node.dataset.row = "";
    return [...copy.childNodes];
  });
  if ("newestFirst" in template.dataset) nodes.reverse();
  before?.nodes.forEach((node) => node.remove());
  template.after(...nodes.flat());
  drawn.set(template, { rows: json, nodes: nodes.flat() });
  return true;
}
