// The factors of a study and the table of its conditions. Only `state` is sent, and it comes back with a refusal.
//
// A row is a stored condition, or a new copy of one. `at` says which level of each factor it belongs to, and `edits`
// has the cells that were changed here. A change of levels copies or removes rows, so that their other cells survive.
import { asText, blank, button, copy, cross, editor, element, parse, same } from "./condition_editors.js";

const LONGEST_LEVEL = 32;
const form = document.querySelector("form.conditions");
const { catalog, most, ...opened } = parse(document.getElementById("as-opened").textContent);
const refusal = document.getElementById("refusal");
const sent = parse(form.elements.table.value || "null");
const isStored = (row) => opened.rows.some(({ source }) => source === row.source);
const isOutdated = sent && !(sent.columns.every((key) => key in catalog) && sent.rows.every(isStored));
const state = sent && !isOutdated ? sent : firstState();
const faults = opened.faults.map(([place, key, text]) => ({ row: state.rows[place], key, text }));
let isEdited = Boolean(sent);

function valueOf(row, key) {
  return key in row.edits ? row.edits[key] : key in row.cells ? row.cells[key] : catalog[key].value;
}

function firstState() {
  const rows = opened.rows.map((row) => ({ ...row, opened_name: row.name, edits: {}, at: {} }));
  const factors = opened.factors.map((key) => {
    const levels = [];
    for (const row of rows) {
      if (!levels.some((level) => same(level, row.cells[key]))) levels.push(copy(row.cells[key]));
      row.at[key] = levels.findIndex((level) => same(level, row.cells[key]));
    }
    return { key, levels };
  });
  // A name that a person gave stays, and new factors are added to it. Any other name follows the levels.
  for (const row of rows) {
    const made = factors.map((factor) => levelName(factor, row));
    const isMade = rows.length === 1 || same(made.toSorted(), row.name.split(", ").toSorted());
    Object.assign(row, { stem: isMade ? "" : row.name, named: isMade ? [] : opened.factors, is_fixed: row.sessions > 0 });
  }
  return { factors, columns: opened.columns, rows, removed: [] };
}

function inWords(spec, value) {
  const label = spec.choices?.find(([each]) => same(each, value))?.[1];
  if (label) return label;
  if (value === null || typeof value !== "object" || value.rawJSON) return asText(value) || "none";
  const items = Object.values(value);
  if (Array.isArray(value) && items.length && items.every((each) => typeof each !== "object")) return items.join(" / ");
  return items.length ? `${items.length} ${items.length === 1 ? "row" : "rows"}` : "none";
}

function levelName({ key, levels }, row) {
  const spec = catalog[key].editor, words = inWords(spec, valueOf(row, key));
  const isShared = Object.values(catalog).filter((each) => each.editor.label === spec.label).length > 1;
  const label = isShared ? catalog[key].label.replace(": ", " ") : spec.label;
  const isAlike = levels.filter((level) => inWords(spec, level) === words).length > 1;
  if (isAlike || words.length > LONGEST_LEVEL || /[\n,]/.test(words)) return `${label} #${row.at[key] + 1}`;
  return spec.kind === "number" ? `${label} ${words}` : `${label}: ${words}`;
}

function rename(row) {
  const own = state.factors.filter(({ key }) => !row.named.includes(key)).map((factor) => levelName(factor, row));
  if (!row.is_fixed) row.name = [row.stem, ...own].filter(Boolean).join(", ").slice(0, 200) || row.opened_name;
}

function set(row, key, value) {
  row.edits[key] = copy(value);
  if (same(value, key in row.cells ? row.cells[key] : catalog[key].value)) delete row.edits[key];
  isEdited = true;
  if (key in row.at) rename(row);
}

function refuse(message) {
  Object.assign(refusal, { textContent: message, hidden: false }).scrollIntoView({ block: "nearest" });
}

function changed() {
  isEdited = refusal.hidden = true;
  state.rows.forEach(rename);
  drawFactors();
  drawTable();
}

// Returns whether the rows were removed. A condition that has sessions never is.
function remove(rows) {
  const played = rows.find((row) => row.sessions);
  if (played) refuse(`“${played.name}” has sessions, so it cannot be removed.`);
  else if (rows.length === state.rows.length) refuse("The study needs at least one condition.");
  else {
    state.removed.push(...rows.filter((row) => !row.is_new).map((row) => row.source));
    state.rows = state.rows.filter((row) => !rows.includes(row));
    return true;
  }
  return false;
}

