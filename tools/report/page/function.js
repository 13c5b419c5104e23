// The view of one function, or of its two versions side by side.

function addCalls(parent, title, func, calls) {
  const rows = calls.map(call => ({other: functionAt(func.binary.side, call), count: call[2]}));
  const libraryOf = ({other}) => {
    const name = other.import || other.placeholder ? other.library : other.binary.name;
    return name && name !== func.binary.name ? name : "";
  };
  addTable(parent, sideTitle(title, func.binary.side), rows, [
    {title: "Count", value: row => row.count, show: roughCount, bar: true},
    {title: "Function", value: row => row.other.name,
      cell: row => [functionLink(row.other), make("span.hint", libraryOf(row) && ` in ${libraryOf(row)}`)]},
  ], "div.rows.short");
  if (rows.some(({other}) => other.name.startsWith("[another binary")))
    add(parent, "p.hint", "Between binaries, a profile can name only calls through the PLT or the GOT.");
}

function addNotes(parent, versions) {
  for (const note of notesOf(versions)) add(parent, "p.note", note.text + ".", note.log ? make("code", note.log) : "");
  const missing = versions.findIndex(func => !func);
  if (missing >= 0) add(parent, "p.note", `It has no counts in ${report.profiles[missing].input}.`);
}

function whyNoListing(func) {
  if (func.placeholder) return "Its code is in another binary, which has no counts under this name.";
  if (!func.address) return "An .fdata has no code. Give the directory of p2b-record, or a recording.";
  return "The page has the code of the hottest functions only. For this one, raise --top, or use " +
    "p2b-report --function.";
}

function addCode(sourceColumn, blockColumn, func, listing, lineNumber) {
  if (!listing) return add(blockColumn, "p.hint", whyNoListing(func));
  const disassembly = new Disassembly(blockColumn, func, listing);
  addSource(sourceColumn, func, listing.lines,
    index => disassembly.mark(insn => insn.line === index), lineNumber);
  if (!listing.lines.length)
    add(blockColumn, "p.hint", `No source lines: ${func.binary.lines_problem ?? "its file was not built with -g"}.`);
}

// `listings` has one for each version, or null.
function showFunction(parent, versions, listings, lineNumber) {
  const present = versions.filter(Boolean);
  add(parent, "h1", present[0].name);
  add(parent, "p.hint", "In ", link(`#binary/${subjectIndexOf(present[0].binary)}`, present[0].binary.name),
    present[0].address ? ": " + present.map(func => `${size(func.bytes)} at ${func.address}`).join(" \u2192 ") : "");
  addNotes(parent, versions);
  addFigures(parent, versions, [
    {label: "of the binary", key: "share", show: percent},
    // Counts follow the length of a run, so two profiles are compared only by ratios.
    ...isComparison ? [] : [{label: "calls", key: "calls", show: roughCount}],
    ...TAKEN_FIGURES,
    {label: "cache lines touched", key: "cache_lines", show: count, isCost: true},
    {label: "pages touched", key: "pages", show: count, isCost: true},
    ]);
  if (!isComparison) {
    const [callers, callees] = addColumns(parent, 2);
    addCalls(callers, "Callers", present[0], present[0].callers);
    addCalls(callees, "Callees", present[0], present[0].callees);
    return addCode(...addColumns(parent, 2), present[0], listings[0], lineNumber);
  }
  const [blocks, sources, callers, callees] = Array.from({length: 4}, () => addColumns(parent, 2));
  for (const func of present) {
    const side = func.binary.side;
    addCalls(callers[side], "Callers", func, func.callers);
    addCalls(callees[side], "Callees", func, func.callees);
    addCode(sources[side], blocks[side], func, listings[side], lineNumber);
  }
}

