// How every form of a participant is saved, sent and sent again.
//
// What is typed goes at once into a draft in the tab's sessionStorage, from which a reload restores it. A draft is sent
// until the site has replied, also after its form has closed and from the participant's later pages. Sending one twice
// is safe. The storage holds one participant's drafts: a page that is not theirs empties it, and so does their erasure.
const KEY = "forms";
const RETRY_MS = 700;
const TIMEOUT_MS = 10_000;
const KEPT_AFTER_SAVING_MS = 10_000; // A page that is loading may have been made before the save.
const { base, step, erased } = document.body.dataset;

// A draft has its form's `name`, `place`, `step` and `path`, the `fields` as they stood at `givenAt`, the names of those
// `edited` in this tab, and `savedAt` once the site has seen them. `handedIn` holds the fields that await a reply.
const drafts = new Map();
const openForms = new Map();
const underWay = new Set();
const dueAt = new Map();

function store() {
  try {
    if (base) sessionStorage.setItem(KEY, JSON.stringify({ base, drafts: [...drafts] }));
  } catch {} // Storage is blocked or full. Drafts are still sent, but do not outlast the page.
}

function load() {
  try {
    const kept = JSON.parse(sessionStorage.getItem(KEY));
    if (kept?.base !== base) return sessionStorage.clear();
    for (const [id, draft] of erased ? [] : kept.drafts) {
      const isPast = step && draft.step && draft.step !== step;
      if (!isPast || (draft.path && isUnsent(draft))) drafts.set(id, { ...draft, isClosed: isPast || draft.isClosed });
    }
  } catch {}
}

const isUnsent = (draft) => Boolean(draft.handedIn || !draft.savedAt);

// Enter also confirms an input method's candidate. Safari reports that only through key code 229.
export const isPlainEnter = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;

function bodyOf({ fields, handedIn, givenAt }) {
  const waited = Math.max(0, Math.ceil((Date.now() - givenAt) / 1000));
  return new URLSearchParams({ ...(handedIn ?? { ...fields, action: "save" }), waited });
}

