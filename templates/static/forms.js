// On every page: saves answers as they are given, ties each slider to its number, and shows times in the reader's zone.
for (const time of document.querySelectorAll("time")) {
  const parts = { weekday: "long", day: "numeric", month: "long", hour: "numeric", minute: "2-digit" };
  const { lang } = document.documentElement; // Plain English leaves the order and the clock to the browser.
  time.textContent = new Date(time.dateTime).toLocaleString(lang === "en" ? undefined : lang, { ...parts, timeZoneName: "short" });
}

// The number is the answer, so a slider that was never moved gives none.
function tie(slider) {
  const [range, number] = slider.querySelectorAll("input");
  const follow = () => {
    range.classList.toggle("untouched", number.value === "");
    if (number.value !== "") range.value = number.value;
  };
  const lead = () => {
    number.value = range.value;
    follow();
  };
  range.addEventListener("input", lead);
  range.addEventListener("click", lead);
  number.addEventListener("input", follow);
  follow();
}
document.addEventListener("fields", ({ target }) => target.querySelectorAll(".slider").forEach(tie));

// A reload fetches the page before the last answers have been sent, and handing in can fail. So the tab hands them on
// to the participant's next page, for a few minutes.
let handedOn = null;
try {
  handedOn = JSON.parse(sessionStorage.getItem("unsaved"));
  if (document.body.dataset.base) sessionStorage.removeItem("unsaved");
} catch {} // storage is blocked; the site still gets them

const form = document.querySelector("form[data-saves]");
if (form) {
  const answers = () => new URLSearchParams([...new FormData(form), ["action", "save"]]);
  let saved = String(answers());
  let isSaving = false;
  let isHandedIn = false;
  const rest = 1000 * document.body.dataset.rest; // which a busy site asks for before each save
  let restsUntil = performance.now() + rest;
  const place = [location.pathname, ...[...form.querySelectorAll("[type=hidden]")].map(({ value }) => value)].join(" ");
  const isMine = handedOn?.place === place && Date.now() < handedOn.until;
  for (const [name, value] of isMine ? handedOn.fields : []) if (form.elements[name]) form.elements[name].value = value;

  // One request at a time, so that an older one cannot overwrite a newer.
  async function save() {
    const body = answers();
    if (isSaving || String(body) === saved || (performance.now() < restsUntil && !document.hidden)) return;
    isSaving = true;
    const options = { method: "POST", body, signal: AbortSignal.timeout(10_000) };
    const reply = await fetch(location.pathname, options).catch(() => null);
    isSaving = false;
    document.getElementById("unsaved").hidden = Boolean(reply?.ok);
    if (!reply?.ok) return;
    saved = String(body);
    restsUntil = performance.now() + rest;
    save();
  }

  form.addEventListener("change", save);
  document.addEventListener("visibilitychange", () => isHandedIn || save()); // A phone may end a hidden page without a word.
  setInterval(save, 2000);
  form.addEventListener("submit", () => (isHandedIn = true));
  form.addEventListener("input", () => (isHandedIn = false));
  addEventListener("pagehide", () => {
    if (String(answers()) === saved) return;
    if (!isHandedIn) navigator.sendBeacon(location.pathname, answers());
    const fields = [...new FormData(form)].filter(([name, value]) => new URLSearchParams(saved).get(name) !== value);
    try {
      sessionStorage.setItem("unsaved", JSON.stringify({ place, fields, until: Date.now() + 300_000 }));
    } catch {}
  });
  // Enter in a one-line field would hand in the form, and screening has no second try.
  form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
  form.querySelector("[data-faulty]")?.focus(); // the question, since an option with the focus looks suggested
}
document.querySelectorAll(".slider").forEach(tie);

// On a shared computer, Back must ask the site and not the browser's memory.
addEventListener("pagehide", ({ persisted }) => (document.body.hidden = persisted));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// A closed visit can be opened again by someone who brings its link, but not by going back to it.
const reopen = document.getElementById("reopen");
if (reopen) reopen.hidden = performance.getEntriesByType("navigation")[0]?.type !== "navigate" || document.referrer.startsWith(location.origin);
