// Follows the model's labelling. It replaces only that card, so that what is typed elsewhere on the page stays.
async function follow() {
  const html = await fetch("?following").then((response) => response.text()).catch(() => "");
  const card = new DOMParser().parseFromString(html, "text/html").getElementById("model");
  if (card && card.dataset.state !== "running") return document.getElementById("model").replaceWith(card);
  if (card) document.getElementById("model-progress").replaceWith(card.querySelector("#model-progress"));
  setTimeout(follow, 3000);
}

setTimeout(follow, 3000);
