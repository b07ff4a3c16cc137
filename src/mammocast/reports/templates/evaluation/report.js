// Adds what needs a script: copying a table, saving a figure as PNG, and a sign that a table scrolls.
// Without it, the report is complete and its tables can be selected and copied by hand.
const PNG_DOTS_PER_INCH = 300, CSS_PIXELS_PER_INCH = 96, MOST_ROWS_KEPT_TOGETHER = 14;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function plainText(node) {
  return node.textContent.replace(/\s+/g, " ").trim();
}

// Word ignores the page's style sheet, so the copy carries its rules and alignment on each cell.
function forWord(block) {
  const copy = element("div");
  for (const original of block.querySelectorAll("table")) {
    const table = original.cloneNode(true);
    copy.append(element("p", { innerHTML: table.caption.innerHTML }), table);
    table.deleteCaption();
    table.style.borderCollapse = "collapse";
    for (const cell of table.querySelectorAll("th, td")) {
      const row = cell.parentElement, isHeading = row.matches("thead tr"), rule = "1px solid black";
      Object.assign(cell.style, {
        padding: "2px 6px",
        textAlign: cell.matches(".number") ? "right" : "left",
        fontWeight: isHeading || row.matches(".group") ? "bold" : "normal",
        borderTop: row.rowIndex === 0 ? rule : "",
        borderBottom: isHeading || row.rowIndex === table.rows.length - 1 ? rule : "",
      });
    }
  }
  copy.append(...[...block.querySelectorAll(".note")].map(note => note.cloneNode(true)));
  return copy.innerHTML;
}

// A spreadsheet would run a name that starts like a formula, so such a name gets an apostrophe.
function tabSeparated(block) {
  const text = cell => plainText(cell).replace(cell.matches("td.number") ? /^(?=[=@])/ : /^(?=[=+@-])/, "'");
  return [...block.querySelectorAll("tr")].map(row => [...row.cells].map(text).join("\t")).join("\n");
}

// The copy event also works for a page opened from a file, where the newer clipboard interface may be refused.
function copyTable(block) {
  const fill = event => {
    event.clipboardData.setData("text/html", forWord(block));
    event.clipboardData.setData("text/plain", tabSeparated(block));
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const wasCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return wasCopied;
}

async function savePng(svgLink) {
  const picture = element("img", { src: svgLink.href }), scale = PNG_DOTS_PER_INCH / CSS_PIXELS_PER_INCH;
  await picture.decode();
  const canvas = element("canvas", { width: picture.naturalWidth * scale, height: picture.naturalHeight * scale });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  element("a", { download: svgLink.download.replace(/svg$/, "png"), href: canvas.toDataURL() }).click();
}

for (const block of document.querySelectorAll(".table-block")) {
  const label = "Copy table", button = element("button", { textContent: label });
  button.onclick = () => {
    button.textContent = copyTable(block) ? "Copied" : "Select the table to copy it";
    setTimeout(() => { button.textContent = label; }, 2000);
  };
  block.appendChild(element("p", { className: "actions" })).append(button);
  block.classList.toggle("short", block.querySelectorAll("tr").length <= MOST_ROWS_KEPT_TOGETHER);
}

for (const link of document.querySelectorAll("figure a[download]")) {
  link.after(element("button", { textContent: "Save as PNG", onclick: () => savePng(link) }));
}

const overflowWatcher = new ResizeObserver(entries => {
  for (const { target } of entries) target.classList.toggle("overflows", target.scrollWidth > target.clientWidth + 1);
});
for (const scroller of document.querySelectorAll(".scroller")) {
  scroller.after(element("p", { className: "scroll-hint", textContent: "Scroll sideways for more columns →" }));
  overflowWatcher.observe(scroller);
}
