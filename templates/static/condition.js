// Keeps the preview in step with the condition's form.
document.addEventListener("DOMContentLoaded", () => {
  const preview = document.getElementById("preview");
  if (!preview) return;
  const form = preview.closest("form");
  let timer, latest = 0;

  async function refresh() {
    const asked = ++latest;
    const response = await fetch(preview.dataset.url, { method: "POST", body: new FormData(form) }).catch(() => null);
    const html = response?.ok && !response.redirected ? await response.text() : "The preview could not be updated.";
    if (asked === latest) preview.innerHTML = html;
  }

  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, 400);
  });
});