function nextLevel(spec, levels) {
  const last = levels.at(-1);
  if (spec.kind === "choice") return blank(spec, levels);
  if (spec.kind !== "number") return copy(last);
  const next = +(+last + (levels.length > 1 ? last - levels.at(-2) : Number.isInteger(+last) ? 1 : 0.1)).toFixed(6);
  return spec.is_decimal ? String(next) : next;
}

function addLevel(factor) {
  const { key, levels } = factor, first = Math.min(...state.rows.map((row) => row.at[key]));
  const sources = state.rows.filter((row) => row.at[key] === first), count = state.rows.length + sources.length;
  if (count > most) return refuse(`That would make ${count} conditions. The limit is ${most}.`);
  levels.push(nextLevel(catalog[key].editor, levels));
  for (const source of sources) {
    const row = { ...copy(source), is_new: true, is_fixed: false, sessions: 0, url: "" };
    if (row.named.includes(key)) Object.assign(row, { stem: "", named: [] });
    row.at[key] = levels.length - 1;
    set(row, key, levels.at(-1));
    state.rows.push(row);
  }
  const place = (one, other) => state.factors.map((each) => one.at[each.key] - other.at[each.key]).find(Boolean) ?? 0;
  state.rows.sort(place);
  changed();
  [...form.querySelectorAll(`[data-key="${key}"] .together > :is(input, select, textarea)`)].at(-1)?.focus();
}

function removeLevel({ key, levels }, index) {
  if (!remove(state.rows.filter((row) => row.at[key] === index))) return;
  levels.splice(index, 1);
  for (const row of state.rows) if (row.at[key] > index) row.at[key] -= 1;
  changed();
}

function addFactor(key) {
  const factor = { key, levels: [copy(valueOf(state.rows[0], key))] };
  if (2 * state.rows.length > most) return refuse(`That would make more than ${most} conditions, which is the limit.`);
  state.factors.push(factor);
  if (!state.columns.includes(key)) state.columns.push(key);
  for (const row of state.rows) row.at[key] = 0;
  addLevel(factor);
}

function removeFactor({ key }) {
  const first = Math.min(...state.rows.map((row) => row.at[key]));
  if (!remove(state.rows.filter((row) => row.at[key] !== first))) return;
  state.factors = state.factors.filter((each) => each.key !== key);
  for (const row of state.rows) delete row.at[key];
  if (state.rows.every((row) => !(key in row.edits))) state.columns = state.columns.filter((each) => each !== key);
  changed();
}

function picker(text, offers, pick) {
  const select = element("select", { className: "picker", ariaLabel: text }, new Option(`${text}…`, ""));
  const keys = Object.keys(catalog).filter(offers);
  for (const label of new Set(keys.map((key) => catalog[key].heading))) {
    const options = keys.filter((key) => catalog[key].heading === label).map((key) => new Option(catalog[key].label, key));
    select.append(element("optgroup", { label }, ...options));
  }
  select.onchange = () => (pick(select.value), (select.value = ""));
  return select;
}

function drawFactors() {
  const line = (factor) => {
    const { key, levels } = factor, { label, editor: spec } = catalog[key];
    const level = (value, index) => {
      const control = editor({ ...spec, label: `${label}, level ${index + 1}` }, copy(value), (to) => {
        levels[index] = copy(to);
        for (const row of state.rows) if (row.at[key] === index) set(row, key, to);
        state.rows.forEach(rename);
        drawTable();
      });
      const away = cross(`Remove level ${index + 1} of ${label}`, () => removeLevel(factor, index));
      return element("span", { className: "together" }, control, away);
    };
    const more = button("Add a level", () => addLevel(factor));
    more.hidden = spec.kind === "choice" && levels.length >= spec.choices.length;
    const made = element("div", { className: "factor" }, element("b", {}, label));
    made.dataset.key = key;
    made.append(element("div", { className: "levels" }, ...levels.map(level), more));
    made.append(element("span", {}, button("Remove factor", () => removeFactor(factor), "link")));
    return made;
  };
  // A setting that already differs follows another factor, and one that some conditions lack cannot be crossed.
  const isEqual = (key) => state.rows.every((row) => same(valueOf(row, key), valueOf(state.rows[0], key)));
  const offers = (key) => !(key in state.rows[0].at) && !catalog[key].lacking.length && isEqual(key);
  document.getElementById("factors").replaceChildren(...state.factors.map(line), picker("Add a factor", offers, addFactor));
}

// A table inside a cell is folded, and is drawn when it is opened.
function cellEditor(key, label, value, change) {
  const spec = { ...catalog[key].editor, label };
  if (!spec.items && !spec.settings) return editor(spec, copy(value), change);
  const summary = element("summary", {}, inWords(spec, value).slice(0, 60));
  const fold = element("details", {}, summary);
  const edit = (to) => ((summary.textContent = inWords(spec, to).slice(0, 60)), change(to));
  fold.addEventListener("toggle", () => fold.append(editor(spec, copy(value), edit)), { once: true });
  return fold;
}

