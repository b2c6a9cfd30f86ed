// Shows what film.py has prepared. All of the user's text goes in as text, never as HTML.
const WARP = 32;
const PAGE = `<main tabindex="0" role="group" aria-label="The steps of one thread">
<b id="title"></b>
<nav>
<button id="back" title="Left arrow">Back</button>
<button id="next" title="Right arrow">Step</button>
<button id="barrier" title="B">Next barrier</button>
<label>Go to line <input id="line" type="number" min="1"></label>
<span id="thread">Thread</span>
<input id="slider" type="range" min="0" aria-label="Step">
</nav>
<p id="status" role="status"></p>
<div class="panes">
<div><h4 id="file"></h4><div id="source" class="source"></div></div>
<div><h4>Variables after this line</h4><div id="variables" class="variables"></div></div>
</div>
<div id="did" class="did"></div>
<h4><label>Across the warp: <select id="watched"></select></label></h4>
<div id="lanes" class="lanes"></div>
<div id="tiles"></div>
<p id="note"></p>
<p class="keys">Keys: left and right step, up and down change thread, B and Shift+B go to a barrier.
Click a line to go to it, or a value to see it in every lane.</p>
</main>
<details><summary>As text</summary><slot></slot></details>`;

function element(tag, text = "", className = "", more = {}) {
  return Object.assign(document.createElement(tag), { textContent: text, className }, more);
}

function stepsOf(film, thread) {
  const isIn = (mask) => film.masks[mask][thread] === "1";
  const row = (mask) => film.masks[mask].slice(0, thread).replaceAll("0", "").length;
  const steps = [];
  let step = { frames: [], accesses: [], values: {} };
  film.frames.forEach((frame, number) => {
    for (const [mask, gaps] of (frame.moves ?? []).filter(([mask]) => isIn(mask))) {
      step.accesses.push(...film.accesses[gaps.slice(0, row(mask) + 1).reduce((a, b) => a + b)]);
    }
    if (!isIn(frame.mask)) return;
    step.frames.push(number);
    step.isBarrier ||= frame.barrier?.some(isIn);
    if (!isIn(frame.ends)) return;
    for (const [slot, column] of frame.values ?? []) {
      const texts = column.split("|");
      step.values[slot] = texts[texts.length > 1 ? row(frame.ends) : 0];
    }
    const [file, line, within, variables] = film.scenes[frame.scene];
    steps.push({ ...step, file, line, within, variables, end: number });
    step = { frames: [], accesses: [], values: { ...step.values } };
  });
  return steps;
}

// Scrolls one box, and never the page.
function reveal(box, item) {
  if (!item) return;
  const [outer, inner] = [box, item].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.top + box.clientHeight) {
    box.scrollTop += inner.top - outer.top - box.clientHeight / 2;
  }
}

