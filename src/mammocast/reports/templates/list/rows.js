// One exam as a row of the list.
const table = byId("exams");
const headings = [...table.tHead.rows[0].cells];
const flaggedCell = (number, format) => numberCell(number?.[0] ?? null, number?.[1], format);

function scoreCell(exam, detector) {
  const [score, right, left] = exam.scores[detector], breast = right ?? left;
  // Only the first detector has columns for the breasts, so a further one's flagged breast is named here.
  if (score || !detector || !breast?.[1]) return flaggedCell(score, asScore);
  return flaggedCell(breast, (value) => `${asScore(value)} (${right ? "R" : "L"} only)`);
}

function cellOf(exam, key, marks) {
  if (key.startsWith("score")) return scoreCell(exam, +key.slice("score".length));
  switch (key) {
    case "patient": {
      const link = element("a", { href: `${table.dataset.pages}/${exam.folder}/${table.dataset.page}` }, exam.patient || "(no id)");
      const count = exam.images.split(" ").reduce((sum, image) => sum + marks.of(image).length, 0);
      return element("td", { className: "id" }, link, count ? element("small", { className: "quiet" }, counted(count, "mark")) : "");
    }
    case "name": return element("td", { className: "id", title: exam.uid }, exam.name);
    case "date": return element("td", { className: "short" }, exam.date);
    case "views": return element("td", { className: "number" }, exam.views);
    case "notes": return element("td", { className: "notes quiet" }, exam.notes);
    default: return flaggedCell(exam[key], key === "risk" ? asRisk : asScore);
  }
}

function rowOf(exam, marks) {
  const row = element("tr", {}, ...headings.map((heading) => cellOf(exam, heading.dataset.key, marks)));
  row.dataset.folder = exam.folder;
  return row;
}
