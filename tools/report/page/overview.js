// The view of one binary, or of two side by side; and the results of a search.

const TAKEN_FIGURES = [
  {label: "taken branches in 1,000 instructions", key: "taken_per_1000", show: decimal, isCost: true},
  {label: "of those, jumps", key: "jumps_per_1000", show: decimal, isCost: true},
];

const sideTitle = (title, side) => isComparison ? `${title}, ${SIDE_NAMES[side].toLowerCase()}` : title;

// One column for each profile.
function sideColumns(title, key, show, bar) {
  return report.profiles.map((_, side) => ({
    title: side ? "\u2192 after" : title, value: versions => versions[side]?.[key], show, bar,
  }));
}

const NAME_COLUMN = {
  title: "Function",
  value: versions => either(versions).name,
  cell: versions => [
    versions.some(func => func?.notes.length) ? make("span.tag", "note") : "",
    link(addressOf(either(versions)), either(versions).name),
  ],
};

function functionColumns() {
  const shares = sideColumns("Share", "share", percent, true);
  const taken = sideColumns("Taken / 1,000", "taken_per_1000", decimal);
  if (isComparison)
    return [...shares, NAME_COLUMN, ...taken, ...sideColumns("Cache lines", "cache_lines", count)];
  return [...shares, NAME_COLUMN, ...sideColumns("Calls", "calls", roughCount), ...taken,
    ...sideColumns("Size", "bytes", size)];
}

function addVerdict(parent, binary) {
  const lead = isComparison ? `${SIDE_NAMES[binary.side]}: ${binary.path}` : binary.path;
  if (binary.problem) return add(parent, "p.note", `${lead}: ${binary.problem}.`);
  if (!binary.code) return add(parent, "p.hint", lead);
  const verdict = `The profile is ${binary.enough ? "good enough" : binary.shortfall}.`;
  add(parent, binary.enough ? "p.hint" : "p.note",
    `${lead}. ${count(binary.functions_hit)} functions, density ${decimal(binary.density)}. ${verdict}`);
}

// A function's notes on both sides, less repeats.
function notesOf(versions) {
  const notes = versions.flatMap(func => func?.notes ?? []);
  return [...new Map(notes.map(note => [note.text, note])).values()];
}

function addNoted(parent, subject) {
  const why = versions => notesOf(versions).map(note => note.text + ".").join(" ");
  const noted = functionsOf(subject).filter(versions => versions.some(func => func?.notes.length));
  const share = versions => largest(versions.flatMap(func => [func?.share, func?.missed_share]));
  addTable(parent, `Not profiled, or not optimised: ${count(noted.length)}`,
    noted.sort((a, b) => share(b) - share(a)),
    [...sideColumns("Share", "share", percent),
      {...NAME_COLUMN, cell: versions => NAME_COLUMN.cell(versions).slice(1)},
      {title: "Why", value: why, kind: "td.prose"}], "div.rows.short");
}

function addHottestLines(parent, binary) {
  const place = row => `${fileName(row.file)}:${row.line}`;
  const placeLink = row => {
    const func = functionNamed(binary, row.function);
    return [func ? link(`${addressOf(func)}/${row.line}`, place(row)) : place(row)];
  };
  addTable(parent, sideTitle("Hottest source lines", binary.side), binary.hottest_lines, [
    {title: "Share", value: row => row.share, show: percent, bar: true},
    {title: "Line", value: place, cell: placeLink, kind: "td.narrow"},
    {title: "Source", value: row => row.text?.trim() ?? `in ${row.function}`},
  ]);
  if (binary.hottest_lines?.length && binary.share_with_lines < .95)
    add(parent, "p.hint", `Only ${percent(binary.share_with_lines)} of the counts are in code that has line tables.`);
}

