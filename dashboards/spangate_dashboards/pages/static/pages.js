// Conveniences only: the pages work without it.
"use strict";

// Loaded in the head, so that a chosen theme is set before the first paint.
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
  document.dispatchEvent(new Event("themechange"));
}

function unfoldAll(button) {
  const open = button.textContent === "Expand all";
  for (const message of button.closest("section").querySelectorAll("details")) message.open = open;
  button.textContent = open ? "Collapse all" : "Expand all";
}

function foldRow(row) {
  row.toggleAttribute("data-folded");
  let foldedAt = Infinity;
  for (const other of document.querySelectorAll("a.row")) {
    const depth = Number(other.dataset.depth);
    other.hidden = depth > foldedAt;
    if (!other.hidden) foldedAt = other.hasAttribute("data-folded") ? depth : Infinity;
  }
}

async function selectRow(row) {
  const panel = document.getElementById("span");
  document.querySelector("a.row[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  row.focus();
  history.replaceState(null, "", row.href);
  panel.setAttribute("aria-busy", "true");
  const response = await fetch(row.href + "&part=span").catch(() => null);
  if (!response?.ok) return location.reload();
  const html = await response.text();
  if (!row.hasAttribute("aria-current")) return; // Another row was chosen meanwhile.
  panel.innerHTML = html;
  panel.scrollTop = 0;
  panel.removeAttribute("aria-busy");
}

// The slow parts of a page. One at a time, since each keeps the store busy.
async function loadParts() {
  for (const element of document.querySelectorAll("[data-load]")) {
    const response = await fetch(element.dataset.load).catch(() => null);
    if (response?.ok && !response.redirected) element.innerHTML = await response.text();
  }
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const row = target.closest("a.row");
  if (target.closest("#theme")) switchTheme();
  else if (target.matches("[data-unfold]")) unfoldAll(target);
  else if (row && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (target.matches(".twist")) foldRow(row);
    else selectRow(row);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const inRows = event.target.matches("a.row");
  const step = { j: 1, k: -1, ...(inRows && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (!step) return;
  const rows = [...document.querySelectorAll("a.row:not([hidden])")];
  const next = rows[rows.findIndex((row) => row.hasAttribute("aria-current")) + step];
  if (next) {
    event.preventDefault();
    selectRow(next);
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
});

// Empty filters stay out of the address, which people share.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("DOMContentLoaded", () => {
  document.querySelector("a.row[aria-current]")?.scrollIntoView({ block: "nearest" });
  loadParts();
  const address = document.querySelector("[data-await-traces]")?.dataset.awaitTraces;
  if (!address) return;
  setInterval(async () => {
    const page = await fetch(address).then((response) => response.json()).catch(() => null);
    if (page?.traces?.length) location.reload();
  }, 1000);
});
