// Private questions between two rounds. Each answer is saved as it is given, since the next turn starts on time.
import { SavedForm, request } from "./saving.js";

const game = document.getElementById("game");
const form = document.getElementById("probe");
const path = `${game.dataset.base}probe/${document.body.dataset.ofGame ?? ""}`;
const probe = new SavedForm(form, { name: "probe", path, onReply: ({ html }) => show(html) });
let phases = 0;

// The fields of the probe that is due, or nothing once all are handed in.
function show(html) {
  probe.close();
  form.innerHTML = html;
  if (html) probe.open(form.elements.probe.value);
  document.getElementById("probed").hidden = Boolean(html);
  form.dispatchEvent(new Event(html ? "fields" : "probed", { bubbles: true }));
  (form.querySelector("[data-faulty]") ?? form.querySelector("h2"))?.focus();
}

async function follow() {
  const phase = ++phases;
  probe.close();
  form.replaceChildren();
  document.getElementById("probed").hidden = true;
  while (phase === phases && game.dataset.now === "probe") {
    const reply = await request(path);
    if (reply && phase === phases) return show(reply.text);
    await new Promise((done) => setTimeout(done, 700));
  }
}

game.addEventListener("phase", follow);
follow();
