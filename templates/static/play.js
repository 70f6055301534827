// The game page. The server's state is the only truth; this shows it, and sends answers and drafts.
import { fill, showParts } from "./binding.js";
import { Messenger } from "./messenger.js";
import { SavedForm, isPlainEnter, request } from "./saving.js";

const game = document.getElementById("game");
const $ = (id) => document.getElementById(id);
const base = game.dataset.base;
const ofGame = document.body.dataset.ofGame ?? ""; // names this game among those of the session
const form = $("answer");
const typed = () => form.querySelector(":is(textarea, input:not([type=radio], [type=checkbox], [type=hidden]))[name=text]"); // a game may have none
const answer = new SavedForm(form, { name: "turn", send, sendsDrafts: true, restSeconds: 1, mayHandIn, onReply });
const messenger = $("messenger") && new Messenger(sendMessage);
const LAST_SECONDS_OF_TALK = 30;
const LONGEST_DRAFT = 10_000; // as much as the site keeps

let state = null;
let receivedAt = 0; // on the monotonic clock, so that a wrong wall clock cannot matter
let socket = null;
let heardAt = 0;
let late = null; // the `text` and `step` of a turn that closed without it, and whether it `wasSent`
const awaited = new Map(); // what to call with the socket's next `receipt` of an answer, or with that of a message's key

// A turn's place is its round, with its step in a game that has steps.
const placeOf = ({ round, step }) => (step ? `${round} ${step}` : round);
function turnAt(place) {
  const [round, step] = String(place).split(" ");
  return { round: Number(round), step };
}
const announce = (words) => ($("announcer").textContent = words);

function showCount() {
  if ($("count")) $("count").textContent = [...(typed()?.value ?? "")].length;
}

// Without a draft in this tab, the text is the site's copy from another, or one that came too late for the last round.
function openTurn() {
  if (answer.draft?.place !== placeOf(state)) answer.discard();
  form.reset();
  answer.open(placeOf(state));
  const kept = state.draft || (late?.step === state.step && late?.text);
  if (kept && typed() && !answer.draft?.edited.includes("text")) typed().value = kept;
  answer.keep();
  showCount();
}

// The draft, if it holds something and its turn closed without it. `missed` counts the turns in a row up to the last.
function lateDraft() {
  const { fields, place, wasHandedIn } = answer.draft ?? {};
  const { round, step } = turnAt(place);
  const text = typed() || step ? (fields?.text ?? "").trim() : "";
  if (!text && !wasHandedIn) return null;
  let wasMissed = state.missed >= state.round - round;
  if (step) wasMissed = state.missed_turns.includes(place);
  else if (state.phase === "over") wasMissed = state.missed > 0 && ["finished", "dropped"].includes(state.why_over);
  else if (state.round === round) wasMissed = state.phase === "wait" && !state.has_answered;
  return wasMissed ? { text, step, wasSent: Boolean(wasHandedIn) } : null;
}

function showLate() {
  $("late").hidden = !late;
  if (!late) return;
  $("late-sent").hidden = !late.wasSent;
  $("late-unsent").hidden = late.wasSent;
  $("late-kept").hidden = !late.text;
  $("late-text").hidden = !late.text || (state.phase === "answer" && late.step === state.step); // then it is in the form
  if ($("late-text").textContent !== late.text) $("late-text").textContent = late.text;
}

const toTop = () => game.getBoundingClientRect().top < 0 && game.scrollIntoView();
let noticed = [];
function bringNotices() {
  const shown = [...$("notices").children].filter((each) => !each.hidden).map((each) => each.textContent);
  if (shown.some((text) => !noticed.includes(text))) toTop();
  noticed = shown;
}
function setOffline(isOffline) {
  $("offline").hidden = !isOffline;
  bringNotices();
}

// A choice that has the focus looks suggested, and a phone's keyboard would cover what is to be read.
function beginTurn() {
  toTop();
  if (state.talk && messenger.focus()) return;
  const first = form.querySelector("input:not([type=hidden]), textarea, select");
  const mayType = first && (first === typed() || "number" in first.dataset) && matchMedia("(pointer: fine)").matches;
  const target = mayType && first.getBoundingClientRect().bottom <= innerHeight ? first : game.querySelector("h1");
  target.focus({ preventScroll: true });
}

