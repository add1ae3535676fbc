"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKC").toLowerCase();

const grouped = (number) => number.toLocaleString("en");
const wordsOf = (input) => folded(input.value).split(/\s+/).filter(Boolean);
const MOST_FOUND = 8;
const MORE_AT_ONCE = 1000;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function correlation(r) {
  const size = Math.abs(r) === 1 ? "1" : Math.min(Math.abs(r) + 1e-9, 0.999).toFixed(3);
  return (r < 0 ? "−" : "") + size;
}

// Every column's facts. They are parsed when first needed, as a wide table has megabytes of them.
const holder = document.querySelector("#index");
let parsed, foldedNames;
const index = () => (parsed ??= JSON.parse(holder.textContent));
const nameAt = (at) => element("bdi", { className: "name" }, index().names[at] || "(no name)");

function factsOf(at) {
  const { c2, skipped, copies, groups, drops } = index();
  const facts = [nameAt(at), ": "];
  const reason = Object.keys(skipped).find((each) => skipped[each].includes(at));
  if (reason) facts.push(`Set aside: ${reason}. `);
  else facts.push(`About ${grouped(c2[at])} columns’ worth of the table says what it says. `);
  const same = copies.find((set) => set.includes(at));
  if (same) facts.push("An exact copy of ", nameAt(same.find((other) => other !== at)), ". ");
  const group = groups.find((members) => members.includes(at));
  const fellow = group?.find((other) => other !== at);
  if (group) facts.push(`In a group of ${grouped(group.length)}, with `, nameAt(fellow), ". ");
  else if (!reason) facts.push("In no group. ");
  const thresholds = holder.dataset.thresholds.split(" ");
  const stays = [];
  for (const [step, [dropped, partners, r]] of drops.entries()) {
    const place = dropped.indexOf(at);
    if (place < 0) stays.push(thresholds[step]);
    else if (partners[place] < 0) return [...facts, "Goes at any threshold."];
    else {
      const partner = nameAt(partners[place]);
      facts.push(`At ${thresholds[step]} it goes, as it repeats `, partner, ` (r = ${correlation(r[place])}). `);
    }
  }
  return stays.length ? [...facts, `Stays at ${stays.join(", ")}.`] : facts;
}

// The shortest names come first, so that a name typed in full is never crowded out.
function lookUp(words) {
  if (!holder || !words.length) return [];
  foldedNames ??= index().names.map((name) => folded(name ?? ""));
  const found = [...foldedNames.keys()]
    .filter((at) => words.every((word) => foldedNames[at].includes(word)))
    .sort((a, b) => foldedNames[a].length - foldedNames[b].length);
  const lines = found.slice(0, MOST_FOUND).map(factsOf);
  if (!found.length) lines.push(["No column has such a name."]);
  if (found.length > MOST_FOUND) lines.push([`${grouped(found.length)} names match. Type more.`]);
  return lines.map((line) => element("p", {}, ...line));
}

// Going back in the browser may fill a control again without an event.
function follow(control, type, update) {
  control.addEventListener(type, update);
  addEventListener("pageshow", () => setTimeout(update));
}

function showMoreNames(button) {
  const { list, key } = button.dataset;
  const [dropped, partners] = index().drops[0];
  const members = index()[list]?.[key] ?? dropped.filter((_, at) => partners[at] < 0);
  const item = button.parentNode;
  const shown = item.parentNode.children.length - 1;
  const more = members.slice(shown, shown + MORE_AT_ONCE);
  item.before(...more.map((at) => element("li", {}, nameAt(at))));
  button.textContent = `and ${grouped(members.length - shown - more.length)} more`;
  item.hidden = shown + more.length === members.length;
}

function showMoreDropped(button) {
  const recipe = button.closest(".recipe");
  const body = recipe.querySelector("tbody");
  const [dropped, partners, r] = index().drops[recipe.dataset.step];
  const stop = Math.min(body.rows.length + MORE_AT_ONCE, button.dataset.rows);
  for (let at = body.rows.length; at < stop; at++) {
    const row = body.appendChild(body.rows[0].cloneNode(true));
    const contents = [at + 1, nameAt(dropped[at]), nameAt(partners[at]), correlation(r[at])];
    contents.forEach((content, place) => row.cells[place].replaceChildren(content));
    [row.cells[0].dataset.value, row.cells[3].dataset.value] = [at + 1, r[at]];
  }
  button.hidden = stop === Number(button.dataset.rows);
  const count = `${grouped(stop)} columns${button.hidden ? "" : " shown"}`;
  recipe.querySelector("[role=status]").dataset.all = count;
  recipe.querySelector("input").dispatchEvent(new Event("input"));
}

