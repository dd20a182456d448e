// Conveniences only: the verdicts in the list of launches, and keys for blind preferences.
"use strict";

// One at a time, since each reads a whole launch.
(async () => {
  for (const link of [...document.querySelectorAll("a[data-verdict]")].slice(0, 30)) {
    const response = await fetch(link.href + "&part=verdict").catch(() => null);
    if (response?.ok && !response.redirected) link.innerHTML = await response.text();
  }
})();

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  [...document.querySelectorAll(".choices button")].find((button) => button.dataset.key === event.key)?.click();
});
