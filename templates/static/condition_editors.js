// Controls for a setting's value, built from the descriptions of portal/design/condition_editors.py.
// `editor(spec, value, set)` returns an element, which calls `set` with the whole new value after each edit.
const FIRST_ROWS = 50;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (text, onclick, className = "button quiet small") =>
  element("button", { type: "button", className, onclick }, text);
export const cross = (ariaLabel, onclick) => Object.assign(button("×", onclick, "remove"), { ariaLabel, title: ariaLabel });
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const asLabel = (name) => name.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());
const asName = (label) => (label.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? []).join("_");
export const asText = (value) => String(value?.rawJSON ?? value ?? "");

// A whole number too large for JavaScript, such as a seed, keeps its digits.
const exact = (number, written) =>
  /^-?[1-9]\d*$/.test(written) && !Number.isSafeInteger(number) && JSON.rawJSON ? JSON.rawJSON(written) : number;
export const parse = (json) =>
  JSON.parse(json, (_, value, context) => (typeof value === "number" ? exact(value, context?.source) : value));
export const copy = (value) => parse(JSON.stringify(value));

// The value that a new row starts with. A choice takes the first option that is not among `taken`.
export function blank(spec, taken = []) {
  if (spec.kind === "choice") {
    return (spec.choices.find(([value]) => !taken.some((each) => same(each, value))) ?? spec.choices[0])?.[0] ?? "";
  }
  if (spec.kind === "tuple") return spec.items.map((each) => blank(each));
  return { list: [], events: [], personas: [], pairs: {} }[spec.kind] ?? "";
}

