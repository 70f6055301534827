// On every page: sets up its fields and its form, and shows times in the reader's zone.
import { SavedForm } from "./saving.js";
import { showDependents } from "./show_if.js";

const { base } = document.body.dataset;
const main = document.querySelector("main");

function showTime(time) {
  const parts = { weekday: "long", day: "numeric", month: "long", hour: "numeric", minute: "2-digit" };
  const { lang } = document.documentElement; // Plain English leaves the order and the clock to the browser.
  time.textContent = new Date(time.dateTime).toLocaleString(lang === "en" ? undefined : lang, { ...parts, timeZoneName: "short" });
}

// The number is the answer, so a slider that was never moved gives none.
function tie(slider) {
  const [range, number] = slider.querySelectorAll("input");
  const follow = () => {
    const isGiven = /^\s*-?\d+\s*$/.test(number.value);
    range.classList.toggle("untouched", !isGiven);
    if (isGiven) range.value = Number(number.value);
  };
  const lead = () => {
    number.value = range.value;
    number.dispatchEvent(new Event("input", { bubbles: true }));
  };
  range.addEventListener("input", lead);
  range.addEventListener("click", lead);
  number.addEventListener("input", follow);
  number.addEventListener("keydown", (event) => {
    const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    range.stepUp(by);
    lead();
  });
  follow();
}

// A game's number field would drop the comma of 1,5. The site reads what is typed, and gives the game a plain number.
function takeNumbersAsText(root) {
  for (const { content } of root.querySelectorAll("template")) takeNumbersAsText(content);
  for (const field of root.querySelectorAll("input[type=number]:is([name], [data-bind-name])")) {
    field.type = "text";
    field.dataset.number = "";
    if (field.min && field.min >= 0) field.inputMode ||= "decimal";
  }
}

// A game's fields come and go with its steps, so the number fields are named whenever a form is read.
function nameNumberFields({ target, formData }) {
  const names = [...target.querySelectorAll("[data-number]")].map(({ name }) => name);
  if (names.length) formData.set("number_fields", names.join(" "));
}

// The site answers with the next page's address, or with this page again, such as with its objections.
function showReply({ isDone, html }) {
  const next = !isDone && new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (!next) return location.replace(base);
  main.replaceChildren(...next.childNodes);
  setUp();
  if (!main.querySelector("[data-faulty]")) main.querySelector("form [tabindex]")?.focus();
}

function setUp() {
  main.querySelectorAll("time").forEach(showTime);
  main.querySelectorAll("form").forEach(takeNumbersAsText);
  const form = main.querySelector("form[data-saves], form[data-keeps]");
  if (form) {
    const path = "saves" in form.dataset ? base : null;
    const place = ["step", "probe", "tried", "practice"].map((name) => form.querySelector(`[type=hidden][name=${name}]`)?.value).join(" ");
    new SavedForm(form, { name: "page", path, onReply: showReply }).open(place);
    // Enter in a one-line field would hand in the form, and screening has no second try.
    if (path) form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
  }
  main.querySelectorAll(".slider").forEach(tie);
  showDependents();
  main.querySelector("[data-faulty]")?.focus(); // the question, since an option with the focus looks suggested
}

document.addEventListener("formdata", nameNumberFields);
setUp();
document.addEventListener("fields", ({ target }) => target.querySelectorAll(".slider").forEach(tie));

// On a shared computer, Back must ask the site and not the browser's memory.
addEventListener("pagehide", ({ persisted }) => (document.body.hidden = persisted));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// A closed visit can be opened again by someone who brings its link, but not by going back to it.
const reopen = document.getElementById("reopen");
if (reopen) reopen.hidden = performance.getEntriesByType("navigation")[0]?.type !== "navigate" || document.referrer.startsWith(location.origin);
