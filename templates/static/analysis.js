// Follows a run of the analysis, and reloads the page when it has finished.
const panel = document.getElementById("analysis");

async function follow() {
  const status = await fetch(panel.dataset.url).then((response) => response.json()).catch(() => null);
  const bar = panel.querySelector("progress");
  if (status && status.mark !== panel.dataset.mark) return location.reload();
  if (status?.step && bar) {
    panel.querySelector("[data-step]").textContent = status.step;
    if (status.total) Object.assign(bar, { max: status.total, value: status.done });
  }
  setTimeout(follow, 1500);
}

if (panel.querySelector("progress")) follow();
