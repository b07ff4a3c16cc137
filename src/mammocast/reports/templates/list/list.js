// The list's pages, and its state. The address holds that, and links to exams carry it there and back.
const PAGE_ROWS = 100;
const keys = headings.map((heading) => heading.dataset.key);
const firstOrder = ["score0", "risk", "patient"].find((key) => keys.includes(key));
const state = { sort: firstOrder, falling: "1", page: "0", flagged: "", search: "", scrolled: "0", opened: "" };
Object.assign(state, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
if (!keys.includes(state.sort)) state.sort = firstOrder;
let matches = [], pause;

const address = (changes) => `#${new URLSearchParams({ ...state, scrolled: Math.round(scrollY), ...changes })}`;
const remember = () => history.replaceState(null, "", address());

function showRows(shown, marks) {
  const rows = document.createDocumentFragment();
  for (const exam of shown) rows.append(rowOf(exam, marks));
  table.tBodies[0].replaceChildren(rows);
}

function showPage(marks) {
  const last = Math.max(Math.ceil(matches.length / PAGE_ROWS) - 1, 0);
  state.page = clamp(Math.floor(state.page) || 0, 0, last);
  const start = state.page * PAGE_ROWS, shown = matches.slice(start, start + PAGE_ROWS);
  const focused = document.activeElement.closest?.("tr")?.dataset.folder;
  showRows(shown, marks);
  linkTo(focused)?.focus({ preventScroll: true });
  linkTo(state.opened)?.closest("tr").classList.add("opened");
  byId("shown").textContent = shown.length ? `${counted(start + 1)} to ${counted(start + shown.length)} of ${counted(matches.length)}` : "No exams";
  byId("total").textContent = (matches.length < exams.length ? `${counted(matches.length)} of ` : "") + counted(exams.length, "exam");
  byId("previous").disabled = state.page === 0;
  byId("next").disabled = state.page === last;
}

function linkTo(folder) { return [...table.tBodies[0].rows].find((row) => row.dataset.folder === folder)?.querySelector("a"); }

function sort() {
  sortExams(state.sort, state.falling);
  for (const one of headings) one.ariaSort = one.dataset.key !== state.sort ? null : state.falling ? "descending" : "ascending";
}

function change(changes) {
  Object.assign(state, { page: 0 }, changes);
  if ("sort" in changes) sort();
  matches = findExams(state.search, state.flagged);
  showPage(marks);
  scrollTo(0, 0);
  remember();
}

function showMarks(marks) {
  const marked = Object.keys(marks.records).length ? exams.filter((exam) => exam.images.split(" ").some((image) => marks.of(image).length)) : [];
  const ids = (exam) => ({ patient_id: exam.patient, exam_id: exam.uid, accession_number: exam.accession, exam_date: exam.date });
  offerToSave(marks, marked.map((exam) => ({ ids: ids(exam), images: exam.images.split(" ") })));
  byId("saving").hidden = !marked.length && !marks.error;
  showPage(marks);
}

for (const heading of headings) {
  heading.querySelector("button")?.addEventListener("click", () => {
    const key = heading.dataset.key, isFalling = key === state.sort ? !state.falling : heading.className === "number";
    change({ sort: key, falling: isFalling ? "1" : "" });
  });
}
byId("search").addEventListener("input", (event) => change({ search: event.target.value }));
byId("only-flagged").addEventListener("change", (event) => change({ flagged: event.target.checked ? "1" : "" }));
byId("previous").addEventListener("click", () => change({ page: state.page - 1 }));
byId("next").addEventListener("click", () => change({ page: state.page + 1 }));
for (const type of ["click", "auxclick", "contextmenu"]) {
  table.addEventListener(type, ({ target }) => {
    if (!target.matches("a")) return;
    state.opened = target.closest("tr").dataset.folder;
    target.hash = address();
    remember();
  });
}
// Browsers limit how often the address may change.
addEventListener("scroll", () => (clearTimeout(pause), (pause = setTimeout(remember, 100))));
addEventListener("beforeprint", () => showRows(matches, marks));
addEventListener("afterprint", () => showPage(marks));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

byId("search").value = state.search;
byId("only-flagged").checked = !!state.flagged;
sort();
matches = findExams(state.search, state.flagged);
const marks = new Marks(table.dataset.relay, showMarks);
showMarks(marks);
scrollTo(0, +state.scrolled);
linkTo(state.opened)?.focus({ preventScroll: true });
