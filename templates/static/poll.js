// Every page polls the site: that carries the support chat, and follows when the participant's step changes elsewhere.
import { SavedForm, request, sendDrafts } from "./saving.js";

const { base, step, erased } = document.body.dataset;
const $ = (id) => document.getElementById(id);
const chat = $("chat");
const readKey = "read";
let shown = 0;
let read = 0;
let isPolling = false;
let isLeaving = false;

try {
  read = Number(sessionStorage.getItem(readKey));
} catch {} // storage is blocked, so old messages count as new on each page

function markRead() {
  if (chat.open) {
    read = shown;
    $("messages").scrollTop = $("messages").scrollHeight;
    try {
      sessionStorage.setItem(readKey, read);
    } catch {}
  }
  $("unread").hidden = ![...$("messages").children].slice(read).some((line) => line.matches(".theirs"));
}

function showMessages(messages) {
  if (messages.length <= shown) return;
  for (const [isTheirs, text] of messages.slice(shown)) {
    const line = document.createElement("p");
    const who = document.createElement("b");
    who.textContent = `${isTheirs ? chat.dataset.researcher : chat.dataset.you}: `;
    line.classList.toggle("theirs", isTheirs);
    line.append(who, text);
    $("messages").append(line);
  }
  shown = messages.length;
  markRead();
}

async function call(fields = {}) {
  const news = (await request(`${base}pulse/`, { method: "POST", body: new URLSearchParams({ step, ...fields }) }))?.json;
  if (!news?.step) return news;
  if (news.is_erased && !erased && !isLeaving) location.replace(base); // which empties the page and the tab's storage
  showMessages(news.messages);
  // The lobby cancels the event to sound its chime first, and the game page has its own way out.
  const mayFollow = document.dispatchEvent(new CustomEvent("poll", { detail: news, cancelable: true }));
  const isElsewhere = step && news.step !== step && (!step.startsWith("game") || news.step.startsWith("game"));
  if (mayFollow && !isLeaving && !document.querySelector("main [aria-busy=true]") && isElsewhere) {
    await sendDrafts(); // A game can begin while they are still answering.
    location.replace(base);
  }
  return news;
}

async function poll() {
  if (isPolling) return;
  isPolling = true;
  await call();
  isPolling = false;
}

chat.addEventListener("toggle", markRead);
// Open, it may cover what has the focus.
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !chat.open) return;
  if (chat.contains(document.activeElement)) chat.querySelector("summary").focus();
  chat.open = false;
});
// The site could not tell a message that is sent again from a new one, so that is left to its writer.
async function send({ handedIn }) {
  const news = await call(handedIn);
  return news?.step ? { isDone: true } : { error: news?.error ?? chat.dataset.failed };
}
function onReply(reply, { message }) {
  if ($("message").value === message) $("message").value = "";
  draft.keep();
}
const draft = new SavedForm(chat.querySelector("form"), { name: "chat", step: null, send, onReply });
draft.open();
document.querySelector("main").addEventListener("submit", ({ defaultPrevented }) => (isLeaving = !defaultPrevented));

// Browsers slow a hidden tab's timers to one a minute, but not a worker's.
const metronome = new Worker(new URL("metronome.js", import.meta.url));
metronome.onmessage = poll;
metronome.postMessage(/^(lobby|waiting)/.test(step) ? 1000 : 5000);
poll();
