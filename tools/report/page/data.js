// The report, and the links between its parts. page_data.c writes what is unpacked here.

const report = JSON.parse(document.getElementById("report").textContent);
const isComparison = report.profiles.length > 1;
const SIDE_NAMES = ["Before", "After"];

function unpack(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

// Gives each binary its `sections` and `all` its functions, and each of those its `binary`.
const loadProfiles = () => Promise.all(report.profiles.map(async (profile, side) => {
  const packed = await unpack(profile.packed);
  profile.binaries.forEach((binary, index) => {
    Object.assign(binary, {side, index, all: []}, packed[index]);
    binary.all.forEach((func, rank) => { func.binary = binary; func.rank = rank; });
  });
}));

const wholeFile = new Promise(resolve => addEventListener("DOMContentLoaded", resolve));

async function loadListing(func) {
  if (isAbsent(func?.listing)) return null;
  await wholeFile;
  return unpack(document.getElementById(`listing${func.listing}`).textContent);
}

const functionAt = (side, [binary, rank]) => report.profiles[side].binaries[binary].all[rank];
const partnerOf = func => func.partner && functionAt(1 - func.binary.side, func.partner);

function functionNamed(binary, name) {
  binary.byName ??= new Map(binary.all.map(func => [func.name, func]).reverse());
  return binary.byName.get(name);
}

// A subject is what one overview shows: {sides}, with a binary for each profile, either of which
// may be missing in a comparison; and `comparison` if both are there.
function listSubjects() {
  const [first, second] = report.profiles.map(profile => profile.binaries);
  if (!isComparison) return first.map(binary => ({sides: [binary]}));
  const pairs = report.diff.map(row => ({sides: [first[row.a_index], second[row.b_index]], comparison: row}));
  const paired = new Set(pairs.flatMap(pair => pair.sides));
  return [...pairs,
    ...first.filter(binary => !paired.has(binary)).map(binary => ({sides: [binary, undefined]})),
    ...second.filter(binary => !paired.has(binary)).map(binary => ({sides: [undefined, binary]}))];
}

// The function, or in a comparison its two versions.
function versionsOf(func) {
  if (!isComparison) return [func];
  return func.binary.side ? [partnerOf(func), func] : [func, partnerOf(func)];
}

// The versions of each of a subject's functions.
function functionsOf(subject) {
  subject.functions ??= subject.sides.flatMap(binary => binary?.all ?? [])
    .filter(func => !func.placeholder && !(func.binary.side && func.partner)).map(versionsOf);
  return subject.functions;
}

const either = sides => sides[0] ?? sides[1];
const addressOf = func => `#function/${func.binary.side}/${func.binary.index}/${func.rank}`;

// A stub or a slot leads to the function behind it, where that is known.
function functionLink(func) {
  const shown = func.target ? functionAt(func.binary.side, func.target) : func;
  return shown.placeholder && !shown.import ? func.name : link(addressOf(shown), func.name);
}

function namedLink(binary, name) {
  const func = functionNamed(binary, name);
  return func ? functionLink(func) : name;
}

