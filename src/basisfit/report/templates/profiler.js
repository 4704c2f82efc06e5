// The model's predict, outside and perhaps interval are in scope, and so is `setup`.
const WIDTH = 300;
const HEIGHT = 150;
// A curve has so many points, and a slider so many steps.
const POINTS = 41;
const STEPS = 100;
// This many pixels stay free between the bar of the answer and a control that has the focus.
const CLEARANCE = 12;

// A field that holds no value leaves NaN in the row.
const row = setup.row;
const ends = typeof interval === "function" ? interval : () => [NaN, NaN];
const byId = id => document.getElementById(id);
const short = (value, digits) => Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "undefined";
const stamp = seconds => new Date(1000 * Math.round(seconds)).toISOString().slice(0, 19);
const within = (value, low, high) => Math.min(Math.max(value, low), high);

/** The digits beyond the usual that it takes to tell values of this size and range apart. */
const extraDigits = (size, range) => Math.max(0, Math.round(Math.log10(Math.abs(size) / range)) || 0);

function add(parent, tag, attributes = {}, text = "") {
    const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
}

/** Between a share of the way along a category, its code, and its label. */
function scaleOfLevels({ codes, labels }) {
    const last = codes.length - 1;
    return {
        steps: Math.max(last, 1),
        points: codes.length,
        value: share => codes[Math.round(share * last)],
        share: value => last ? codes.indexOf(value) / last : 0,
        text: value => labels[codes.indexOf(value)],
    };
}

/** Between a share of the way along a number or a date, its value, and the text of that. */
function scaleOfNumbers({ seen: [low, high], logarithmic, whole, kind }) {
    const [to, from] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
    const digits = Math.min(5 + extraDigits(high, high - low), 16);
    const rounded = value => whole || kind === "date" ? Math.round(value) : Number(value.toPrecision(digits));
    return {
        steps: whole ? Math.min(high - low, STEPS) : STEPS,
        points: whole ? Math.min(high - low + 1, POINTS) : POINTS,
        value: share => within(rounded(from(to(low) + share * (to(high) - to(low)))), low, high),
        share: value => (to(within(value, low, high)) - to(low)) / (to(high) - to(low)),
        text: value => kind === "date" ? stamp(value) : short(value, 15),
    };
}

function fieldOf(label, { kind, whole, labels, codes }) {
    // A browser would otherwise restore the fields after Back, without telling the script.
    const autocomplete = "off";
    if (kind === "date") return add(label, "input", { type: "datetime-local", step: 1, autocomplete });
    if (!codes.length) return add(label, "input", { type: "number", step: whole ? 1 : "any", autocomplete });
    const field = add(label, "select", { autocomplete });
    labels.forEach((text, k) => add(field, "option", { value: codes[k] }, text));
    return field;
}

function panelOf(slider) {
    const { column, name, kind, whole } = slider;
    const stepped = slider.codes.length > 0;
    const scale = stepped ? scaleOfLevels(slider) : scaleOfNumbers(slider);
    const box = add(byId("sliders"), "div");
    const label = add(box, "label");
    add(label, "span", {}, name);
    const field = fieldOf(label, slider);
    const plot = add(box, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true });
    const range = add(box, "input", { type: "range", min: 0, max: scale.steps, autocomplete: "off", "aria-label": name });
    const foot = add(box, "div", { class: "ends" });
    for (const end of [scale.value(0), scale.value(1)]) {
        add(foot, "span", {}, stepped || kind === "date" ? scale.text(end) : short(end, 7));
    }

    function set(value, source) {
        row[column] = value;
        field.setAttribute("aria-invalid", Number.isNaN(value));
        if (Number.isNaN(value)) return;
        if (source !== field) field.value = stepped ? value : scale.text(value);
        if (source !== range) range.value = scale.steps * scale.share(value);
        range.setAttribute("aria-valuetext", scale.text(value));
    }
    range.addEventListener("input", () => {
        set(scale.value(range.value / scale.steps), range);
        update();
    });
    field.addEventListener("input", () => {
        const value = kind === "date" ? Date.parse(`${field.value}Z`) / 1000 : parseFloat(field.value);
        const isValid = whole ? Number.isInteger(value) : Number.isFinite(value);
        set(isValid ? value : NaN, field);
        update();
    });
    set(scale.value(scale.share(row[column])));
    return { column, scale, plot, stepped, need: `${whole ? "a whole number" : "a value"} for ${name}` };
}

