// The model's predict, outside and perhaps interval are in scope, and so is `setup`.
const [WIDTH, HEIGHT, POINTS, STEPS] = [300, 150, 41, 100];
const row = setup.row;
const ends = typeof interval === "function" ? interval : () => [NaN, NaN];
const byId = id => document.getElementById(id);
const short = (value, digits) => Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "undefined";
const stamp = seconds => new Date(1000 * Math.round(seconds)).toISOString().slice(0, 19);

function add(parent, tag, attributes = {}, text = "") {
    const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
}

/** Between a share of the way along an input, its value, and the text of that. */
function scaleOf({ seen: [low, high], logarithmic, codes, labels, kind }) {
    const last = codes.length - 1;
    if (codes.length) return {
        steps: Math.max(last, 1),
        value: share => codes[Math.round(share * last)],
        share: value => last ? codes.indexOf(value) / last : 0,
        text: value => labels[codes.indexOf(value)],
    };
    const [to, from] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
    const digits = Math.min(5 + Math.max(0, Math.round(Math.log10(Math.abs(high) / (high - low)))), 16);
    const tidy = value => Math.min(Math.max(kind === "date" ? Math.round(value) : Number(value.toPrecision(digits)), low), high);
    return {
        steps: STEPS,
        value: share => tidy(from(to(low) + share * (to(high) - to(low)))),
        share: value => (to(Math.min(Math.max(value, low), high)) - to(low)) / (to(high) - to(low)),
        text: value => kind === "date" ? stamp(value) : short(value, 15),
    };
}

function panelOf(slider) {
    const { column, name, kind, labels, codes } = slider, scale = scaleOf(slider);
    const box = add(byId("sliders"), "div"), label = add(box, "label");
    add(label, "span", {}, name);
    const field = codes.length ? add(label, "select") : add(label, "input", kind === "date" ? { type: "datetime-local", step: 1 } : { type: "number", step: "any" });
    labels.forEach((text, k) => add(field, "option", { value: codes[k] }, text));
    const plot = add(box, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true });
    const range = add(box, "input", { type: "range", min: 0, max: scale.steps, "aria-label": name });
    const foot = add(box, "div", { class: "ends" });
    for (const share of [0, 1]) add(foot, "span", {}, codes.length || kind === "date" ? scale.text(scale.value(share)) : short(scale.value(share), 7));

    function set(value, source) {
        row[column] = value;
        if (source !== field) field.value = codes.length ? value : scale.text(value);
        if (source !== range) range.value = scale.steps * scale.share(value);
        range.setAttribute("aria-valuetext", scale.text(value));
    }
    range.addEventListener("input", () => {
        set(scale.value(range.value / scale.steps), range);
        update();
    });
    field.addEventListener("input", () => {
        const value = kind === "date" ? Date.parse(`${field.value}Z`) / 1000 : parseFloat(field.value);
        if (!Number.isFinite(value)) return;
        set(value, field);
        update();
    });
    set(scale.value(scale.share(row[column])));
    return { column, scale, plot, count: codes.length || POINTS, stepped: codes.length > 0 };
}

function traceOf({ column, scale, count }) {
    return Array.from({ length: count }, (_, k) => {
        const at = [...row], share = k / Math.max(count - 1, 1);
        at[column] = scale.value(share);
        return [share, predict(at), ...ends(at)];
    }).filter(point => Number.isFinite(point[1]));
}

function draw({ column, scale, plot, stepped }, trace, [low, high], prediction) {
    const x = share => 8 + share * (WIDTH - 16);
    const y = value => Math.min(Math.max(HEIGHT * (high - value) / (high - low), -HEIGHT), 2 * HEIGHT);
    const points = (list, k) => list.flatMap(p => (stepped ? [-7, 7] : [0]).map(d => `${x(p[0]) + d},${y(p[k])}`));
    plot.replaceChildren();
    for (const piece of stepped ? trace.map(point => [point]) : [trace]) {
        const banded = piece.filter(point => Number.isFinite(point[2] + point[3]));
        add(plot, "polygon", { class: "band", points: [...points(banded, 2), ...points(banded, 3).reverse()].join(" ") });
        add(plot, "polyline", { class: "curve", points: points(piece, 1).join(" ") });
    }
    if (Number.isFinite(prediction)) add(plot, "circle", { class: "here", cx: x(scale.share(row[column])), cy: y(prediction), r: 4 });
    const digits = Math.min(3 + Math.max(0, Math.round(Math.log10(Math.abs(high) / (high - low)))), 16);
    add(plot, "text", { x: 0, y: 10 }, short(high, digits));
    add(plot, "text", { x: 0, y: HEIGHT - 3 }, short(low, digits));
}

// The scale only ever widens, so that curves do not jump as a slider moves.
let [least, most] = [Infinity, -Infinity];

function update() {
    const prediction = predict(row), [lower, upper] = ends(row), traces = panels.map(traceOf);
    const digits = Math.min(Math.max(4 + Math.round(Math.log10(Math.abs(prediction) / (upper - lower)) || 0), 6), 12);
    for (const [id, value] of Object.entries({ prediction, lower, upper })) {
        byId(id).textContent = short(value, digits);
        byId(id).dataset.value = value;
    }
    byId("interval").hidden = Number.isNaN(lower);
    byId("outside").hidden = !outside(row);
    const shown = [...traces.flat().map(point => point[1]), ...outside(row) ? [] : [lower, upper]].filter(Number.isFinite);
    [least, most] = [Math.min(least, ...shown), Math.max(most, ...shown)];
    const margin = 0.12 * (most - least) || Math.abs(most) / 10 || 1;
    panels.forEach((panel, k) => draw(panel, traces[k], [least - margin, most + margin], prediction));
}

const panels = setup.sliders.map(panelOf);
update();