// A request under the participant's link. It gives null if the site did not answer.
export async function request(path, options) {
  try {
    const reply = await fetch(path, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    if ([404, 410].includes(reply.status)) location.replace(base); // The visit is gone, or closed in this browser.
    if (reply.status > 400 && ![409, 413].includes(reply.status)) return null;
    const text = await reply.text();
    const isJson = reply.headers.get("Content-Type") === "application/json";
    return { status: reply.status, text, json: isJson ? JSON.parse(text) : null };
  } catch {
    return null;
  }
}

// To a save the site replies 204 if it has stored every answer, and 202 if one is not valid. It redirects once the step
// is over, which shows here as status 0.
async function post(draft) {
  const isHandIn = Boolean(draft.handedIn);
  const reply = await request(draft.path ?? base, { method: "POST", body: bodyOf(draft) });
  if (!reply || (reply.status >= 400 && !reply.json)) return null;
  const isDone = reply.status === 0 || (isHandIn && reply.status === 204);
  return { isDone, isStored: reply.status === 204, html: reply.text, error: reply.json?.error };
}

// One request at a time for each draft, so that an older one cannot overwrite a newer.
async function deliver(id) {
  const [draft, form] = [drafts.get(id), openForms.get(id)];
  if (!draft || !isUnsent(draft) || underWay.has(id)) return;
  const { fields, handedIn } = draft;
  if (!(draft.path || (form && (handedIn || form.sendsDrafts)))) return;
  underWay.add(id);
  const reply = await (form?.send ?? post)(draft);
  underWay.delete(id);
  dueAt.set(id, performance.now() + (handedIn || !form ? RETRY_MS : form.restMs));
  const isOvertaken = draft.handedIn && draft.handedIn !== handedIn;
  if (reply && drafts.get(id) === draft) {
    if (!isOvertaken) draft.handedIn = null;
    if (reply.error) draft.wasHandedIn = false;
    if (draft.fields === fields) Object.assign(draft, { savedAt: Date.now(), isStored: reply.isStored });
    if (reply.isDone && !isOvertaken) drafts.delete(id);
    store();
  }
  openForms.get(id)?.show(reply, handedIn);
  if (isOvertaken) deliver(id);
}

function deliverAll() {
  for (const [id, draft] of drafts) {
    const isSpent = !isUnsent(draft) && (draft.isStored || draft.isClosed);
    if (isSpent && Date.now() > draft.savedAt + KEPT_AFTER_SAVING_MS) drafts.delete(id), store();
    else if (document.hidden || performance.now() >= (dueAt.get(id) ?? 0)) deliver(id);
  }
}

// Sends the page's form as it stands, before the page is left. It gives up after a few tries.
export async function sendDrafts() {
  const unsent = () => [...openForms.keys()].filter((id) => drafts.get(id)?.path && isUnsent(drafts.get(id)));
  for (let tries = 0; tries < 5 && unsent().length; tries++) {
    document.querySelector("main").inert = true; // What was typed from now on would come too late.
    await Promise.all(unsent().map(deliver));
    if (unsent().length) await new Promise((done) => setTimeout(done, RETRY_MS));
  }
}

export class SavedForm {
  #id = null;
  #place = null;
  #seen = {};

  // `path` is the address that saves its answers as they are given; without one they wait until they are handed in.
  // `send(draft)` replaces the usual request. It gives null to be called again, and else a reply, with `isDone` if the
  // draft can go. With `sendsDrafts` it is also called before the form is handed in, every `restSeconds` at most.
  // `mayHandIn()` can stop the handing in, and `onReply(reply, fields)` gets the site's reply to it.
  constructor(form, options) {
    const defaults = { step, restSeconds: 2, mayHandIn: () => true };
    Object.assign(this, { form }, defaults, options);
    this.restMs = 1000 * this.restSeconds;
    form.addEventListener("input", () => this.keep());
    form.addEventListener("change", () => {
      this.keep();
      deliver(this.#id);
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#id && this.mayHandIn()) this.#handIn(event.submitter);
    });
  }

  // Its one draft, if the others were discarded as it went on.
  get draft() {
    return [...drafts.values()].findLast((draft) => draft.name === this.name);
  }

  // The form now asks the questions of this place, such as a round. What was typed there comes back.
  open(place = "") {
    this.close();
    [this.#id, this.#place] = [`${this.name} ${place}`, place];
    openForms.set(this.#id, this);
    dueAt.set(this.#id, performance.now() + this.restMs);
    const draft = drafts.get(this.#id);
    for (const control of this.form.elements) {
      if (!draft?.edited.includes(control.name)) continue;
      if (control.type === "radio") control.checked = control.value === draft.fields[control.name];
      else if (control.type === "checkbox") control.checked = draft.fields[control.name]?.split("\n").includes(control.value);
      else if (control.type !== "submit") control.value = draft.fields[control.name] ?? "";
    }
    this.#seen = this.#read();
    if (draft) Object.assign(draft, { fields: this.#seen, isClosed: false });
    if (draft?.handedIn) deliver(this.#id);
    this.#showBusy();
  }

  // Its time is over. What has not reached the site yet is still sent.
  close() {
    const [id, draft] = [this.#id, drafts.get(this.#id)];
    openForms.delete(id);
    this.#id = null;
    if (!draft) return;
    draft.isClosed = true;
    store();
    deliver(id);
  }

  discard() {
    for (const [id, draft] of drafts) if (draft.name === this.name) drafts.delete(id);
    store();
    this.#showBusy();
  }

  keep() {
    const fields = this.#read();
    const changed = Object.keys({ ...this.#seen, ...fields }).filter((name) => fields[name] !== this.#seen[name]);
    if (!this.#id || !changed.length) return;
    const draft = this.#draftNow(fields);
    draft.edited = [...new Set([...draft.edited, ...changed])];
    // A form that saves as it goes loses nothing by being taken back. Any other stays handed in as it then stood.
    if (this.path) draft.handedIn = null;
    draft.wasHandedIn = Boolean(draft.handedIn);
    store();
    this.#showBusy();
  }

  show(reply, handedIn) {
    const [unsaved, error] = ["[data-unsaved]", "[data-error]"].map((each) => this.form.querySelector(each));
    if (unsaved) unsaved.hidden = Boolean(reply);
    if (error && reply && (handedIn || this.path)) error.textContent = reply.error ?? "";
    this.#showBusy();
    if (reply && handedIn && !reply.error) this.onReply(reply, handedIn);
  }

  #handIn(button) {
    const fields = { ...this.#read(), ...(button?.name && { [button.name]: button.value }) };
    if (JSON.stringify(fields) === JSON.stringify(drafts.get(this.#id)?.handedIn)) return;
    this.keep();
    Object.assign(this.#draftNow(this.#read()), { handedIn: fields, wasHandedIn: true });
    store();
    this.#showBusy();
    deliver(this.#id);
  }

  #draftNow(fields) {
    const { name, step, path } = this;
    if (!drafts.has(this.#id)) drafts.set(this.#id, { name, step, path, place: this.#place, edited: [] });
    this.#seen = fields;
    return Object.assign(drafts.get(this.#id), { fields, givenAt: Date.now(), savedAt: null });
  }

  // Ticked boxes that share a name give one value, a line for each.
  #read() {
    const fields = Object.fromEntries(new FormData(this.form));
    const ticked = [...this.form.querySelectorAll("[type=checkbox][name]:checked:enabled")];
    for (const { name } of ticked) fields[name] = ticked.filter((box) => box.name === name).map((box) => box.value).join("\n");
    return fields;
  }

  #showBusy() {
    this.form.ariaBusy = String(Boolean(drafts.get(this.#id)?.handedIn));
  }
}

load();
store();
setInterval(deliverAll, 250);
document.addEventListener("visibilitychange", deliverAll); // A phone may end a hidden page without a word.
addEventListener("pagehide", () => {
  for (const draft of drafts.values()) if (draft.path && isUnsent(draft)) navigator.sendBeacon(draft.path, bodyOf(draft));
});
