// The messenger of a game with a conversation. What players wrote only ever becomes text.
import { Outbox } from "./outbox.js";
import { SavedForm, isPlainEnter } from "./saving.js";

const $ = (id) => document.getElementById(id);
const COLOURS = 8; // as many as messenger.css has
const NEAR_END_PX = 40;
const COUNTER_FROM = 0.8; // of the longest message
const KEYBOARD_PX = 120; // A browser's own bars take less of the screen than this.

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// Make these the parent's children. One that is in place is left alone, or a screen reader would read it out again.
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...parent.children]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, index) => parent.children[index] === node || parent.insertBefore(node, parent.children[index] ?? null));
}

export class Messenger {
  #game = $("game");
  #desk = this.#game.querySelector(".desk"); // the game's own blocks
  #words = $("messenger").dataset;
  #field = $("composer").elements.message;
  #withheld = new Map([["[hidden by the researcher]", this.#game.dataset.hidden], ["[erased]", this.#words.erased]]);
  #state = null;
  #lines = [];
  #nodes = new Map();
  #colours = new Map();
  #isFollowing = true;
  #draft;
  #outbox;

  // `send(message)` takes a message to the site, and gives its receipt.
  constructor(send) {
    const form = $("composer");
    this.#draft = new SavedForm(form, { name: "talk", mayHandIn: () => this.#post() });
    this.#draft.open();
    this.#outbox = new Outbox(JSON.parse(form.elements.outbox.value || "[]"), {
      send,
      onChange: () => this.#drawOutbox(),
      onRefusal: (error, texts) => this.#takeBack(error, texts),
    });
    this.#field.addEventListener("input", () => this.#drawComposer(""));
    this.#field.addEventListener("keydown", (event) => {
      if (!isPlainEnter(event)) return;
      event.preventDefault();
      form.requestSubmit();
    });
    // The field keeps the focus, so that a phone's keyboard stays open.
    for (const button of [form.querySelector("button"), $("newer")]) button.addEventListener("mousedown", (event) => event.preventDefault());
    $("newer").addEventListener("click", () => this.#toEnd());
    this.#followReader();
    visualViewport.addEventListener("resize", () => this.#fitKeyboard());
    addEventListener("resize", () => this.#drawComposer());
    visualViewport.addEventListener("scroll", () => this.#fitKeyboard());
  }

  get #lastNumber() {
    return this.#lines.findLast((line) => line.number)?.number ?? 0;
  }

  // A state has the whole list. The socket may meanwhile have brought lines that are newer than a polled state.
  replace({ view, round }) {
    const before = this.#lines;
    this.#lines = [...(view.messages ?? [])];
    this.#append(before.filter((line) => line.round === round));
  }

  add(lines = []) {
    this.#append(lines);
    if (this.#state) this.#drawLines();
  }

  draw(state) {
    const isNewTalk = this.#state?.round !== state.round || this.#state.step !== state.step;
    this.#state = state;
    const isOpen = Boolean(state.talk?.is_open) && state.phase !== "probe";
    const isShown = !["probe", "over"].includes(state.phase) && (isOpen || this.#lines.length > 0);
    $("messenger").hidden = !isShown;
    this.#game.classList.toggle("talking", isShown);
    this.#game.classList.toggle("may-write", isOpen);
    $("composer").hidden = !isOpen;
    $("talk-closed").hidden = isOpen;
    $("composer").querySelector("button").disabled = this.#outbox.isPaused = state.isPaused;
    this.#drawSpeakers();
    this.#drawLines();
    this.#drawComposer();
    if (isNewTalk) {
      this.#desk.scrollTop = 0;
      this.#toEnd();
    }
    // What was said before the page opened is not read out.
    if (isShown && $("lines").ariaLive === "off") setTimeout(() => ($("lines").ariaLive = "polite"), 100);
  }

  // A phone's keyboard would cover what is to be read, so there the player opens it.
  focus() {
    if (matchMedia("(pointer: fine)").matches) this.#field.focus({ preventScroll: true });
    return document.activeElement === this.#field;
  }

  #append(lines) {
    const last = this.#lastNumber;
    this.#lines.push(...lines.filter((line) => line.number > last));
  }

  // It returns false, since the outbox sends the message and the form does not.
  #post() {
    const [text, { round, step, talk, isPaused }] = [this.#field.value.trim(), this.#state];
    if (!text || !talk?.is_open || isPaused) return false;
    if ([...text].length > talk.max_characters) {
      this.#drawComposer(this.#words.tooLong);
      return false;
    }
    this.#field.value = "";
    this.#outbox.add({ round, step, text, seen: this.#lastNumber });
    this.#drawComposer("");
    this.#toEnd();
    return false;
  }

  #takeBack(error, texts) {
    this.#field.value = [...texts, this.#field.value].filter(Boolean).join("\n");
    this.#drawComposer(error);
  }

  #drawComposer(error) {
    const [field, text, most] = [this.#field, this.#field.value.trim(), this.#state?.talk?.max_characters];
    if (error !== undefined) $("talk-error").textContent = error;
    const length = [...text].length;
    $("talk-count").hidden = !(length >= COUNTER_FROM * most);
    $("talk-count").textContent = `${length} / ${most}`;
    $("talk-count").classList.toggle("over", length > most);
    const { scrollTop } = field;
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
    field.scrollTop = scrollTop;
    if (this.#isFollowing) this.#toEnd();
    $("unsent").hidden = !text || !$("composer").hidden;
    const quote = $("unsent").querySelector("blockquote");
    if (!$("unsent").hidden && quote.textContent !== text) quote.textContent = text;
  }

  #named(tag, name) {
    if (!this.#colours.has(name)) this.#colours.set(name, this.#colours.size % COLOURS);
    const node = element(tag, "speaker", name);
    node.dataset.colour = this.#colours.get(name);
    return node;
  }

  #drawSpeakers() {
    const { alias, speakers = [], labels = {} } = this.#state.view;
    const nodes = speakers.map((name) => {
      const [node, label] = [this.#named("li", name), this.#words[labels[name]]];
      if (name === alias || label) node.append(" ", element("span", "label", name === alias ? this.#words.you : `(${label})`));
      return node;
    });
    if (nodes.map((node) => node.textContent).join() !== [...$("speakers").children].map((node) => node.textContent).join()) {
      $("speakers").replaceChildren(...nodes);
    }
  }

  #bubble({ speaker, own }) {
    const node = element("div", `line ${speaker === null ? "researcher" : own ? "own" : "other"}`);
    const name = speaker === null ? element("b", "speaker", this.#words.researcher) : this.#named("b", speaker);
    node.append(name, " ", Object.assign(element("p", "bubble"), { dir: "auto" }));
    if (own) node.ariaLive = "off";
    return node;
  }

  #drawLines() {
    const [before, nodes] = [this.#nodes, new Map()];
    const take = (key, make) => nodes.set(key, before.get(key) ?? make()).get(key);
    const hasRounds = this.#lines.some((line) => line.round !== this.#state.round);
    const divide = (round) => take(`round ${round}`, () => element("p", "divider", `${this.#words.round} ${round}`));
    let [previous, announcements, hasNews] = [null, 0, false];
    for (const line of this.#lines) {
      if (line.round !== previous?.round) [previous, announcements] = [null, 0];
      if (hasRounds && !previous) divide(line.round);
      const key = line.number ?? `${line.round} ${++announcements}`;
      const node = take(key, () => this.#bubble(line));
      const text = this.#withheld.get(line.text) ?? line.text;
      if (node.lastChild.textContent !== text) node.lastChild.textContent = text;
      node.classList.toggle("withheld", this.#withheld.has(line.text));
      node.classList.toggle("follows", previous?.speaker === line.speaker);
      node.classList.toggle("earlier", line.round !== this.#state.round);
      hasNews ||= !before.has(key) && !line.own;
      previous = line;
    }
    if (hasRounds && this.#state.talk) divide(this.#state.round);
    this.#nodes = nodes;
    arrange($("lines"), [...nodes.values()]);
    if (hasNews && !this.#isFollowing) $("newer").hidden = false;
    this.#drawOutbox();
  }

  #drawOutbox() {
    this.#outbox.dropShown(this.#lastNumber, this.#state?.round);
    const { messages } = this.#outbox;
    $("composer").elements.outbox.value = messages.length ? JSON.stringify(messages) : "";
    this.#draft.keep();
    // A message's line can arrive before its receipt, and it must not then be shown twice.
    const [first] = messages;
    const last = this.#lines.findLast((line) => line.own);
    const hasArrived = first && !first.number && last?.number > Math.max(first.seen, this.#outbox.lastNumber) && last.text === first.text;
    const nodes = messages.slice(hasArrived ? 1 : 0).map(({ text, number }) => {
      const node = element("div", `line own follows${number ? "" : " sending"}`);
      node.append(Object.assign(element("p", "bubble", text), { dir: "auto" }));
      if (!number) node.append(element("small", "", this.#words.sending));
      return node;
    });
    $("pending").replaceChildren(...nodes);
    $("no-lines").hidden = this.#lines.length + nodes.length > 0;
    if (this.#isFollowing) this.#toEnd();
  }

  #toEnd() {
    this.#isFollowing = true;
    $("newer").hidden = true;
    $("scroller").scrollTop = $("scroller").scrollHeight;
  }

  // Only scrolling up stops the following. A keyboard that opens or a field that grows also moves the end away.
  #followReader() {
    const scroller = $("scroller");
    let top = 0;
    scroller.addEventListener("scroll", () => {
      const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
      if (isAtEnd || scroller.scrollTop < top) this.#isFollowing = isAtEnd;
      if (isAtEnd) $("newer").hidden = true;
      top = scroller.scrollTop;
    });
    new ResizeObserver(() => this.#isFollowing && this.#toEnd()).observe(scroller);
  }

  // A phone lays its keyboard over the page. The game then takes exactly the part of the screen that is left.
  #fitKeyboard() {
    const { height, scale, offsetTop } = visualViewport;
    const isCovered = document.documentElement.clientHeight - height * scale > KEYBOARD_PX;
    const hadKeyboard = this.#game.classList.contains("has-keyboard");
    const hasKeyboard = this.#game.classList.toggle("has-keyboard", isCovered && document.activeElement === this.#field);
    this.#game.style.setProperty("--visible-height", `${height}px`);
    this.#game.style.setProperty("--visible-top", `${offsetTop}px`);
    // Little room is left for the game's blocks, and a player who describes pictures needs to see those.
    if (hasKeyboard && !hadKeyboard) this.#desk.querySelector(".pictures")?.scrollIntoView({ block: "nearest" });
  }
}
