// A function's blocks and instructions, and its source lines.

// `row` may have a share and a count, and `most` is the share that fills the bar.
function makeLine(kind, row, most, ...children) {
  const share = fill(make("span.share.bar", row?.share ? percent(row.share) : ""), row?.share / most);
  const runs = make("span.count", row && "count" in row ? roughCount(row.count) : "");
  if (row?.count) runs.title = count(row.count);
  return make(kind, share, runs, ...children);
}

class Disassembly {
  constructor(parent, func, listing) {
    Object.assign(this, {binary: func.binary, listing, hottest: largest(listing.blocks.map(block => block.share))});
    this.rows = new Map(); // an instruction's address -> its element, once that is made
    this.folds = new Map(); // a block -> the button that stands for it
    const title = add(parent, "h2", sideTitle("Blocks", func.binary.side));
    this.frame = add(parent, "div.rows.tall.code");
    this.frame.ariaLabel = title.textContent;
    this.addBlocks(add(this.frame, "div"));
    const hottest = listing.blocks.find(block => this.hottest && block.share === this.hottest);
    if (hottest) add(title, "button.action", "Go to the hottest").onclick = () => this.goTo(hottest.address);
  }

  // Each run of blocks with no counts is folded, unless there are no others.
  addBlocks(parent) {
    let cold = [];
    const fold = () => {
      if (cold.length) this.addFold(parent, cold);
      cold = [];
    };
    for (const block of this.listing.blocks) {
      if (block.cold_part !== cold[0]?.cold_part || block.count) fold();
      if (block.count || !this.hottest) parent.append(this.makeBlock(block));
      else cold.push(block);
    }
    fold();
  }

  addFold(parent, blocks) {
    const bytes = size(blocks.reduce((sum, block) => sum + block.bytes, 0));
    const place = blocks[0].cold_part ? " in the cold part" : "";
    const button = add(parent, "button.fold", `\u25B8 ${bytes}${place} with no counts`);
    button.onclick = () => button.replaceWith(...blocks.map(block => this.makeBlock(block)));
    for (const block of blocks) this.folds.set(block, button);
  }

  makeBlock(block) {
    const element = make("div.block");
    element.style.setProperty("--glow", Math.sqrt(block.share / this.hottest) || 0);
    let lastLine;
    for (const insn of block.instructions) {
      if (!isAbsent(insn.line) && insn.line !== lastLine) element.append(this.makeSourceLine(insn));
      lastLine = insn.line ?? lastLine;
      const isFirst = insn === block.instructions[0];
      const figures = isFirst ? {share: block.share} : {};
      if (insn.samples) figures.count = insn.samples;
      else if (isFirst && this.binary.functions_by !== "samples") figures.count = block.count;
      const row = makeLine("div.line.instruction", figures, this.hottest,
        make("span.place", insn.address.slice(2)), ...this.describe(insn));
      if (isFirst && block.cold_part) add(row, "span.tag", "cold part");
      this.rows.set(insn.address, element.appendChild(row));
      for (const target of insn.targets ?? [])
        element.append(makeLine("div.line", {count: target.count}, 1, `    ${percent(target.share)} to`, this.linkTo(target)));
    }
    return element;
  }

  makeSourceLine(insn) {
    const line = this.listing.lines[insn.line];
    const inlined = insn.inlined ? `  (inlined ${insn.inlined})` : "";
    return makeLine("div.line.source", null, 1, `${fileName(line.file)}:${line.line}  ${line.text?.trim() ?? ""}${inlined}`);
  }

  linkTo(row, text = row.target) {
    if (!row.target) return make("span", row.refers_to ? namedLink(this.binary, row.refers_to) : "an unnamed place");
    const button = make("button.jump", text);
    button.onclick = () => this.goTo(row.target);
    return button;
  }

  describe(insn) {
    const parts = [make("span.text", insn.target ? this.linkTo(insn, insn.text) : insn.text)];
    if (!isAbsent(insn.probability)) {
      const odds = fill(make("span.odds", `taken ${percent(insn.probability)}`), insn.probability);
      odds.title = `${count(insn.taken)} taken, ${count(insn.not_taken)} not`;
      parts.push(odds);
    }
    if (insn.mispredicts) parts.push(make("span.worse", `${roughCount(insn.mispredicts)} mispredicts`));
    if (insn.refers_to) parts.push(this.linkTo(insn));
    return parts;
  }

  // Highlights the instructions that pass the test, and scrolls to the hottest.
  mark(test) {
    for (const row of this.frame.querySelectorAll(".marked")) row.classList.remove("marked");
    const blocks = this.listing.blocks.filter(block => block.instructions.some(test));
    const best = blocks.reduce((a, b) => b.count > a.count ? b : a, blocks[0]);
    if (!best) return;
    if (!this.rows.has(best.address)) this.folds.get(best).click();
    for (const insn of blocks.flatMap(block => block.instructions.filter(test)))
      this.rows.get(insn.address)?.classList.add("marked");
    reveal(this.frame, this.rows.get(best.instructions.find(test).address));
  }

  goTo(address) {
    this.mark(insn => insn.address === address);
  }
}

// Scrolls the frame alone, so that the page stays where it is.
function reveal(frame, row) {
  frame.scrollTop = row.offsetTop - frame.clientHeight / 3;
}

// A click on a line calls `onChoice` with its index. The hottest line of that `number` starts chosen.
function addSource(parent, func, lines, onChoice, number) {
  if (!lines.length) return;
  add(parent, "h2", sideTitle("Source", func.binary.side));
  const frame = add(parent, isComparison ? "div.rows.code" : "div.rows.tall.code"), list = add(frame, "div");
  const hottest = largest(lines.map(line => line.share));
  let chosen;
  lines.forEach((line, index) => {
    const before = lines[index - 1];
    if (line.file !== before?.file)
      add(list, "div.line.file", line.file, line.stale ? make("span.tag", "changed since the binary was built") : "");
    else if (line.line !== before.line + 1)
      list.append(makeLine("div.line.cold", null, 1, make("span.place", "\u22EE")));
    const row = list.appendChild(makeLine(line.count ? "div.line" : "div.line.cold", line, hottest,
      make("span.place", String(line.line)), line.text ?? ""));
    if (!("count" in line)) return;
    row.classList.add("has-code");
    row.onclick = () => {
      list.querySelector(".marked")?.classList.remove("marked");
      row.classList.add("marked");
      onChoice(index);
    };
    if (line.line === number && !(chosen?.share >= line.share)) chosen = {row, share: line.share};
  });
  if (!chosen) return;
  chosen.row.click();
  reveal(frame, chosen.row);
}