function makeSortable(box) {
  const body = box.querySelector("tbody");
  const headings = all("thead th", box);
  headings[0].ariaSort = "ascending";
  headings.forEach((heading, at) => {
    heading.querySelector("button").addEventListener("click", () => {
      const opposite = { ascending: "descending", descending: "ascending" };
      const order = opposite[heading.ariaSort] ?? heading.dataset.first;
      const sign = order === "ascending" ? 1 : -1;
      const compare = (a, b) => {
        if (heading.matches(".text")) {
          return sign * collator.compare(a.firstChild.textContent, b.firstChild.textContent);
        }
        const [x, y] = [a.dataset.value, b.dataset.value];
        // Undefined values go last in either order.
        return x && y ? sign * (x - y) : !x - !y;
      };
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      const rows = [...body.rows].sort(
        (a, b) => compare(a.cells[at], b.cells[at]) || a.cells[0].textContent - b.cells[0].textContent,
      );
      for (const row of rows) body.append(row);
      box.querySelector(".scroll").scrollTop = 0;
    });
  });

  const status = box.querySelector("[role=status]");
  const textOf = (row) => all(".name, .mark", row).map((part) => part.textContent).join("\n");
  const input = box.querySelector("input");
  follow(input, "input", () => {
    const [words, rows] = [wordsOf(input), [...body.rows]];
    for (const row of rows) row.hidden = !words.every((word) => folded(textOf(row)).includes(word));
    const shown = rows.filter((row) => !row.hidden).length;
    status.textContent = (words.length ? `${shown} of ` : "") + status.dataset.all;
    // A column that this table lacks is looked up, even if longer names here contain its own.
    const typed = input.value.trim();
    const isListed = all(".name", body).some((name) => name.textContent === typed);
    const isElsewhere = !shown || (holder && typed && !isListed && index().names.includes(typed));
    box.querySelector(".found").replaceChildren(...(isElsewhere ? lookUp(words) : []));
    box.querySelector(".scroll").scrollTop = 0;
  });
}

function makeReadable(map) {
  const rows = all("tbody tr", map);
  const cells = rows.map((row) => all("td", row));
  const nameOf = (at) => rows[at].querySelector(".name").cloneNode(true);
  let [row, column] = [0, 0];
  const visit = (down, across) => {
    cells[row][column].classList.remove("here");
    [row, column] = [down, across].map((at) => Math.min(Math.max(at, 0), rows.length - 1));
    const cell = cells[row][column];
    cell.classList.add("here");
    const status = map.querySelector("[role=status]");
    status.replaceChildren(nameOf(row), " and ", nameOf(column), `: r = ${cell.textContent}`);
    cell.title = status.textContent;
    return cell;
  };
  map.querySelector("tbody").addEventListener("pointerover", ({ target }) => {
    if (target.matches("td")) visit(target.parentNode.sectionRowIndex, target.cellIndex - 1);
  });
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  map.querySelector(".scroll").addEventListener("keydown", (event) => {
    const move = moves[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    visit(row + move[0], column + move[1]).scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

all(".sortable").forEach(makeSortable);
all(".map").forEach(makeReadable);

for (const input of all(".lookup input")) {
  const found = input.closest(".lookup").querySelector(".found");
  follow(input, "input", () => found.replaceChildren(...lookUp(wordsOf(input))));
}
for (const button of all("[data-list]")) button.addEventListener("click", () => showMoreNames(button));
for (const button of all("[data-rows]")) button.addEventListener("click", () => showMoreDropped(button));

follow(document.querySelector(".steps"), "change", () => {
  const chosen = document.querySelector(".steps :checked").value;
  for (const part of all("[data-step]")) part.hidden = part.dataset.step !== chosen;
});

for (const button of all(".code button")) {
  button.addEventListener("click", () => {
    // Unlike the clipboard API, this also works in a notebook's frame.
    getSelection().selectAllChildren(button.closest(".code").querySelector("code"));
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

for (const link of all("nav a")) {
  // In a notebook's frame, a plain link would load the notebook's own address.
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.hash);
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    scrollTo(0, section.offsetTop - link.closest("nav").offsetHeight);
  });
}
