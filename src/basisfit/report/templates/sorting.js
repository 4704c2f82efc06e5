// Each heading of the table becomes a button. It sorts up, then down, then back to the first order.
const table = document.getElementById("curves");
const groups = [...table.tBodies];
const collator = new Intl.Collator(undefined, { numeric: true });
const NEXT = { none: "ascending", ascending: "descending", descending: "none" };

/** The number or the text by which a curve sorts in a column, or undefined if it has none. */
function keyOf(group, column) {
    const { order, text } = group.rows[0].cells[column].dataset;
    return order === undefined ? text : Number(order);
}

function sortBy(heading) {
    const direction = NEXT[heading.getAttribute("aria-sort") ?? "none"];
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    const keyed = groups.map(group => ({ group, key: keyOf(group, heading.cellIndex) }));
    if (direction !== "none") {
        heading.setAttribute("aria-sort", direction);
        const sign = direction === "ascending" ? 1 : -1;
        keyed.sort(({ key: a }, { key: b }) => {
            // A curve without a value stays at the end, whichever way the others run.
            if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
            return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
        });
    }
    // Rows leave a table much faster all at once than one by one.
    table.replaceChildren(table.tHead, ...keyed.map(({ group }) => group));
}

for (const heading of table.querySelectorAll("th[data-sorts]")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => {
        sortBy(heading);
        button.focus();
    });
    heading.append(button);
}
