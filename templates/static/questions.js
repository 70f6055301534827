// The questionnaire editor. Lists and tick boxes write into the form's fields, and each kind shows only its own.
const lists = JSON.parse(document.getElementById("lists").textContent);
const box = document.getElementById("questions");
const form = box.closest("form");
const field = (row, name) => form.elements[`${row.id}-${name}`];
const rows = () => [...box.children].filter((row) => !field(row, "DELETE").checked);
const linesOf = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const hasOptions = (kind) => lists.kindsWith.shuffle_options.includes(kind);
const described = (row) => {
  const [key, text, kind, options] = ["key", "text", "kind", "options"].map((name) => field(row, name).value);
  return { key, text, kind, options: linesOf(options) };
};

// A box for each option. A tick stays with its option while that is reworded.
function ticks(holder, options, chosen, store) {
  const before = JSON.parse(holder.dataset.options ?? "null");
  if (before && JSON.stringify(options) === holder.dataset.options) return;
  holder.dataset.options = JSON.stringify(options);
  const renamed = (label) => (before?.length === options.length ? options[before.indexOf(label)] : null);
  const kept = chosen.map((label) => (options.includes(label) ? label : renamed(label))).filter(Boolean);
  if (String(kept) !== String(chosen)) store(kept);
  const onchange = () => store([...holder.querySelectorAll(":checked")].map(({ value }) => value));
  const boxes = options.map((value) => make("input", { type: "checkbox", value, checked: kept.includes(value), onchange }));
  holder.replaceChildren(...boxes.map((tick) => make("label", {}, tick, " ", tick.value)));
}

function showRightAnswer(row) {
  const [{ kind, options }, correct] = [described(row), field(row, "correct")];
  if (!row.querySelector(".ticks")) correct.after(make("div", { className: "ticks" }));
  const holder = row.querySelector(".ticks");
  [correct.hidden, holder.hidden] = [hasOptions(kind), !hasOptions(kind)];
  correct.placeholder = kind === "text" ? "One accepted answer a line" : "A number";
  if (hasOptions(kind)) ticks(holder, options, linesOf(correct.value), (labels) => (correct.value = labels.join("\n")));
}

function showDependency(row, above) {
  const [stored, select, holder] = [field(row, "show_if"), ...["source", "meeting"].map((each) => row.querySelector(`[data-${each}]`))];
  const rule = () => JSON.parse(stored.value || "null");
  const change = (values) => (stored.value = JSON.stringify({ ...rule(), ...values }));
  const sources = [...new Map([...lists.earlier, ...above].map((each) => [each.key, each])).values()].filter(({ kind }) => kind !== "matrix");
  const source = sources.find(({ key }) => key === rule()?.question);
  const lost = rule() && !source ? [new Option("(a question that no longer comes earlier)", rule().question)] : [];
  const choices = [new Option("(always show it)", ""), ...sources.map(({ key, text }) => new Option(text || "(no wording yet)", key)), ...lost];
  if (choices.map(({ outerHTML }) => outerHTML).join("") !== select.innerHTML) select.replaceChildren(...choices);
  select.value = rule()?.question ?? "";
  if (rule()) select.closest(".dependency").hidden = false;
  row.querySelector("[data-depend]").hidden = !sources.length || !select.closest(".dependency").hidden;
  const isByOption = source && hasOptions(source.kind) && !("from" in rule() || "to" in rule());
  if (holder.dataset.of !== `${source?.key} ${source?.kind}`) {
    holder.dataset.of = `${source?.key} ${source?.kind}`;
    const limit = (end) => make("input", {
      type: "number", step: "any", ariaLabel: end, value: rule()[end] ?? "",
      oninput: ({ target }) => change({ [end]: target.value === "" ? undefined : Number(target.value) }),
    });
    if (!source) holder.replaceChildren();
    else if (isByOption) holder.replaceChildren("is answered with", make("span", { className: "choices" }));
    else holder.replaceChildren(...(source.kind === "text" ? ["is answered"] : ["is from", limit("from"), "up to", limit("to")]));
  }
  const boxes = holder.querySelector(".choices");
  if (boxes) ticks(boxes, source.options, rule().options ?? [], (options) => change({ options }));
}

