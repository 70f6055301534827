// Polls the monitor's board and merges it into the page, so that focus, scrolling and half-typed text survive every update.
const POLL_MS = 1500;
const PATIENCE_MS = 15000;
const NEAR_THE_END = 40; // pixels
const board = document.getElementById("board");
const connection = document.getElementById("connection");
const toast = document.getElementById("toast");
const title = document.title;
let asked = 0, shown = 0, shownAt = performance.now(), toastTimer;

const isSame = (a, b) => a.nodeName === b.nodeName && a.getAttribute?.("id") === b.getAttribute?.("id");

function merge(old, fresh) {
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    let match = next;
    // Only an id is worth looking ahead for. The nodes passed over have gone.
    while (match && wanted.getAttribute?.("id") && !isSame(match, wanted)) match = match.nextSibling;
    if (!match || !isSame(match, wanted)) {
      old.insertBefore(wanted, next);
      continue;
    }
    while (next !== match) next = drop(next);
    next = match.nextSibling;
    if (match.nodeType === Node.ELEMENT_NODE) {
      for (const { name } of [...match.attributes]) if (!wanted.hasAttribute(name)) match.removeAttribute(name);
      for (const { name, value } of wanted.attributes) if (match.getAttribute(name) !== value) match.setAttribute(name, value);
      merge(match, wanted);
    } else if (match.data !== wanted.data) {
      match.data = wanted.data;
    }
  }
  while (next) next = drop(next);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

const logs = () => [...board.querySelectorAll("[data-follow]")];

// A conversation follows its new messages, unless the reader has scrolled up in it.
function follow(scrolledUp) {
  for (const log of logs()) if (!scrolledUp.includes(log)) log.scrollTop = log.scrollHeight;
}

async function refresh() {
  const number = ++asked;
  try {
    const response = await fetch(board.dataset.url + location.search, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok || response.redirected) throw new Error();
    const fresh = document.createElement("div");
    fresh.innerHTML = await response.text();
    if (number < shown) return;
    [shown, shownAt] = [number, performance.now()];
    const scrolledUp = logs().filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > NEAR_THE_END);
    merge(board, fresh);
    follow(scrolledUp);
    connection.hidden = true;
    const unanswered = board.querySelectorAll("[data-unanswered]").length;
    document.title = unanswered ? `(${unanswered}) ${title}` : title;
  } catch {
    connection.textContent = "This page is out of date: the site does not answer, or you were signed out. Trying again.";
    connection.hidden = false;
  }
}

function tell(message, isFault) {
  toast.textContent = message;
  toast.classList.toggle("bad", isFault);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), isFault ? 12000 : 4000);
}

const sending = new WeakSet();
board.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (sending.has(form)) return;
  sending.add(form);
  const body = new FormData(form, event.submitter);
  try {
    const response = await fetch(board.dataset.control, { method: "POST", body, headers: { "X-CSRFToken": board.dataset.csrf } });
    tell((await response.json()).message, !response.ok);
    if (response.ok && form.elements.text?.value === body.get("text")) form.reset();
  } catch {
    tell("No answer came, so that may not have been done. Look before you try again.", true);
  }
  sending.delete(form);
  await refresh();
});

setInterval(() => {
  const clock = board.querySelector("[data-seconds]");
  if (clock) clock.textContent = Math.max(0, Math.round(clock.dataset.seconds - (performance.now() - shownAt) / 1000));
}, 250);

follow([]);
(async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
})();
