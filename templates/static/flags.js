// Loaded only where the consent form says so. It reports that a paste or a loss of focus happened, and no content.
const game = document.getElementById("game");
const { base, ofGame = "" } = document.body.dataset;
const report = (kind) => navigator.sendBeacon(`${base}flag/${ofGame}`, new URLSearchParams({ kind }));
const plain = (text) => text.replace(/\s+/g, " ").trim();
let copied = "";

for (const name of ["copy", "cut", "dragstart"]) {
  game.addEventListener(name, ({ target }) => {
    copied = plain(target.value?.slice(target.selectionStart, target.selectionEnd) ?? String(getSelection()));
  });
}

// Text that was copied in the game, or that the game shows, is not from outside.
for (const name of ["paste", "drop"]) {
  game.addEventListener(name, (event) => {
    const text = plain((event.clipboardData ?? event.dataTransfer).getData("text"));
    if (text && text !== copied && !plain(game.innerText).includes(text)) report("paste");
  });
}

addEventListener("blur", () => game.dataset.now === "answer" && report("focus"));
