// The timeline, a part's page and its preview. All of them also work without this script.

// After a move, the focus returns to the button that was pressed, or to its twin if the part has reached an end.
const pressed = document.getElementById(location.hash.slice(1));
if (pressed?.matches(".moves button")) {
  (pressed.disabled ? pressed.parentElement.querySelector(":enabled:not([name=remove])") : pressed)?.focus();
}

// A side offers the options of the chosen question, or a range if the question has none or a range is already given.
const question = document.querySelector("#id_question");
if (question) {
  const options = JSON.parse(document.getElementById("options").textContent);
  const sides = [...document.querySelectorAll(".side")];
  const isFilled = (input) => (input.type === "checkbox" ? input.checked : input.value);
  const isUsed = (node) => [...node.querySelectorAll("input")].some(isFilled);
  const addSide = document.getElementById("add-side");

  const draw = () => {
    const labels = options[question.value] ?? [];
    document.getElementById("matching").hidden = !question.value;
    addSide.hidden = !sides.some((side) => side.hidden);
    for (const side of sides) {
      const [, , from, to, answers] = side.querySelector(".side-by-side").children;
      from.hidden = to.hidden = labels.length > 0 && !isUsed(from) && !isUsed(to);
      answers.hidden = !labels.length;
      for (const box of answers.querySelectorAll("input")) box.closest("div").hidden = !labels.includes(box.value);
    }
  };

  sides.forEach((side, place) => (side.hidden = place > 1 && !isUsed(side)));
  question.addEventListener("change", draw);
  addSide.addEventListener("click", () => {
    const side = sides.find((each) => each.hidden);
    side.hidden = false;
    side.querySelector("input").focus();
    draw();
  });
  draw();
}

const screens = document.querySelectorAll("a[target=screen]");
for (const link of screens) {
  link.addEventListener("click", () => screens.forEach((each) => (each.ariaCurrent = each === link ? "page" : null)));
}