/** The share along an input, the prediction and the ends of its interval, at each point. */
function traceOf({ column, scale }) {
    return Array.from({ length: scale.points }, (_, k) => {
        const at = [...row];
        at[column] = scale.value(k / Math.max(scale.points - 1, 1));
        return [scale.share(at[column]), predict(at), ...ends(at)];
    }).filter(point => Number.isFinite(point[1]));
}

function draw({ column, scale, plot, stepped }, trace, [low, high], prediction) {
    const x = share => 8 + share * (WIDTH - 16);
    const y = value => within(HEIGHT * (high - value) / (high - low), -HEIGHT, 2 * HEIGHT);
    const points = (list, k) => list.flatMap(p => (stepped ? [-7, 7] : [0]).map(d => `${x(p[0]) + d},${y(p[k])}`));
    plot.replaceChildren();
    for (const piece of stepped ? trace.map(point => [point]) : [trace]) {
        const banded = piece.filter(point => Number.isFinite(point[2] + point[3]));
        add(plot, "polygon", { class: "band", points: [...points(banded, 2), ...points(banded, 3).reverse()].join(" ") });
        add(plot, "polyline", { class: "curve", points: points(piece, 1).join(" ") });
    }
    if (Number.isFinite(prediction)) {
        add(plot, "circle", { class: "here", cx: x(scale.share(row[column])), cy: y(prediction), r: 4 });
    }
    const digits = Math.min(3 + extraDigits(high, high - low), 16);
    add(plot, "text", { x: 0, y: 10 }, short(high, digits));
    add(plot, "text", { x: 0, y: HEIGHT - 3 }, short(low, digits));
}

/** The heights that the scale must hold at the present settings. */
function heightsOf(traces) {
    const band = outside(row) ? [] : ends(row);
    return [...traces.flat().map(point => point[1]), ...band].filter(Number.isFinite);
}

function showAnswer(prediction, [lower, upper]) {
    const digits = within(4 + extraDigits(prediction, upper - lower), 6, 12);
    for (const [id, value] of Object.entries({ prediction, lower, upper })) {
        byId(id).textContent = short(value, digits);
        byId(id).dataset.value = value;
    }
    byId("interval").hidden = Number.isNaN(lower);
}

function update() {
    const lacking = panels.filter(panel => Number.isNaN(row[panel.column]));
    const isComplete = lacking.length === 0;
    byId("lacking").textContent = `Enter ${lacking.map(panel => panel.need).join(", and ")}.`;
    byId("lacking").hidden = isComplete;
    byId("outside").hidden = !(isComplete && outside(row));
    byId("sliders").classList.toggle("incomplete", !isComplete);
    if (!isComplete) {
        showAnswer(NaN, [NaN, NaN]);
        byId("prediction").textContent = "";
        return;
    }
    const prediction = predict(row);
    showAnswer(prediction, ends(row));

    // The scale is never narrower than at the start, so that curves seldom jump as a slider moves.
    // It remembers nothing else, so a value that was only passed through leaves no mark.
    const traces = panels.map(traceOf);
    const heights = [...startingHeights, ...heightsOf(traces)];
    const least = Math.min(...heights);
    const most = Math.max(...heights);
    const margin = 0.12 * (most - least) || Math.abs(most) / 10 || 1;
    panels.forEach((panel, k) => draw(panel, traces[k], [least - margin, most + margin], prediction));
}

/** Have the browser scroll a control that gets the focus to below the bar of the answer. */
function keepClearOfAnswer() {
    document.documentElement.style.scrollPaddingTop = `${byId("answer").offsetHeight + CLEARANCE}px`;
}

const panels = setup.sliders.map(panelOf);
const startingHeights = heightsOf(panels.map(traceOf));
update();
new ResizeObserver(keepClearOfAnswer).observe(byId("answer"));
