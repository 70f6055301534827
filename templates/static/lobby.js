// The lobby and the wait before a later game: the time left, the researcher's notice, a session that is gone, and the chime and title change at the start.
const { base, step: here } = document.body.dataset;
const $ = (id) => document.getElementById(id);
let audio = null;
let isStarting = false;
let shownMissed = $("lobby").dataset.shown;

function chime() {
  audio ??= new AudioContext();
  audio.resume();
  [660, 880].forEach((frequency, index) => {
    const at = audio.currentTime + index * 0.25;
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
    volume.gain.setValueAtTime(0.3, at).exponentialRampToValueAtTime(0.001, at + 0.7);
    tone.connect(volume).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.7);
  });
}

// Their session was cancelled, or began without them, and no other is open.
function showMissed(missed) {
  shownMissed = missed;
  for (const node of document.querySelectorAll("[data-missed]")) node.hidden = !node.dataset.missed.split(" ").includes(missed || "none");
  document.title = $("lobby").innerText;
  scrollTo(0, 0);
}

document.addEventListener("poll", (event) => {
  const { step, seconds_left: left, notice, missed } = event.detail;
  if (step === here) {
    $("left").textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
    if ($("notice").textContent !== notice) {
      $("notice").textContent = notice;
      if (notice) scrollTo(0, 0);
    }
    $("notice").hidden = !notice;
    if (missed !== shownMissed) showMissed(missed);
  } else if (step.startsWith("game") || (here === "lobby" && /^(briefing|after)_/.test(step))) {
    event.preventDefault();
    if (isStarting) return;
    isStarting = true;
    document.title = $("lobby").textContent = $("lobby").dataset.starting;
    setTimeout(() => location.replace(base), 1100);
    chime();
  }
});

$("chime").addEventListener("click", chime);
addEventListener("pagehide", () => navigator.sendBeacon(`${base}away/`));
