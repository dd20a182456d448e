// A convenience only: keys for blind preferences.
"use strict";

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  [...document.querySelectorAll(".choices button")].find((button) => button.dataset.key === event.key)?.click();
});
