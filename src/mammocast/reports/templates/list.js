const PAGE_ROWS = 100;
const byId = (id) => document.getElementById(id);
const table = byId("exams");
const headings = [...table.tHead.rows[0].cells];
const data = JSON.parse(byId("data").textContent);
const furtherKeys = headings.map((heading) => heading.dataset.key).filter((key) => key.startsWith("score:"));
// A row ends with the number of its notes. Before that come further detectors' scores by name, if there are any.
const exams = data.rows.map(([folder, patient, date, accession, uid, views, score, right, left, risk, ...rest]) => {
  const notes = data.notes[rest.pop()], further = new Map(Object.entries(rest[0] ?? {}));
  const exam = { folder, patient, date, accession: accession || uid, uid, views, score, right, left, risk, notes };
  for (const key of furtherKeys) exam[key] = further.get(key.slice("score:".length)) ?? null;
  return exam;
});
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const counted = (number) => number.toLocaleString("en");

// The address holds the order, the filter and the page, so that Back from an exam returns to them.
const firstOrder = ["score", "risk", "patient"].find((key) => headings.some((one) => one.dataset.key === key));
const state = { sort: firstOrder, falling: "1", page: "0", flagged: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
byId("only-flagged").checked = !!state.flagged;
let matches = [];

function sort() {
  const sign = state.falling ? -1 : 1;
  exams.sort((one, other) => {
    const [a, b] = [one[state.sort], other[state.sort]];
    if (a === null || b === null) return (a === null) - (b === null); // what has no number comes last either way
    return sign * (typeof a === "string" ? byName(a, b) : (a[0] ?? a) - (b[0] ?? b));
  });
  for (const one of headings) one.ariaSort = one.dataset.key !== state.sort ? null : state.falling ? "descending" : "ascending";
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = exams.filter((exam) => {
    if (state.flagged && !["score", "right", "left", "risk", ...furtherKeys].some((key) => exam[key]?.[1])) return false;
    if (words.length) exam.text ??= [exam.patient, exam.date, exam.accession, exam.uid, exam.notes].join(" ").toLowerCase();
    return words.every((word) => exam.text.includes(word));
  });
}

function fill(cell, exam, key) {
  const value = exam[key];
  if (key === "patient") {
    const href = `${table.dataset.pages}/${exam.folder}/${table.dataset.page}`;
    cell.append(Object.assign(document.createElement("a"), { href, textContent: value || "(no id)" }));
  } else if (Array.isArray(value)) {
    const [number, isFlagged] = value;
    const text = key === "risk" ? `${(100 * number).toFixed(number < 0.01 ? 2 : 1)}%` : number.toFixed(3);
    cell.textContent = isFlagged ? `▲ ${text}` : text;
    cell.classList.toggle("alert", !!isFlagged);
  } else {
    cell.textContent = value ?? "none";
    cell.classList.toggle("quiet", value === null || key === "notes");
  }
}

function show(page) {
  const last = Math.max(Math.ceil(matches.length / PAGE_ROWS) - 1, 0);
  state.page = Math.min(page || 0, last);
  const start = state.page * PAGE_ROWS, shown = matches.slice(start, start + PAGE_ROWS), body = table.tBodies[0];
  body.replaceChildren();
  for (const exam of shown) {
    const row = body.insertRow();
    for (const heading of headings) {
      const cell = row.insertCell();
      cell.className = heading.className || (heading.dataset.key === "notes" ? "" : "short");
      fill(cell, exam, heading.dataset.key);
    }
  }
  byId("shown").textContent = shown.length ? `${counted(start + 1)} to ${counted(start + shown.length)} of ${counted(matches.length)}` : "No exams";
  byId("previous").disabled = state.page === 0;
  byId("next").disabled = state.page === last;
  history.replaceState(null, "", `#${new URLSearchParams(state)}`);
}

for (const heading of headings) {
  heading.querySelector("button")?.addEventListener("click", () => {
    const key = heading.dataset.key;
    state.falling = (key === state.sort ? !state.falling : heading.className === "number") ? "1" : "";
    state.sort = key;
    sort(), filter(), show(0);
  });
}
byId("search").addEventListener("input", () => (filter(), show(0)));
byId("only-flagged").addEventListener("change", (event) => {
  state.flagged = event.target.checked ? "1" : "";
  filter(), show(0);
});
byId("previous").addEventListener("click", () => show(state.page - 1));
byId("next").addEventListener("click", () => show(state.page + 1));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
byId("total").textContent = `${counted(exams.length)} exam${exams.length === 1 ? "" : "s"}`;
sort();
addEventListener("pageshow", () => (filter(), show(+state.page))); // by now the browser has restored the search
