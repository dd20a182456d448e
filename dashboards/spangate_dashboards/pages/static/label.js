// The labelling page: a key saves a label and brings the next run.
"use strict";

const part = (id) => document.getElementById(id);
const base = part("desk").dataset.root;
const query = JSON.parse(part("desk").dataset.query);
const answered = []; // For undo: each answer, with the run as it was shown.
let isCounting = false;
let isCountStale = false;

const shownItem = () => part("run").querySelector("[data-item]")?.dataset.item;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const kappa = (value, ends) => `${value.toFixed(2)} (${ends.map((end) => end.toFixed(2)).join(" to ")})`;
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(base + path, options);
  if (response.ok) return response;
  if (response.status === 401) throw new Error("your session has ended, so load the page again and sign in");
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail?.[0]?.msg ?? detail ?? `the collector answered ${response.status}`);
}

// Keys are ignored meanwhile, so that none can label a run that has not been seen.
async function whileBusy(failure, work) {
  part("run").setAttribute("aria-busy", "true");
  part("fault").hidden = true;
  try {
    await work();
  } catch (error) {
    Object.assign(part("fault"), { hidden: false, textContent: `${failure()}: ${error.message}.` });
  }
  part("run").removeAttribute("aria-busy");
  part("undo").disabled = !answered.length;
  showProgress();
}

function show(html, note = "") {
  part("run").innerHTML = html;
  part("note").value = note;
  scrollTo(0, 0);
}

async function showNext() {
  try {
    show(await (await post("label/next", { ...query, rater: localStorage.rater })).text());
  } catch (error) {
    show("");
    throw error;
  }
}

function answer(label) {
  const { name, queue } = query;
  const given = { name, queue, rater: localStorage.rater, item: shownItem(), label, note: part("note").value || null };
  whileBusy(() => (shownItem() ? "That was not saved" : "That was saved, but no next run came"), async () => {
    await post("api/label/answer", given);
    answered.push({ given, html: part("run").innerHTML });
    await showNext();
  });
}

function undo() {
  const { given, html } = answered.at(-1);
  whileBusy(() => "That was not undone", async () => {
    await post("api/label/undo", given);
    answered.pop();
    show(html, given.note ?? "");
  });
}

function wordsFor(found) {
  const short = Object.entries(found.needed_for_rate).filter(([, needed]) => needed);
  const { needed_for_licence: forLicence } = found;
  return [
    `${counted(found.labels, "run")} labelled at random in this period; you have given ${counted(found.own, "label")}.`,
    ...short.slice(0, 8).map(([variant, needed]) => `${counted(needed, "more label")}, at least, for a corrected rate${variant && ` of ${variant}`}.`),
    found.labels && !short.length && "There are enough for a corrected rate.",
    forLicence === 0 ? "There are enough to decide on a licence." : forLicence ? `About ${counted(forLicence, "more label")} to decide on a licence.` : "It cannot yet be told how many a licence needs.",
    found.raters > 1 && `${found.raters} raters, with ${counted(found.shared, "run")} labelled more than once.`,
    found.raters_kappa_ci && `Their kappa is ${kappa(found.raters_kappa, found.raters_kappa_ci)}.`,
    found.simulated && `${counted(found.simulated, "label")} among all of these ${found.simulated === 1 ? "is" : "are"} simulated.`,
  ].filter(Boolean);
}

// One request at a time and a pause after it, however fast the keys come, so that counting never slows the next run.
async function showProgress() {
  isCountStale = isCounting;
  if (isCounting) return;
  isCounting = true;
  const address = `${base}api/label/progress?${new URLSearchParams({ ...query, rater: localStorage.rater })}`;
  const found = await fetch(address).then((response) => response.ok && response.json()).catch(() => null);
  part("progress").replaceChildren(...(found ? wordsFor(found) : ["The counts could not be read."]).map((words) => element("li", words)));
  setTimeout(() => {
    isCounting = false;
    if (isCountStale) showProgress();
  }, 700);
}

async function calibrate() {
  part("calibrate").disabled = true;
  try {
    const { calibration, left_out: leftOut } = await (await post("api/calibrate", { name: query.name })).json();
    const { verdict, provenance, reasons, questions, raters, n } = calibration;
    const list = document.createElement("ul");
    list.append(...[
      ...reasons, ...questions,
      raters?.kappa_ci && `the raters' own kappa is ${kappa(raters.kappa, raters.kappa_ci)}`,
      ...Object.entries(leftOut).map(([why, count]) => `${count} left out: ${why}`),
    ].filter(Boolean).map((words) => element("li", words)));
    const basis = provenance === "simulated" ? ", with simulated labels" : "";
    part("finding").replaceChildren(element("h3", `${verdict}, on ${counted(n, "run")}${basis}`), list);
  } catch (error) {
    part("finding").replaceChildren(element("p", `It cannot be calibrated: ${error.message}.`));
  }
  part("calibrate").disabled = false;
}

function start(isNamed) {
  part("rater").hidden = isNamed;
  part("desk").hidden = !isNamed;
  answered.length = 0;
  if (!isNamed) return part("rater").rater.focus();
  part("name").textContent = localStorage.rater;
  whileBusy(() => "No run came", showNext);
}

part("rater").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.rater = event.target.rater.value.trim();
  document.activeElement.blur();
  start(true);
});
part("rename").addEventListener("click", () => start(false));
part("calibrate")?.addEventListener("click", calibrate);

document.querySelector(".keys").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button || part("run").hasAttribute("aria-busy")) return;
  button.blur(); // Or the space bar, meant to scroll, would press it again.
  if (button.id === "undo") undo();
  else if (shownItem()) answer(JSON.parse(button.dataset.label));
});

document.addEventListener("keydown", (event) => {
  if (event.target === part("note") && ["Enter", "Escape"].includes(event.key)) return event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, select") || part("desk").hidden) return;
  const key = event.key.toLowerCase();
  const pressed = key === "n" ? part("note") : [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (!pressed) return;
  event.preventDefault();
  if (key === "n") pressed.focus();
  else pressed.click();
});

start(Boolean(localStorage.rater));
