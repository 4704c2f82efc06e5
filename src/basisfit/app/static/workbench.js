// What Shiny's own inputs do not cover: pasting, dropping, and buttons that carry a value.
"use strict";

const send = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });
const limits = document.querySelector(".bringing").dataset;
const pasted = document.getElementById("pasted");
const upload = document.getElementById("upload");

// Buttons

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-send], [data-copy]");
  if (!button) return;
  const { send: name, value, copy } = button.dataset;
  if (copy) {
    navigator.clipboard.writeText(document.getElementById(copy).textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } else if (name === "use_pasted") {
    usePasted();
  } else {
    send(name, value);
    if (name === "edit_formula") document.getElementById("formula").focus();
  }
});

Shiny.addCustomMessageHandler("download", (_) => document.getElementById("download").click());

// The list of laws. A text is a name, and for a law of the catalogue its other names and formula.

window.lawRenderers = {
  item: ({ label }, escape) => `<div>${escape(label.split(" | ")[0])}</div>`,
  option: ({ label }, escape) => {
    const [name, others = "", formula = ""] = label.split(" | ").map(escape);
    return `<div class="option">${name} <span class="aside">${others}</span><code>${formula}</code></div>`;
  },
};

// Typing in the list starts a search, and leaving it without a choice brings the last one back.
$(document).on("shiny:bound", "#law", ({ target }) => {
  const list = target.selectize;
  let chosen = list.getValue();
  list.on("change", (value) => (chosen = value || chosen));
  list.on("blur", () => list.getValue() || list.setValue(chosen));
  const startSearch = ({ key, ctrlKey, metaKey }) => {
    if (key.length === 1 && !ctrlKey && !metaKey) list.clear(true);
  };
  // The list ignores a key for as long as it holds a choice, so this must come first.
  list.$wrapper[0].addEventListener("keydown", startSearch, true);
});

// Pasting and dropping

function usePasted() {
  Shiny.setInputValue("pasted", pasted.value);
  send("use_pasted", "");
}

document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  const isInField = event.target.matches("input, textarea");
  const isTable = text.trim().includes("\n");
  if (text.length > Number(limits.maxPasted)) {
    event.preventDefault();
    send("too_large", "text");
  } else if (isTable && event.target === pasted) {
    // The box has the text only after this event.
    setTimeout(usePasted);
  } else if (isTable && !isInField) {
    pasted.value = text;
    usePasted();
  }
});

// This runs before Shiny's own handler, which would first send the whole file.
document.addEventListener(
  "change",
  (event) => {
    if (event.target === upload && upload.files[0]?.size > Number(limits.maxUpload)) {
      event.stopImmediatePropagation();
      upload.value = "";
      send("too_large", "file");
    }
  },
  true,
);

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
document.addEventListener(
  "drop",
  (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    upload.files = event.dataTransfer.files;
    upload.dispatchEvent(new Event("change", { bubbles: true }));
  },
  true,
);

// While a box has text that is not yet applied, the results do not belong to what it says.

function markIfEdited(box) {
  box.classList.toggle("edited", box.value !== (box.dataset.applied ?? box.defaultValue));
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".applies input")) markIfEdited(target);
});

$(document).on("shiny:inputchanged", ".applies input", ({ target, value }) => {
  target.dataset.applied = value;
  markIfEdited(target);
});

// Shiny does not send back a text that arrives in the box that has the focus.
$(document).on("shiny:updateinput", ".applies input", ({ target, message }) => {
  if (message.value !== undefined) Shiny.setInputValue(target.id, message.value, { el: target });
  if (message.value !== undefined) target.dataset.applied = message.value;
});

// The buttons of replicates overlap, so the one that is nearest to the pointer comes to the top.

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  if (!target.matches?.(".point")) return;
  const distance = (point) => {
    const { x, y, width, height } = point.getBoundingClientRect();
    return Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
  };
  const under = document.elementsFromPoint(clientX, clientY).filter((each) => each.matches(".point"));
  under.sort((one, other) => distance(one) - distance(other));
  under.forEach((point, rank) => (point.style.zIndex = rank ? "" : "1"));
});

// The keyboard among the points of the figure

const STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };

function focusPoint(point) {
  for (const each of point.parentNode.querySelectorAll(".point")) each.tabIndex = -1;
  point.tabIndex = 0;
  point.focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".point") || !(event.key in STEPS)) return;
  event.preventDefault();
  // A row has a point in each chart, but one stop is enough.
  const points = [...event.target.parentNode.querySelectorAll(".point")];
  const rows = [...new Set(points.map((each) => each.dataset.value))];
  const next = rows.at((rows.indexOf(event.target.dataset.value) + STEPS[event.key]) % rows.length);
  focusPoint(points.find((each) => each.dataset.value === next));
});

// A part that is drawn anew keeps its focus and its open sections, and its sliders get their names.

const unfolded = new Set();
let focusedRow = null;

document.addEventListener(
  "toggle",
  ({ target }) => unfolded[target.open ? "add" : "delete"](target.dataset.keep),
  true,
);

$(document).on("shiny:value", "#picture", () => {
  focusedRow = document.activeElement.matches(".point") ? document.activeElement.dataset.value : null;
});

function describeSlider(handle) {
  const box = handle.closest(".shiny-input-container");
  const { min, max } = box.querySelector("input").dataset;
  handle.role = "slider";
  handle.ariaLabel = box.querySelector("label").textContent;
  handle.ariaValueMin = min;
  handle.ariaValueMax = max;
  handle.ariaValueNow = box.querySelector("input").value;
}

new MutationObserver(() => {
  for (const section of document.querySelectorAll("details[data-keep]:not([data-seen])")) {
    section.dataset.seen = "";
    section.open = unfolded.has(section.dataset.keep);
  }
  document.querySelectorAll(".irs-line").forEach(describeSlider);
  if (focusedRow !== null && document.activeElement === document.body) {
    const points = [...document.querySelectorAll(".point")];
    const point = points.find((each) => each.dataset.value === focusedRow);
    if (point) focusPoint(point);
    if (point) focusedRow = null;
  }
}).observe(document.querySelector("main"), { childList: true, subtree: true });

// Shiny leaves the box beside the upload's button without a name, though there is nothing to do in it.
const uploaded = upload.closest(".input-group").querySelector("input[readonly]");
Object.assign(uploaded, { ariaLabel: "The chosen file", tabIndex: -1 });

pasted.focus();