function marked(cell, row, fits) {
  const own = faults.filter((fault) => fault.row === row && fits(fault.key));
  const text = (fault) => (state.columns.includes(fault.key) ? "" : `${catalog[fault.key]?.label ?? "Name"}: `) + fault.text;
  if (own.length) cell.append(element("ul", { className: "errorlist" }, ...own.map((fault) => element("li", {}, text(fault)))));
  return cell;
}

function drawRow(row, place) {
  const name = editor({ kind: "text", label: `Name of condition ${place + 1}` }, row.name, (to) => {
    Object.assign(row, { name: to, stem: to, named: state.factors.map(({ key }) => key) });
    isEdited = true;
  });
  const cell = (key) => {
    if (catalog[key].lacking.includes(row.source)) return element("td", {}, "–");
    const made = element("td", { className: key in row.edits && !row.is_new ? "edited" : "" });
    made.append(cellEditor(key, `${catalog[key].label} in condition ${place + 1}`, valueOf(row, key), (to) => {
      set(row, key, to);
      made.className = "edited";
      name.value = row.name;
    }));
    return marked(made, row, (faulty) => faulty === key);
  };
  const sessions = row.sessions ? `${row.sessions} session${row.sessions > 1 ? "s" : ""}` : row.is_new ? "New" : "";
  const away = cross(`Remove condition ${place + 1}`, () => remove([row]) && changed());
  away.disabled = row.sessions > 0 || state.rows.length === 1;
  const ends = [
    sessions && element("span", { className: "badge" }, sessions),
    row.url && element("a", { href: row.url }, "All settings"),
  ];
  const head = marked(element("th", { scope: "row" }, name), row, (key) => !state.columns.includes(key));
  return element("tr", {}, head, ...state.columns.map(cell), element("td", {}, ...ends.filter(Boolean), away));
}

// The first row sets a column in every condition. A factor's column is set by its levels.
function rowOfAll(drawRows) {
  const cell = (key) => {
    if (key in state.rows[0].at) return element("td", {}, element("span", { className: "hint" }, "By its levels"));
    const rows = state.rows.filter((row) => !catalog[key].lacking.includes(row.source));
    const value = valueOf(rows[0] ?? state.rows[0], key);
    const control = cellEditor(key, `${catalog[key].label} in all conditions`, value, (to) => {
      for (const row of rows) set(row, key, to);
      drawRows();
    });
    if (rows.some((row) => !same(valueOf(row, key), value))) {
      if (control.matches("details")) control.firstChild.textContent = "Varies";
      else Object.assign(control, { value: "", placeholder: "Varies" });
    }
    return element("td", {}, Object.assign(control, { required: false }));
  };
  const head = element("th", { scope: "row" }, "All conditions");
  return element("tr", { className: "all" }, head, ...state.columns.map(cell), element("td"));
}

function drawTable() {
  const labels = ["Name", ...state.columns.map((key) => catalog[key].label)];
  const head = element("tr", {}, ...labels.map((label) => element("th", { scope: "col" }, label)), element("td"));
  const body = element("tbody"), drawRows = () => body.replaceChildren(...state.rows.map(drawRow));
  const hasOwnColumns = state.rows.length > 1 && state.columns.length > state.factors.length;
  const all = hasOwnColumns ? [element("tbody", {}, rowOfAll(drawRows))] : [];
  const addColumn = (key) => (state.columns.push(key), drawTable());
  const more = picker("Change another setting", (key) => !state.columns.includes(key), addColumn);
  drawRows();
  const table = element("table", { className: "plain" }, element("thead", {}, head), ...all, body);
  document.getElementById("grid").replaceChildren(table, more);
  const sizes = state.factors.map(({ levels }) => levels.length), count = state.rows.length;
  const isCrossed = sizes.length > 1 && sizes.reduce((product, size) => product * size) === count;
  document.getElementById("count").textContent =
    `${isCrossed ? `${sizes.join(" × ")} = ` : ""}${count} condition${count > 1 ? "s" : ""}`;
}

form.addEventListener("submit", () => (form.elements.table.value = JSON.stringify(state)));
form.addEventListener("click", (event) => {
  const isLeaving = isEdited && event.target.closest("a");
  if (isLeaving && !confirm("Your changes are not saved yet. Leave without them?")) event.preventDefault();
});
drawFactors();
drawTable();
if (isOutdated) refuse("A condition or a game was deleted meanwhile, so the table starts again from what is stored.");
