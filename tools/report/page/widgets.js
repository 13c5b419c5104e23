// Numbers as text, and the elements that all views are made of.

// Strings become text nodes, so no name is ever parsed as markup. "td.number" has a class.
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  element.append(...children);
  return element;
}

const add = (parent, kind, ...children) => parent.appendChild(make(kind, ...children));

const ABSENT = "\u2013";
const isAbsent = value => value === null || value === undefined;
const orAbsent = show => value => isAbsent(value) ? ABSENT : show(value);
const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3});
const count = orAbsent(WHOLE.format);
const roughCount = orAbsent(SHORT.format);
const decimal = orAbsent(value => value.toFixed(1));
const percent = orAbsent(value => value > 0 && value < .0005 ? "<0.1%" : (100 * value).toFixed(1) + "%");
const signed = value => (value > 0 ? "+" : "") + (100 * value).toFixed(1);
const size = orAbsent(bytes => {
  if (bytes < 1024) return bytes + " B";
  return bytes < 1 << 20 ? +(bytes / 1024).toFixed(1) + " KiB" : +(bytes / (1 << 20)).toFixed(1) + " MiB";
});
const fileName = path => path.slice(path.lastIndexOf("/") + 1);
const largest = values => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

function fill(element, fraction) {
  element.style.setProperty("--fill", `${100 * fraction || 0}%`);
  return element;
}

function link(address, text) {
  const element = make("a", text);
  element.href = address;
  element.title = text;
  return element;
}

// The relative change of a figure of which less is better.
function change(before, after) {
  if (!before || isAbsent(after) || before === after) return "";
  const ratio = after / before - 1, element = make("small", signed(ratio) + "%");
  if (Math.abs(ratio) >= .02) element.className = ratio < 0 ? "better" : "worse";
  return element;
}

// A figure is {label, key, show, isCost}. `sides` has one object, or one for before and after.
function addFigures(parent, sides, figures) {
  const row = add(parent, "div.figures");
  for (const {label, key, show, isCost} of figures) {
    const values = sides.map(side => side?.[key]);
    const text = make("strong", values.map(show).join(" \u2192 "));
    if (isCost && sides.length > 1) text.append(change(...values));
    const figure = add(row, "div.figure", text, make("span.hint", label));
    if (values.some(isAbsent)) figure.title = `${ABSENT} was not measured`;
  }
}

// Returns the columns. An empty one takes no room.
function addColumns(parent, number) {
  const row = add(parent, "div.columns");
  return Array.from({length: number}, () => add(row, "section"));
}

// A column is {title, value}, where `value` gives what a row is sorted by. Numbers have `show` and
// may have `bar`; other cells may have `cell`, which gives their contents, and `kind`.
function makeCell(column, row, most) {
  const value = column.value(row);
  if (!column.show) {
    const cell = make(column.kind ?? "td", ...column.cell?.(row) ?? [value]);
    cell.title = value;
    return cell;
  }
  const cell = make("td.number", column.show(value));
  if (column.bar) fill(cell, value / most).classList.add("bar");
  return cell;
}

// Rows are made as they are scrolled to, as a large program has tens of thousands.
function addTable(parent, title, rows, columns, frameKind = "div.rows") {
  const ROWS_AT_ONCE = 60;
  if (!rows?.length) return;
  add(parent, "h2", title);
  const frame = add(parent, frameKind), table = add(frame, "table");
  table.ariaLabel = title;
  const head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  const more = add(frame, "button.more", "Show more");
  const most = columns.map(column => column.bar && largest(rows.map(column.value)));
  let sorted = rows;
  more.onclick = () => {
    for (const row of sorted.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE))
      add(body, "tr", ...columns.map((column, index) => makeCell(column, row, most[index])));
    more.hidden = body.rows.length === rows.length;
  };
  frame.onscroll = () => {
    if (frame.scrollTop + 2 * frame.clientHeight > frame.scrollHeight) more.onclick();
  };
  for (const column of columns) {
    const cell = add(head, column.show ? "th.number" : "th");
    add(cell, "button", column.title).onclick = () => {
      const falling = cell.ariaSort ? cell.ariaSort === "ascending" : Boolean(column.show);
      for (const other of head.children) other.ariaSort = null;
      cell.ariaSort = falling ? "descending" : "ascending";
      const value = column.value, sign = falling ? -1 : 1;
      sorted = [...rows].sort((a, b) => isAbsent(value(a)) - isAbsent(value(b)) ||
        sign * ((value(a) > value(b)) - (value(a) < value(b))));
      body.replaceChildren();
      frame.scrollTop = 0;
      more.onclick();
    };
  }
  more.onclick();
}