function addBranches(parent, binary) {
  const endColumns = (title, end) => [
    {title, value: row => row[end], kind: "td.half",
      cell: row => [row.outside === end ? row[end] : namedLink(binary, row[end])]},
    {title: "At", value: row => row.outside === end ? null : Number(row[end + "_offset"]),
      show: orAbsent(offset => `+0x${offset.toString(16)}`)},
  ];
  const columns = [{title: "Count", value: row => row.count, show: roughCount},
    {title: "Mispredicts", value: row => row.mispredicts, show: roughCount},
    ...endColumns("From", "from"), ...endColumns("To", "to")];
  addTable(parent, sideTitle("Hottest branches", binary.side), binary.hottest_branches, columns);
  if (binary.hottest_branches?.length && !binary.has_mispredicts)
    add(parent, "p.hint", "This profile's source does not measure mispredicts.");
  addTable(parent, sideTitle("Most mispredicted", binary.side), binary.most_mispredicted, columns);
}

function addSections(parent, binary) {
  addTable(parent, sideTitle("Sections", binary.side), binary.sections, [
    {title: "Counts", value: row => row.share, show: percent},
    {title: "Ran", value: row => row.utilisation, show: percent},
    {title: "Size", value: row => row.bytes, show: size},
    {title: "Section", value: row => row.name},
  ]);
}

function addMoved(parent, {sides, comparison}) {
  const nameCell = row => [namedLink(sides[row.a ? 0 : 1], row.name)];
  const edges = comparison.edge_overlap === null ? "" : `, edges by ${percent(comparison.edge_overlap)}`;
  addTable(parent, "Shares that changed most", comparison.moved, [
    {title: "Change", value: row => row.change, show: signed},
    {title: "Before", value: row => row.a, show: percent},
    {title: "After", value: row => row.b, show: percent},
    {title: "Function", value: row => row.name, cell: nameCell},
  ], "div.rows.short");
  add(parent, "p.hint", `Functions overlap by ${percent(comparison.function_overlap)}${edges}.`);
}

function showOverview(parent, subject) {
  const binaries = subject.sides.filter(Boolean);
  const inColumns = addPart => addColumns(parent, binaries.length)
    .forEach((column, index) => addPart(column, binaries[index]));
  add(parent, "h1", binaries[0].name);
  inColumns(addVerdict);
  if (binaries.some(binary => binary.code)) {
    addFigures(parent, subject.sides.map(binary => ({...binary, ...binary?.code})), [
      ...TAKEN_FIGURES,
      {label: "pages touched", key: "pages_hit", show: count, isCost: true},
      {label: "pages with 99% of the counts", key: "hot_pages", show: count, isCost: true},
      {label: "code with 99% of the counts", key: "hot_bytes", show: size, isCost: true},
    ]);
  }
  addTable(parent, `Functions, by ${binaries[0].functions_by}`, functionsOf(subject), functionColumns());
  addNoted(parent, subject);
  inColumns((column, binary) => addHeatMap(column, sideTitle("Heat map", binary.side), binary, binaries));
  inColumns(addHottestLines);
  if (subject.comparison) addMoved(parent, subject);
  for (const binary of binaries) addBranches(parent, binary);
  inColumns(addSections);
}

// A name must hold each word of the query, in any case.
function showSearch(parent, subjects, query) {
  const words = query.toLowerCase().split(/\s+/);
  const found = subjects.flatMap(functionsOf).filter(versions => {
    const func = either(versions);
    func.lowerName ??= func.name.toLowerCase();
    return words.every(word => func.lowerName.includes(word));
  });
  const weight = versions => either(versions).share * either(versions).binary.share;
  const binaryName = versions => either(versions).binary.name;
  addTable(parent, `Functions found: ${count(found.length)}`, found.sort((a, b) => weight(b) - weight(a)),
    [...functionColumns(), {title: "Binary", value: binaryName, show: String}], "div.rows.tall");
  if (found.length) return;
  add(parent, "h2", "No function with counts has that name");
  add(parent, "p", "It may not have run, have run too seldom to be seen, or have been inlined into its " +
    "callers. p2b-report --function NAME also finds functions that have no counts.");
}

