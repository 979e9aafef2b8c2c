
// The box for working, with numbered lines that take the colour of their verdicts.

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function withGutter(area) {
  const gutter = make("div", { className: "gutter", ariaHidden: "true" });
  const number = () => {
    const count = area.value.split("\n").length;
    while (gutter.childElementCount > count) gutter.lastChild.remove();
    for (let line = gutter.childElementCount + 1; line <= count; line++) gutter.append(make("div", {}, line));
  };
  area.wrap = "off";
  area.addEventListener("input", number);
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  number();
  return make("div", { className: "editor" }, gutter, area);
}

function selectLine(area, line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  area.scrollTo(0, (line - 0.5) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 2);
}

// A row that needs attention colours its line's number, and its own number becomes a way to that line.
function linkRows(answer, area) {
  const numbers = area.previousSibling.children;
  for (const number of numbers) number.className = "";
  for (const row of answer.querySelectorAll("li.fails, li.unchecked")) {
    const { line } = row.dataset;
    numbers[line - 1]?.classList.add(row.className);
    const button = make("button", { ariaLabel: `Go to line ${line}`, onclick: () => selectLine(area, line) }, line);
    row.querySelector(".line").replaceChildren(button);
  }
}
