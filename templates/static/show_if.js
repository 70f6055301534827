// Shows a question only while the answer on which it depends is given. The site checks the same when it saves.
function isMet(card) {
  const { name, places, lowest, highest } = JSON.parse(card.dataset.showIf);
  const source = card.closest("form").querySelector(`[name="${name}"]`);
  if (source.closest(".card").hidden) return false;
  const { value } = source.form.elements[name];
  if (source.type === "radio") return places.includes(Number(value));
  // The site reads a number such as 1,000 by the page's language, so its verdict on what it has seen stands.
  if (value === source.defaultValue && "wasShown" in card.dataset) return true;
  if (!value.trim() || (lowest ?? highest) === null) return Boolean(value.trim());
  const number = Number(value.normalize("NFKC").replace(",", ".").replace("−", "-"));
  return number >= (lowest ?? -Infinity) && number <= (highest ?? Infinity);
}

export function showDependents() {
  for (const card of document.querySelectorAll("[data-show-if]")) card.hidden = !isMet(card);
}

for (const type of ["input", "change", "fields"]) document.addEventListener(type, showDependents);
