// Every page calls in: it carries the support chat, and follows when the participant's step changes elsewhere.
const { base, step, rest } = document.body.dataset;
const $ = (id) => document.getElementById(id);
const chat = $("chat");
const readKey = `read ${base}`;
let shown = 0;
let read = 0;
let isCalling = false;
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
  const options = { method: "POST", body: new URLSearchParams({ step, ...fields }), signal: AbortSignal.timeout(8000) };
  const reply = await fetch(`${base}pulse/`, options).catch(() => null);
  if (reply?.status === 410) location.replace(base); // the next person has taken over this browser
  const news = await reply?.json().catch(() => null);
  if (!news?.step) return news;
  showMessages(news.messages);
  // The lobby cancels the event to sound its chime first, and the game page has its own way out.
  const mayFollow = document.dispatchEvent(new CustomEvent("pulse", { detail: news, cancelable: true }));
  if (mayFollow && !isLeaving && step && step !== "game" && news.step !== step) location.replace(base);
  return news;
}

async function beat() {
  if (isCalling) return;
  isCalling = true;
  await call();
  isCalling = false;
}

chat.addEventListener("toggle", markRead);
// Open, it may cover what has the focus.
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !chat.open) return;
  if (chat.contains(document.activeElement)) chat.querySelector("summary").focus();
  chat.open = false;
});
chat.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const message = $("message").value;
  $("message").value = "";
  const news = await call({ message });
  $("chat-error").textContent = news?.step ? "" : (news?.error ?? chat.dataset.failed);
  if (!news?.step) $("message").value ||= message;
});
document.querySelector("main").addEventListener("submit", () => (isLeaving = true));

// Browsers slow a hidden tab's timers to one a minute, but not a worker's.
const metronome = new Worker(new URL("metronome.js", import.meta.url));
metronome.onmessage = beat;
metronome.postMessage(step === "lobby" ? 1000 : 1000 * Math.max(5, rest));
beat();