// The one table of rows that can be added and removed. `cells(row, index)` gives a row's controls.
function table({ rows, head = () => [], cells, fresh, changed, noun = "row", tools = [], check = () => {} }) {
  const box = element("div", { className: "rows-editor" });
  let shown = FIRST_ROWS;
  const edited = () => {
    changed();
    box.draw();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const add = button(`Add ${noun}`, () => {
    shown = Math.max(shown, rows.push(fresh()));
    edited();
    box.querySelector(":scope > div > table > tbody > tr:last-child :is(input, select, textarea)")?.focus();
  });
  const line = (row, index) => {
    const remove = cross(`Remove ${noun} ${index + 1}`, () => (rows.splice(index, 1), edited(), add.focus()));
    return element("tr", {}, ...[...cells(row, index), remove].map((cell) => element("td", {}, cell)));
  };
  box.draw = () => {
    const headings = element("tr", {}, ...head().map((each) => element("th", {}, each)));
    const body = element("tbody", {}, ...rows.slice(0, shown).map(line));
    const more = rows.length > shown ? [button(`Show more of the ${rows.length}`, () => ((shown *= 4), box.draw()))] : [];
    const grid = element("div", {}, element("table", {}, element("thead", {}, headings), body));
    box.replaceChildren(...(rows.length ? [grid] : []), element("p", {}, add, ...(rows.length ? tools : []), ...more));
    check(box);
  };
  box.edited = edited;
  box.addEventListener("input", () => check(box));
  box.draw();
  return box;
}

// An editor of `holder[key]`.
const bound = (spec, holder, key, changed) => editor(spec, holder[key], (value) => ((holder[key] = value), changed()));

// Two equal names would become one, so the browser refuses them.
function refuseTwice(controls, names, message) {
  controls.forEach((control, at) => control.setCustomValidity(names.indexOf(names[at]) < at ? message : ""));
}
const column = (box, number) => box.querySelectorAll(`:scope > div > table > tbody > tr > td:nth-child(${number}) > *`);

const ANY = [
  ["Text", { kind: "text" }, (value) => typeof value === "string"],
  ["Number", { kind: "number" }, (value) => typeof value === "number" || value?.rawJSON],
  ["Yes or no", { kind: "choice", choices: [[true, "yes"], [false, "no"]] }, (value) => typeof value === "boolean"],
  ["List", { kind: "list", items: [{ kind: "any" }] }, Array.isArray],
  ["Group of fields", { kind: "pairs", items: [{ kind: "text", label: "Field" }, { kind: "any" }] }, () => true],
];

const KINDS = {
  text: (spec, value, set) => element("input", { type: "text", value: asText(value), oninput: (e) => set(e.target.value) }),
  long: (spec, value, set) => element("textarea", { rows: 2, value: asText(value), oninput: (e) => set(e.target.value) }),

  number(spec, value, set) {
    const read = (text) => (text === "" ? (spec.is_optional ? null : "") : spec.is_decimal ? text : exact(+text, text));
    const oninput = (event) => set(read(event.target.value));
    return element("input", { type: "number", step: "any", required: !spec.is_optional, value: asText(value), oninput });
  },

  choice(spec, value, set) {
    const choices = [...spec.choices];
    if (!choices.some(([each]) => same(each, value))) choices.push([value, `${asText(value)} (not in the list)`]);
    const options = choices.map(([each, label]) => element("option", { selected: same(each, value) }, label));
    return element("select", { oninput: (event) => set(choices[event.target.selectedIndex][0]) }, ...options);
  },

  model(spec, value, set) {
    const text = asText(value), bar = text.lastIndexOf("|");
    const items = [{ ...spec, kind: "choice", label: "Endpoint" }, { kind: "text", label: "Model" }];
    const parts = [text.slice(0, Math.max(bar, 0)).trim(), text.slice(bar + 1).trim()];
    const made = KINDS.tuple({ items }, parts, ([at, model]) => set(at ? `${at} | ${model}` : model));
    made.lastChild.placeholder = "Model";
    return made;
  },

  tuple: (spec, value, set) =>
    element("span", { className: "together" }, ...spec.items.map((each, at) => bound(each, value, at, () => set(value)))),

  any(spec, value, set) {
    const inner = (kind, start) => editor({ label: "Value", ...ANY[kind][1] }, start, set);
    const first = ANY.findIndex(([, , fits]) => fits(value ?? ""));
    const choices = ANY.map(([label], at) => [at, label]);
    const kinds = editor({ kind: "choice", label: "Kind of value", choices }, first, (kind) => {
      set(blank(ANY[kind][1]));
      kinds.nextSibling.replaceWith(inner(kind, blank(ANY[kind][1])));
    });
    return element("span", { className: "together" }, kinds, inner(first, value ?? ""));
  },

  list(spec, rows, set) {
    const item = { label: spec.label, ...spec.items[0] }, changed = () => set(rows);
    const cells = (_, index) => [bound(item, rows, index, changed)];
    return table({ rows, cells, changed, fresh: () => blank(item, rows) });
  },

  pairs(spec, value, set) {
    const rows = Object.entries(value), changed = () => set(Object.fromEntries(rows));
    const names = () => rows.map(([name]) => name);
    return table({
      rows,
      changed,
      head: () => spec.items.map((each) => each.label ?? ""),
      cells: (row) => spec.items.map((each, at) => Object.assign(bound(each, row, at, changed), at ? {} : { required: true })),
      fresh: () => [blank(spec.items[0], names()), blank(spec.items[1])],
      check: (box) => refuseTwice(column(box, 1), names(), "This is in the table twice."),
    });
  },

  events(spec, value, set) {
    const rows = value.flatMap(({ round, ...changes }) => Object.entries(changes).map((change) => [round, ...change]));
    const choices = Object.entries(spec.settings).map(([name, each]) => [name, each.label]);
    const start = (name) => copy(spec.settings[name].default);
    const changed = () => {
      const events = new Map();
      for (const [round, name, to] of rows) events.set(round, { round, ...events.get(round), [name]: to });
      set([...events.values()]);
    };
    const cells = (row) => {
      const valueEditor = () => bound({ ...spec.settings[row[1]], label: "New value" }, row, 2, changed);
      let shown = valueEditor();
      const setting = bound({ kind: "choice", label: "Setting", choices }, row, 1, () => {
        row[2] = start(row[1]);
        shown.replaceWith((shown = valueEditor()));
        changed();
      });
      return [bound({ kind: "number", label: "From round" }, row, 0, changed), setting, shown];
    };
    return table({
      rows,
      cells,
      changed,
      noun: "event",
      head: () => ["From round", "Setting", "New value"],
      fresh: () => [rows.at(-1)?.[0] ?? 2, choices[0][0], start(choices[0][0])],
      check: (box) => refuseTwice(column(box, 2), rows.map((row) => `${row[0]} ${row[1]}`), "That round sets this twice."),
    });
  },

  personas(spec, value, set) {
    const columns = [...new Set(["name", ...value.flatMap(Object.keys)])];
    const rows = value.map((row) => columns.map((name) => row[name] ?? ""));
    const changed = () => set(rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]]))));
    const heading = (name, at) => {
      if (!at) return "Name";
      const typed = editor({ kind: "text", label: `Heading of column ${at + 1}` }, asLabel(name), (label) => {
        columns[at] = asName(label);
        changed();
      });
      const remove = () => ([columns, ...rows].forEach((each) => each.splice(at, 1)), box.edited());
      Object.assign(typed, { required: true, placeholder: "Heading, such as Age" });
      return element("span", { className: "together" }, typed, cross(`Remove column ${at + 1}`, remove));
    };
    const more = element("select", { ariaLabel: "Add a column" }, new Option("Add a column…"), new Option("Of your own"));
    more.append(...spec.columns.map((name) => new Option(asLabel(name))));
    more.oninput = () => {
      columns.push(spec.columns[more.selectedIndex - 2] ?? "");
      rows.forEach((row) => row.push(""));
      more.selectedIndex = 0;
      box.edited();
      box.querySelector("th:last-child input").focus();
    };
    const cell = (row, name, at) => {
      const plain = { kind: asText(row[at]).length > 40 || /\n/.test(row[at]) ? "long" : "text" };
      return bound({ ...(name === "model" ? spec.items[0] : plain), label: asLabel(name) || "Value" }, row, at, changed);
    };
    const box = table({
      rows,
      changed,
      noun: "persona",
      tools: [more],
      head: () => columns.map(heading),
      cells: (row) => columns.map((name, at) => cell(row, name, at)),
      fresh: () => columns.map(() => ""),
      check: (within) => {
        const headings = within.querySelectorAll("th input");
        refuseTwice([{ setCustomValidity() {} }, ...headings], columns, "Another column has this heading.");
      },
    });
    return box;
  },
};

export function editor(spec, value, set) {
  const made = KINDS[spec.kind](spec, value ?? (spec.is_optional && !spec.items ? value : blank(spec)), set);
  if (!made.matches("input, select, textarea")) made.role = "group";
  made.ariaLabel = spec.label ?? "Value";
  return made;
}

// A browser cannot point at a faulty control inside a closed fold.
document.addEventListener("invalid", ({ target }) => {
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}, true);