function show(sent, askedAt = -1) {
  // A pause stops the clock alone: an open turn keeps its form.
  const isPaused = sent.phase === "paused";
  const next = { ...sent, isPaused };
  if (isPaused && (sent.takes_answer || sent.has_answered)) next.phase = sent.has_answered ? "wait" : "answer";
  // A slow reply must not undo a newer state, nor reopen a turn that was answered.
  // The site's clock may also have stepped back, so ask again: what was asked for after the last state is newer.
  const isOlder = state && askedAt < receivedAt && next.now < state.now && next.round <= state.round;
  if (isOlder || (state?.has_answered && placeOf(next) === placeOf(state) && next.phase === "answer")) {
    messenger?.add(next.view.messages);
    return void (isOlder && poll());
  }
  messenger?.replace(next);
  const before = state;
  // Until the turn starts, the clock counts down the time for private questions.
  const isEarly = (next.phase === "answer" || (next.phase === "wait" && next.has_no_turn)) && next.opens_at > next.now;
  state = isEarly ? { ...next, phase: "probe", deadline: next.opens_at, turn: next } : next;
  receivedAt = performance.now();
  draw(before);
}

// Removing the field that has the focus fires `change`, and the draft must not take in a form that is half drawn.
function bind() {
  const ignore = (event) => event.stopPropagation();
  game.addEventListener("change", ignore, true);
  showParts(state);
  const hasNewRows = fill(game, { ...state.view, ...state }, state);
  game.removeEventListener("change", ignore, true);
  return hasNewRows;
}

function draw(before) {
  const isNewRound = before?.round !== state.round;
  const isNewTurn = isNewRound || before.step !== state.step;
  const isNewPhase = isNewTurn || before.phase !== state.phase;
  const hasNewRows = bind();
  for (const node of game.querySelectorAll(".steps li")) node.ariaCurrent = node.dataset.name === state.step ? "step" : null;
  for (const node of game.querySelectorAll("[data-why]")) node.hidden = !node.dataset.why.split(" ").includes(state.why_over);
  game.dataset.now = state.isPaused ? "paused" : state.phase;
  $("paused").hidden = !state.isPaused;
  const onlyTalks = state.talk && state.phase === "answer" && !form.querySelector("input, select, textarea, button:not(.send *)");
  game.querySelector(".turn").hidden = state.phase === "paused" || Boolean(onlyTalks);
  messenger?.draw(state);
  if (state.phase !== "over") $("progress").value = Math.max(state.round - 1, 0);
  if (state.why_over === "finished") $("progress").value = state.round;

  late = lateDraft() ?? (isNewTurn || state.has_answered ? null : late);
  if (isNewTurn) {
    openTurn();
    $("error").textContent = "";
  } else if (hasNewRows) {
    answer.open(placeOf(state)); // It puts back what was typed in them.
  }
  if (state.has_answered || state.phase === "over") answer.discard();
  showLate();

  const panel = game.querySelector(`.turn > [data-phase="${state.phase}"]`);
  if (isNewPhase || before.isPaused !== state.isPaused) {
    const heading = (state.isPaused ? $("paused") : panel)?.querySelector("h2")?.innerText;
    const feedback = isNewRound && before ? ($("history")?.querySelector("li")?.innerText ?? "") : "";
    document.title = heading ?? `${(state.talk ? $("messenger") : game.querySelector(".turn")).ariaLabel}: ${game.querySelector("h1").innerText}`;
    const where = [".role summary", ".steps [aria-current]"].map((each) => game.querySelector(each)?.innerText);
    announce([feedback, ...(isNewTurn ? where : []), document.title].filter(Boolean).join(". "));
    game.dispatchEvent(new Event("phase"));
  }
  if (isNewPhase) {
    if (state.phase === "answer") beginTurn();
    if (state.phase === "wait" && isNewTurn) toTop();
    if (state.phase === "wait" && ["answer", "probe"].includes(before?.phase) && !state.talk?.is_open) panel.querySelector("h2").focus();
    if (state.phase === "over") $("continue").focus();
  }
  bringNotices();
  tick();
}

function tick() {
  const deadline = state?.deadline ?? state?.talk?.deadline; // A player who has decided may go on writing.
  $("clock").hidden = !deadline;
  if (!deadline) return;
  const left = Math.max(0, Math.ceil(deadline - state.now - (performance.now() - receivedAt) / 1000));
  if (state.phase === "probe" && left === 0) {
    const before = state;
    state = state.turn;
    return draw(before);
  }
  const timer = $("clock").querySelector("b");
  const shown = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  if (timer.textContent !== shown && left === 15) announce(game.dataset.hurry);
  timer.textContent = shown;
  const lateFrom = state.talk ? LAST_SECONDS_OF_TALK : (state.turn_seconds ?? game.dataset.seconds) - game.dataset.advised;
  $("clock").classList.toggle("late", state.phase !== "probe" && left <= lateFrom);
}

