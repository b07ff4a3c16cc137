// The patient's scores and risk over time. reports/history.py decides which exams are hers.
const CHART = { left: 44, right: 286, top: 20, bottom: 84 };

// Each of `series` is a key of the visits, its name and its style.
function chartOverTime(title, visits, series, format) {
  const dated = visits.filter((visit) => visit.date && series.some(([key]) => visit[key] !== null));
  if (new Set(dated.map((visit) => visit.date)).size < 2) return "";
  const [first, last] = [dated[0], dated.at(-1)].map((visit) => Date.parse(visit.date));
  const most = Math.max(...dated.flatMap((visit) => series.map(([key]) => visit[key] ?? 0))) || 1;
  const across = (visit) => CHART.left + 6 + ((Date.parse(visit.date) - first) / (last - first)) * (CHART.right - CHART.left - 6);
  const down = (value) => CHART.bottom - (value / most) * (CHART.bottom - CHART.top);
  const heading = shape("text", { x: CHART.left, y: 10 }, title);
  const parts = [0, most].flatMap((value) => [
    shape("line", { x1: CHART.left, x2: CHART.right, y1: down(value), y2: down(value) }),
    shape("text", { x: CHART.left - 4, y: down(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
  ]);
  for (const [key, name, style] of series) {
    const known = dated.filter((visit) => visit[key] !== null);
    const dots = known.map((visit) => shape("circle", { cx: across(visit), cy: down(visit[key]), r: visit.isThis ? 4.5 : 2.5 }));
    const points = known.map((visit) => `${across(visit)},${down(visit[key])}`).join(" ");
    parts.push(shape("g", { class: style }, shape("polyline", { points }), ...dots));
    heading.append(shape("tspan", { class: style, dx: 8 }, name));
  }
  parts.push(shape("text", { x: CHART.left, y: 102 }, dated[0].date), shape("text", { x: CHART.right, y: 102, "text-anchor": "end" }, dated.at(-1).date));
  return shape("svg", { class: "curve over-time", viewBox: "0 0 300 108", role: "img", "aria-label": `${title} over time` }, heading, ...parts);
}

function showHistory(visits) {
  const section = byId("history"), own = visits.find((visit) => visit.isThis);
  if (!own) return;
  const columns = [
    own.detector && { title: "Score", key: "score", flag: "isFlagged", format: asScore, model: "detector" },
    own.riskModel && { title: "Five-year risk", key: "risk", flag: "isHighRisk", format: asRisk, model: "riskModel" },
  ].filter(Boolean);
  // Another model's numbers cannot be compared with this one's, so they are starred and left out of the charts.
  const byThis = (model) => visits.filter((visit) => visit[model] === own[model]);
  const rows = visits.map((visit) => {
    const name = visit.date || visit.name, href = `../${visit.folder}/${section.dataset.page}${location.hash}`;
    const label = visit.isThis ? element("b", {}, `${name} (this)`) : visit.folder ? element("a", { href, title: visit.name }, name) : name;
    const cells = columns.map(({ key, flag, format, model }) => numberCell(visit[key], visit[flag], (value) => format(value) + (visit[model] === own[model] ? "" : "*")));
    return element("tr", {}, element("td", {}, label), ...cells);
  });
  const headings = columns.map(({ title }) => element("th", { className: "number" }, title));
  const table = element("table", {}, element("tr", {}, element("th", {}, "Exam"), ...headings), ...rows);
  const hasOtherModels = rows.some((row) => [...row.cells].slice(1).some((cell) => cell.textContent.endsWith("*")));
  section.append(
    table,
    hasOtherModels ? element("p", { className: "quiet" }, "* By another model, and so not comparable.") : "",
    chartOverTime("Score", byThis("detector"), [["right", "right breast", "second"], ["left", "left breast", "first"]], asScore),
    chartOverTime("Five-year risk", byThis("riskModel"), [["risk", "", "first"]], asRisk),
  );
  section.hidden = false;
}

// The list passes its order, search and place in the address, and gets them back.
byId("back").hash = location.hash;
const patientsExams = loadData(byId("history").dataset.script).catch(() => []);
patientsExams.then(showHistory);
