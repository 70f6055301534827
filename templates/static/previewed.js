// A previewed game has no session, so its forms are there to be looked at and send nothing.
for (const form of document.forms) form.inert = true;
