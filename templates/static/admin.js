// Asks before whatever carries data-confirm, and refuses a folder with more files than the server takes.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

document.addEventListener("change", ({ target }) => {
  const most = target.dataset?.maxFiles;
  if (most) target.setCustomValidity(target.files.length > most ? `Zip a folder of more than ${most} files.` : "");
});
