// Draws each `data-chart` with Plotly, in the page's own colours.
"use strict";

const TONES = ["model", "truncated", "tool", "agent", "refused", "retrieval", "error", "soft"];
const FORMATS = {
  dollars: { tickformat: "$,.4~f", hoverformat: "$,.4r" },
  percent: { tickformat: ".2~%", hoverformat: ".1%" },
  seconds: { tickformat: ".3~s", hoverformat: ".3~s", ticksuffix: "s" },
  count: { tickformat: ",.2~f", hoverformat: ",d" },
  mean: { tickformat: ".2~f", hoverformat: ".2f" },
};
let changes = [];

// The variables are light-dark() pairs, which only an element resolves.
function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// Without a zone, Plotly shows a time as it is written.
const utc = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1);
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function draw(element, colours) {
  const { form, unit, times, step, series } = JSON.parse(element.dataset.chart);
  const x = times.map((seconds) => utc((seconds + step / 2) * 1000));
  const traces = series.map(({ name, values, intervals }, index) => ({
    name, x, y: values, marker: { color: colours[TONES[index % TONES.length]], size: intervals ? 7 : 4 },
    ...(intervals && { error_y: {
      array: intervals.map((ends, at) => ends && ends[1] - values[at]), arrayminus: intervals.map((ends, at) => ends && values[at] - ends[0]),
      symmetric: false, thickness: 1, width: 3, color: colours[TONES[index % TONES.length]],
    } }),
    ...(form === "bars" ? { type: "bar", width: step * 850 } : { mode: "lines+markers", line: { width: 1.6 } }),
  }));
  const axis = { gridcolor: colours.line, linecolor: colours.line, zerolinecolor: colours.line, automargin: true, fixedrange: true };
  const marks = changes.map((change) => ({ ...change, x: utc(Date.parse(change.time)) }));
  Plotly.react(element, traces, {
    barmode: "stack", scattermode: series[0].intervals ? "group" : "overlay", scattergap: 0.7, hovermode: "x unified", showlegend: true, dragmode: false,
    margin: { t: 12, r: 6, b: 0, l: 0 }, paper_bgcolor: "transparent", plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 11, color: colours.soft },
    hoverlabel: { bgcolor: colours.card, bordercolor: colours.line, font: { color: colours.text }, namelength: -1 },
    legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", maxheight: 52, traceorder: "normal" },
    xaxis: { ...axis, type: "date", range: [utc(times[0] * 1000), utc((times.at(-1) + step) * 1000)], showgrid: false, nticks: 6, tickangle: 0 },
    yaxis: { ...axis, ...FORMATS[unit], rangemode: "tozero", nticks: 5 },
    shapes: marks.map(({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colours.soft, width: 1, dash: "dot" } })),
    annotations: marks.map(({ x, service, stamp, before, after }) => ({
      x, yref: "paper", y: 1, yanchor: "bottom", yshift: -5, text: "▼", showarrow: false, font: { color: colours.soft, size: 9 },
      hovertext: asText(`${service}: ${stamp} ${before} → ${after}`),
    })),
  }, { displayModeBar: false, responsive: true });
}

function drawAll() {
  const colours = Object.fromEntries([...TONES, "line", "card", "text"].map((name) => [name, colour(name)]));
  for (const element of document.querySelectorAll("[data-chart]")) draw(element, colours);
}

const changed = fetch(document.querySelector("[data-changes]").dataset.changes).then((response) => response.json());
drawAll();
changed.then((found) => {
  changes = found.changes ?? [];
  if (changes.length) drawAll();
}).catch(() => null);
// For a dashboard that is left open, unless someone is using it.
setInterval(() => document.hidden || document.querySelector("form:focus-within, .chart:hover") || location.reload(), 60_000);
document.addEventListener("themechange", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