class View {
  constructor(root, film) {
    this.film = film;
    this.known = [];
    this.$ = (id) => root.getElementById(id);
    this.thread = film.thread - film.firstThread;
    this.at = 0;
    this.$("back").onclick = () => this.go(this.at - 1);
    this.$("next").onclick = () => this.go(this.at + 1);
    this.$("barrier").onclick = () => this.toBarrier(1);
    this.$("slider").oninput = (event) => this.go(+event.target.value);
    this.$("line").addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter" && target.value) this.toLine(+target.value);
    });
    this.$("watched").onchange = (event) => this.watch(event.target.value);
    this.$("note").textContent = film.note;
    this.axes = film.block.slice(0, film.block.findLastIndex((n, i) => n > 1 || !i) + 1).map((n, i) => {
      const input = element("input", "", "", { type: "number", min: 0, max: n - 1 });
      const label = element("label", ` ${"xyz"[i]} `);
      input.onchange = () => this.toTypedThread();
      this.$("thread").appendChild(label).append(input);
      return input;
    });
    root.querySelector("main").onkeydown = (event) => this.press(event);
    this.cells = film.tiles.flatMap((tile) => this.addTile(tile));
    this.draw();
  }

  stepsOf(thread) {
    return (this.known[thread] ??= stepsOf(this.film, thread));
  }

  get steps() {
    return this.stepsOf(this.thread);
  }

  press(event) {
    const action = {
      ArrowLeft: () => this.go(this.at - 1),
      ArrowRight: () => this.go(this.at + 1),
      ArrowUp: () => this.toThread(this.thread - 1),
      ArrowDown: () => this.toThread(this.thread + 1),
      Home: () => this.go(0),
      End: () => this.go(Infinity),
      b: () => this.toBarrier(1),
      B: () => this.toBarrier(-1),
    }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    event.stopPropagation();
    if (!action || event.target.matches("input, select")) return;
    event.preventDefault();
    action();
  }

  go(number) {
    this.at = Math.max(0, Math.min(number, this.steps.length - 1));
    this.draw();
  }

  toBarrier(way) {
    const search = way > 0 ? "findIndex" : "findLastIndex";
    const found = this.steps[search]((step, i) => step.isBarrier && (i - this.at) * way > 0);
    if (found < 0) return this.draw(`No barrier comes ${way > 0 ? "after" : "before"} this step.`);
    this.go(found);
  }

  // The next time that it runs, or else the first.
  toLine(line) {
    const file = this.steps[this.at].file;
    const times = [...this.steps.keys()].filter((i) => this.steps[i].line === line && this.steps[i].file === file);
    if (!times.length) return this.draw(`This thread has no step on line ${line}.`);
    this.go(times.find((i) => i > this.at) ?? times[0]);
  }

  toTypedThread() {
    const index = this.axes.map((input) => +input.value);
    if (!this.axes.every((input) => input.value && input.validity.valid)) {
      return this.draw(`The block has no thread (${index.join(", ")}).`);
    }
    const number = index.reduceRight((rest, i, axis) => rest * this.film.block[axis] + i);
    this.toThread(number - this.film.firstThread);
  }

  toThread(thread) {
    if (!(thread in this.film.earlier && this.stepsOf(thread).length)) {
      return this.draw("This view has no steps of that thread.");
    }
    const now = this.steps[this.at];
    const together = this.together(thread, now);
    this.thread = thread;
    const later = this.steps.findIndex((step) => step === together || (!together && step.end >= now.end));
    this.go(later < 0 ? Infinity : later);
  }

  // Another thread's step on the same line at the same time.
  together(thread, step) {
    return this.stepsOf(thread).findLast((other) => other.frames.some((n) => step.frames.includes(n)));
  }

  watch(label) {
    this.watched = label;
    this.draw();
  }

  draw(message = "") {
    const { film, steps, at } = this;
    const step = steps[at];
    let rest = this.thread + film.firstThread;
    const index = this.axes.map((input, axis) => {
      input.value = rest % film.block[axis];
      rest = Math.floor(rest / film.block[axis]);
      return input.value;
    });
    this.$("title").textContent = `Thread ${index.length > 1 ? `(${index.join(", ")})` : index} of ${film.title}`;
    const first = film.earlier[this.thread];
    const place = `Step ${first + at} of ${first + steps.length - 1}: line ${step.line}, in ${step.within}.`;
    this.$("status").textContent = `${place} ${message}`;
    Object.assign(this.$("slider"), { max: steps.length - 1, value: at });
    this.$("back").ariaDisabled = at === 0;
    this.$("next").ariaDisabled = at === steps.length - 1;
    this.$("barrier").ariaDisabled = !steps.slice(at + 1).some((each) => each.isBarrier);
    const did = step.accesses.map(([text, kind]) => element("span", text, kind));
    if (step.isBarrier) did.push("waits for its block");
    this.$("did").replaceChildren(...did.flatMap((each, i) => (i ? ["; ", each] : [each])));
    this.drawSource(step);
    this.drawLanes(step, this.drawVariables(step, steps[at - 1]));
    this.drawTiles(step);
  }

  drawSource(step) {
    const box = this.$("source");
    const ran = new Set(this.steps.filter((each) => each.file === step.file).map((each) => each.line));
    const [top, left] = [box.scrollTop, box.scrollLeft];
    this.$("file").textContent = step.file;
    box.replaceChildren(...this.film.files[step.file].map(([line, code]) => {
      const text = `${line === step.line ? ">" : " "}${String(line).padStart(3)}  ${code}`;
      const more = { ariaCurrent: line === step.line ? "step" : null, onclick: () => this.toLine(line) };
      return element("div", text, ran.has(line) ? "" : "idle", more);
    }));
    box.scrollTo(left, top);
    reveal(box, box.querySelector("[aria-current]"));
  }

  // Gives the slot of each scalar, by its label.
  drawVariables(step, before) {
    const slots = new Map();
    const box = this.$("variables");
    const top = box.scrollTop;
    box.replaceChildren(...step.variables.map(([name, pattern, first]) => {
      const [start, ...gaps] = pattern.split("@");
      const row = element("div", `${name} = ${start}`);
      gaps.forEach((gap, i) => {
        const [slot, text] = [first + i, step.values[first + i]];
        const label = this.film.labels[slot];
        const look = text === "unset" ? "unset" : before?.values[slot] === text ? "" : "changed";
        row.append(element("span", text, look, { title: label, onclick: () => this.watch(label) }), gap);
        slots.set(label, slot);
      });
      return row;
    }));
    box.scrollTop = top;
    reveal(box, box.querySelector(".changed"));
    return slots;
  }

  drawLanes(step, slots) {
    // Until one is chosen, it is the one that has just changed, or else the latest.
    const label = this.watched ?? this.$("variables").querySelector(".changed")?.title ?? [...slots.keys()].at(-1);
    const labels = [...new Set([...slots.keys(), label ?? ""])];
    const option = (each) => element("option", each + (slots.has(each) ? "" : " (not in scope)"), "", { value: each });
    this.$("watched").replaceChildren(...labels.map(option));
    this.$("watched").value = label;
    const first = this.thread - (this.thread % WARP);
    const count = Math.min(WARP, this.film.earlier.length - first);
    const texts = Array.from({ length: count }, (_, lane) => this.together(first + lane, step)?.values[slots.get(label)]);
    this.$("lanes").replaceChildren(...texts.map((text, lane) => {
      const more = { ariaCurrent: first + lane === this.thread ? "true" : null, onclick: () => this.toThread(first + lane) };
      const cell = element("div", text ?? (slots.has(label) ? "idle" : "-"), text && text !== "unset" ? "" : "unset", more);
      cell.prepend(element("small", `lane ${lane}`));
      return cell;
    }));
  }

  addTile({ name, first, rows, columns, count }) {
    const [table, cells] = [element("table"), []];
    const isFlat = !this.film.labels[first]?.includes("][");
    const top = Array.from({ length: columns }, (_, column) => element("th", isFlat ? `+${column}` : column));
    if (count > 1) table.insertRow().append(element("th"), ...top);
    for (let row = 0; row < rows; ++row) {
      const line = table.insertRow();
      line.append(element("th", count > 1 ? (isFlat ? row * columns : row) : ""));
      for (let i = row * columns; i < Math.min(count, (row + 1) * columns); ++i) {
        cells.push([first + i, line.insertCell()]);
      }
    }
    const box = element("div", "", "tile");
    box.append(table);
    this.$("tiles").append(element("h4", `Shared memory: ${name}`), box);
    return cells;
  }

  drawTiles(step) {
    const values = new Map(this.film.frames.slice(0, step.end + 1).flatMap((frame) => frame.shared ?? []));
    const touched = new Map(step.accesses.map(([, kind, place]) => [place, kind]));
    for (const [slot, cell] of this.cells) {
      const [text, label] = [values.get(slot) ?? "unset", this.film.labels[slot]];
      const isFraction = text.includes(".") && Math.abs(text) < 100;
      cell.textContent = text === "unset" ? "?" : isFraction ? +(+text).toPrecision(2) : text;
      cell.title = `${label} = ${text}`;
      cell.className = touched.get(label) ?? (text === "unset" ? "unset" : "");
    }
    for (const box of this.$("tiles").querySelectorAll(".tile")) reveal(box, box.querySelector(".load, .store"));
  }
}

function define(name, style) {
  if (customElements.get(name)) return;
  customElements.define(name, class extends HTMLElement {
    async connectedCallback() {
      const bytes = Uint8Array.from(atob(this.dataset.film), (letter) => letter.charCodeAt(0));
      const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
      const film = await new Response(stream).json();
      if (this.shadowRoot) return;
      const root = this.attachShadow({ mode: "open" });
      root.innerHTML = PAGE;
      root.prepend(element("style", style));
      new View(root, film);
    }
  });
}
