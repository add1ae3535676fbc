"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKC").toLowerCase();

function makeSortable(box) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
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
      body.append(...[...rows].sort((a, b) => compare(a.cells[at], b.cells[at])));
      box.querySelector(".scroll").scrollTop = 0;
    });
  });

  const status = box.querySelector("[role=status]");
  const textOf = (row) => all(".name, .mark", row).map((part) => part.textContent).join("\n");
  const texts = rows.map((row) => folded(textOf(row)));
  box.querySelector("input").addEventListener("input", ({ target }) => {
    const words = folded(target.value).split(/\s+/).filter(Boolean);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    status.textContent = (words.length ? `${shown} of ` : "") + status.dataset.all;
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

document.querySelector(".steps").addEventListener("change", ({ target }) => {
  all(".recipe").forEach((recipe, at) => (recipe.hidden = at !== Number(target.value)));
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