async function ask(path, options) {
  const reply = await request(base + path + ofGame, options);
  setOffline(!reply?.json);
  return reply?.json;
}

async function poll() {
  const askedAt = performance.now();
  const next = await ask("state/");
  if (next) show(next, askedAt);
}

function overSocket(message, key = "receipt") {
  if (socket.readyState !== WebSocket.OPEN) return null;
  socket.send(JSON.stringify(message));
  return new Promise((done) => {
    awaited.set(key, done);
    setTimeout(done, 2000);
  }).finally(() => awaited.delete(key));
}

async function sendMessage(message) {
  const pushed = await overSocket({ message }, message.key);
  const receipt = pushed ?? (await ask("message/", { method: "POST", body: JSON.stringify(message) }));
  if (receipt && !pushed) poll();
  return receipt;
}

function mayHandIn() {
  const unchosen = [...form.querySelectorAll("[data-unanswered]")].find(
    (group) => !group.closest("[hidden]") && !group.querySelector(":checked"),
  );
  $("error").textContent = unchosen?.dataset.unanswered ?? "";
  return !$("error").textContent;
}

async function send({ fields, handedIn, place }) {
  const turn = turnAt(place);
  if (!handedIn) {
    if (socket.readyState !== WebSocket.OPEN) return null;
    if (typed()) socket.send(JSON.stringify({ ...turn, draft: fields.text?.slice(0, LONGEST_DRAFT) }));
    return {};
  }
  const move = { ...handedIn, round: turn.round, ...(turn.step && { step: turn.step }) };
  const reply = (await overSocket({ answer: move })) ?? (await ask("answer/", { method: "POST", body: JSON.stringify(move) }));
  if (reply?.error === game.dataset.noTextRefusal) return { error: game.dataset.noText }; // in the study's own words
  if (!reply?.phase) return reply;
  show(reply);
  // The time that an outage took is given back, so the turn may not have started after all.
  return placeOf(reply) === place && ["answer", "paused"].includes(reply.phase) && !reply.has_answered ? null : {};
}

// A receipt. The next state is pushed only when the step has closed.
function onReply(reply) {
  if (placeOf(reply) !== placeOf(state) || state.phase !== "answer") return;
  const before = state;
  state = { ...state, phase: "wait", deadline: null, answer: reply.answer, has_answered: true };
  draw(before);
}

function connect() {
  socket?.close();
  heardAt = performance.now();
  socket = new WebSocket(`${location.origin.replace("http", "ws")}${base}socket/${ofGame}`);
  socket.onmessage = ({ data }) => {
    heardAt = performance.now();
    setOffline(false);
    const next = JSON.parse(data);
    if (next.phase) show(next);
    else if (next.messages) messenger.add(next.messages);
    const isAnsweredElsewhere = state?.phase === "answer" && next.answered === state.round && next.step === state.step;
    if (isAnsweredElsewhere && !answer.draft?.handedIn) poll();
    if ("receipt" in next) awaited.get(next.key ?? "receipt")?.(next.receipt);
  };
}

let checks = 0;
function keepConnected() {
  if (state?.phase === "over") return socket.close();
  const silence = performance.now() - heardAt;
  const isDue = checks++ % 3 === 0;
  if (socket.readyState !== WebSocket.OPEN || silence > 8000) {
    poll();
    if (socket.readyState === WebSocket.CLOSED || silence > 8000) connect();
  } else if (isDue) {
    socket.send("{}");
  }
}

game.addEventListener("probed", poll);
form.addEventListener("input", showCount);
form.addEventListener("keydown", (event) => {
  if (!isPlainEnter(event)) return;
  // Enter in a field would press the first of the game's own buttons, which the player has not chosen.
  if (event.target.matches("input") && form.querySelector(".buttons")) return event.preventDefault();
  if (!("enterSends" in event.target.dataset)) return;
  event.preventDefault();
  form.requestSubmit();
});
game.querySelector(".board").classList.toggle("looks-back", Boolean(game.querySelector(".past > ol > [data-newest-first]")));
if ($("made-up-state")) {
  show(JSON.parse($("made-up-state").textContent)); // A researcher's preview has no session to connect to.
} else {
  // The monotonic clock can stand still while a phone sleeps.
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  connect();
  poll();
  setInterval(keepConnected, 1000);
  setInterval(tick, 250);
}