function show() {
  const stage = form.elements.stage?.value;
  const above = [];
  for (const row of box.children) row.hidden = field(row, "DELETE").checked;
  for (const row of rows()) {
    const kind = field(row, "kind").value;
    for (const [name, kinds] of Object.entries(lists.kindsWith)) row.querySelector(`[data-field=${name}]`).hidden = !kinds.includes(kind);
    const [mayMark, isTicked] = [kind !== "matrix", field(row, "is_quiz").checked];
    row.querySelector("[data-field=is_quiz]").hidden = !mayMark || (stage === "probe" && !isTicked);
    row.querySelector("[data-marking]").hidden = !(mayMark && isTicked);
    row.querySelector("[data-field=required]").hidden = mayMark && isTicked;
    row.querySelector("[data-scale]").hidden = !["likert", "matrix"].includes(kind);
    field(row, "options").labels[0].textContent = kind === "slider" ? "Labels of its two ends, if any" : "Options, one a line";
    showRightAnswer(row);
    showDependency(row, above);
    above.push(described(row));
  }
  const quiz = document.getElementById("quiz");
  quiz.hidden = !quiz.querySelector(".errorlist") && !rows().some((row) => !row.querySelector("[data-marking]").hidden);
  for (const [name, only] of Object.entries({ part: "probe", rounds: "probe", seconds: "probe", rates_rounds: "after" })) {
    const entry = form.querySelector(`.heading-card [data-field=${name}]`);
    if (entry) entry.hidden = stage !== only && !entry.querySelector(".errorlist");
  }
}

const number = () => rows().forEach((row, index) => (field(row, "position").value = index + 1));

function add(values) {
  const total = form.elements["questions-TOTAL_FORMS"];
  box.insertAdjacentHTML("beforeend", document.getElementById("new-question").innerHTML.replaceAll("__prefix__", total.value++));
  const row = box.lastElementChild;
  const isFree = values.key && !rows().some((each) => field(each, "key").value === values.key);
  const key = isFree ? values.key : lists.draft + Math.random().toString(36).slice(2);
  for (const [name, value] of Object.entries({ kind: "likert", ...values, key })) {
    if (typeof value === "boolean") field(row, name).checked = value;
    else field(row, name).value = name === "show_if" ? JSON.stringify(value) : [value].flat().join("\n");
  }
  show();
  return row;
}

function addOfKind(kind, isQuiz) {
  const scale = { options: lists.scales.Agreement };
  const start = { likert: scale, matrix: scale, slider: { minimum: 0, maximum: 100 } }[kind];
  field(add({ kind, is_quiz: isQuiz, ...start }), "text").focus();
}

form.addEventListener("click", ({ target }) => {
  const [row, { add: kind, quiz, move, remove, depend }] = [target.closest(".question"), target.dataset];
  if (kind) addOfKind(kind, quiz !== undefined);
  else if (remove !== undefined) field(row, "DELETE").checked = true;
  else if (depend !== undefined) {
    row.querySelector(".dependency").hidden = false;
    row.querySelector("[data-source]").focus();
  } else if (move) {
    rows()[rows().indexOf(row) + Number(move)]?.[move > 0 ? "after" : "before"](row);
    number();
    target.focus();
  } else return;
  show();
});

form.addEventListener("input", ({ target }) => {
  const row = target.closest(".question");
  if (target.matches("[data-source]")) field(row, "show_if").value = target.value && JSON.stringify({ question: target.value });
  else if (target.matches("[data-scale]") && target.value) {
    field(row, "options").value = lists.scales[target.value].join("\n");
    target.value = "";
  } else if (target.id === "template" && target.value) {
    const { questions, title, introduction = "" } = lists.templates[target.value];
    form.elements.title.value ||= title;
    form.elements.introduction.value ||= introduction;
    for (const question of questions) add({ is_quiz: "correct" in question, ...question });
    target.value = "";
  } else if (target.name === "stage") {
    if (target.value !== "probe") form.elements.rounds.value = "";
    if (target.value !== "after") form.elements.rates_rounds.checked = false;
  }
  show();
});

// A page that comes back refused lists the stored rows first, whatever their positions.
const place = (row) => Number(field(row, "position").value || 1e9);
box.append(...[...box.children].sort((a, b) => place(a) - place(b)));
if (!box.children.length && new URLSearchParams(location.search).has("quiz")) addOfKind("choice", true);
show();
