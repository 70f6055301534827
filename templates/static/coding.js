// Labelling by keyboard. A digit answers the question that has the focus, and the last answer sends the form.
const form = document.getElementById("labels");
const questions = [...form?.querySelectorAll("fieldset") ?? []];
let current = 0;
let isSent = false;

function moveTo(place) {
  current = place;
  questions.forEach((each, at) => each.classList.toggle("current", at === place && questions.length > 1));
}

function focusOn(place) {
  const typed = questions[place].querySelector("[type=number]");
  (typed ?? questions[place]).focus({ preventScroll: place === 0 });
  typed?.select();
  moveTo(place);
}

function goOn() {
  if (current + 1 < questions.length) focusOn(current + 1);
  else form.requestSubmit();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyped = event.target.type === "number";
  // A key that is kept down must not label texts that nobody has read.
  if (isSent || event.repeat) {
    if (isSent || event.key === "Enter" || /^\d$/.test(event.key)) event.preventDefault();
  } else if (event.key.toLowerCase() === "b") {
    event.preventDefault();
    if (current > 0) focusOn(current - 1);
    else document.getElementById("back")?.click();
  } else if (event.key === "Enter" && event.target.closest("fieldset")) {
    event.preventDefault();
    if (questions[current].querySelector("input").reportValidity()) goOn();
  } else if (form && !isTyped && /^\d$/.test(event.key)) {
    const choice = questions[current].querySelector(`[data-key="${event.key}"]`);
    if (!choice) return;
    event.preventDefault();
    choice.checked = true;
    goOn();
  }
});

questions.forEach((each, place) => each.addEventListener("focusin", () => moveTo(place)));
form?.addEventListener("submit", () => {
  isSent = true;
  setTimeout(() => isSent = false, 5000); // so that a request that was stopped can be sent again
});
addEventListener("pageshow", () => isSent = false);
if (form) {
  document.getElementById("keys").hidden = false;
  focusOn(0);
  form.querySelector("fieldset").scrollIntoView({ block: "nearest" });
}
