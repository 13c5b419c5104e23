// Chooses the view from the address, so that links and the browser's history work:
// #binary/SUBJECT, #search/QUERY, or #function/PROFILE/BINARY/RANK with an optional /LINE.

const view = document.querySelector("main");
const binaryChoice = document.getElementById("binary"), searchBox = document.getElementById("search");
let subjects = [];

const subjectIndexOf = binary => subjects.findIndex(subject => subject.sides.includes(binary));

function queryIn(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// The view is busy until it shows what the address asks for.
async function showAddress() {
  const address = location.hash, [kind, ...rest] = address.slice(1).split("/");
  const [first, second, rank, line] = rest.map(Number);
  const func = kind === "function" && report.profiles[first]?.binaries[second]?.all[rank];
  view.ariaBusy = "true";
  const listings = func && await Promise.all(versionsOf(func).map(loadListing));
  if (address !== location.hash) return;
  view.replaceChildren();
  if (kind === "search") {
    searchBox.value = queryIn(rest.join("/"));
    showSearch(view, subjects, searchBox.value.trim());
  } else if (func) {
    searchBox.value = "";
    binaryChoice.selectedIndex = subjectIndexOf(func.binary);
    showFunction(view, versionsOf(func), listings, line);
  } else {
    searchBox.value = "";
    binaryChoice.selectedIndex = kind === "binary" && subjects[first] ? first : 0;
    showOverview(view, subjects[binaryChoice.selectedIndex]);
  }
  scrollTo(0, 0);
  view.ariaBusy = "false";
}

// All the keys of one search make one entry in the history.
function search() {
  const address = searchBox.value ? `#search/${encodeURIComponent(searchBox.value)}` : `#binary/${binaryChoice.selectedIndex}`;
  if (location.hash.startsWith("#search/")) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  showAddress();
}

async function start() {
  const inputs = report.profiles.map(profile => profile.input).join(" \u2192 ");
  document.title = `p2b: ${inputs}`;
  document.getElementById("inputs").textContent = inputs;
  await loadProfiles();
  subjects = listSubjects();
  for (const {sides} of subjects)
    add(binaryChoice, "option", `${either(sides).name} (${sides.map(binary => percent(binary?.share)).join(" \u2192 ")})`);
  binaryChoice.onchange = () => { location.hash = `#binary/${binaryChoice.selectedIndex}`; };
  searchBox.oninput = search;
  searchBox.onkeydown = event => {
    if (event.key === "Enter" && searchBox.value) view.querySelector("td a")?.click();
  };
  onkeydown = event => {
    if (event.key !== "/" || event.target === searchBox) return;
    event.preventDefault();
    searchBox.focus();
  };
  onhashchange = showAddress;
  await showAddress();
  // tools/bench reads this.
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
}

start().catch(error => view.replaceChildren(make("p.note", `This browser cannot show the report: ${error}`)));
