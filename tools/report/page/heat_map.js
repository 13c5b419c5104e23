// A binary's code as a grid of cells, coloured by how often each ran.

const MOST_COLUMNS = 256, FEWEST_COLUMNS = 64, ROWS = 56, LINE_BYTES = 64;
const colour = heat => `hsl(${230 - 230 * heat} 85% ${62 - 14 * heat}%)`;

function cellsOf(section, cellBytes) {
  const cells = new Map();
  for (const [line, amount] of section.lines) {
    const cell = Math.floor(line * LINE_BYTES / cellBytes);
    cells.set(cell, (cells.get(cell) ?? 0) + amount);
  }
  return cells;
}

// The hottest function that overlaps the cell. Cold parts are not looked at.
function functionIn(binary, start, bytes) {
  return binary.all.find(func => {
    if (!func.address) return false;
    func.start ??= BigInt(func.address);
    return func.start < start + BigInt(bytes) && start < func.start + BigInt(func.hot_part_bytes);
  });
}

function addSectionMap(parent, binary, section, cells, {columns, cellBytes, lowest, highest, total}) {
  const figure = add(parent, "figure");
  add(figure, "figcaption", `${section.name}: ${size(section.bytes)}, ${percent(section.share)} of the counts`);
  const canvas = add(figure, "canvas");
  canvas.width = columns;
  canvas.height = Math.ceil((section.bytes + LINE_BYTES) / cellBytes / columns);
  const pen = canvas.getContext("2d");
  for (const [cell, amount] of cells) {
    pen.fillStyle = colour(highest > lowest ? Math.log(amount / lowest) / Math.log(highest / lowest) : 1);
    pen.fillRect(cell % columns, Math.floor(cell / columns), 1, 1);
  }
  const under = event => {
    const scale = columns / canvas.clientWidth;
    const cell = Math.floor(event.offsetY * scale) * columns + Math.floor(event.offsetX * scale);
    const start = (BigInt(section.address) & ~BigInt(LINE_BYTES - 1)) + BigInt(cell * cellBytes);
    return {start, amount: cells.get(cell) ?? 0, func: cells.has(cell) && functionIn(binary, start, cellBytes)};
  };
  canvas.onmousemove = event => {
    const {start, amount, func} = under(event);
    canvas.title = `0x${start.toString(16)}: ${percent(amount / total)}${func ? "\n" + func.name : ""}`;
  };
  canvas.onclick = event => {
    const {func} = under(event);
    if (func) location.hash = addressOf(func);
  };
}

// `peers` are the binaries whose maps get cells of one size.
function addHeatMap(parent, title, binary, peers) {
  if (!binary.code?.bytes_hit) return;
  const longest = largest(peers.flatMap(peer => peer?.sections ?? []).map(section => section.bytes));
  let cellBytes = LINE_BYTES;
  while (longest > cellBytes * MOST_COLUMNS * ROWS) cellBytes *= 2;
  const columns = longest > cellBytes * FEWEST_COLUMNS * 8 ? MOST_COLUMNS : FEWEST_COLUMNS;

  const shown = binary.sections.filter(section => section.bytes >= cellBytes * columns / 8 || section.share >= .01);
  const maps = shown.map(section => cellsOf(section, cellBytes));
  const amounts = maps.flatMap(cells => [...cells.values()]);
  const scale = {
    columns, cellBytes, highest: largest(amounts), lowest: amounts.reduce((a, b) => Math.min(a, b), Infinity),
    total: amounts.reduce((a, b) => a + b, 0) || 1,
  };
  add(parent, "h2", title);
  const colours = make("span.scale");
  colours.style.background = `linear-gradient(to right, ${[0, .25, .5, .75, 1].map(colour)})`;
  add(parent, "p.hint", `Each cell is ${size(cellBytes)}. Seldom`, colours, "often, on a logarithmic scale.");
  shown.forEach((section, index) => addSectionMap(parent, binary, section, maps[index], scale));
}

