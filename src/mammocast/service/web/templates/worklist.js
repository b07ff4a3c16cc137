const filters = document.getElementById("filters");
const uploadForm = document.getElementById("upload");
const MAX_NAMES_SHOWN = 200;
let typingTimer;

// A report's link to the list comes back to the same search and page.
if (location.pathname !== "/") {
  const place = location.search || sessionStorage.getItem("worklist");
  place ? location.replace(`/${place}`) : history.replaceState(null, "", "/");
} else sessionStorage.setItem("worklist", location.search);

function applyFilters() {
  const fields = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(null, "", `/?${fields}`);
  sessionStorage.setItem("worklist", location.search);
  refresh();
}

filters.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(applyFilters, 250);
});
filters.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters();
});

const element = (tag, ...children) => {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
};
const showOutcome = (...lines) =>
  document.getElementById("outcome").replaceChildren(...lines.map((line) => element("li", line)));

function outcomeOf(files) {
  const byReason = new Map();
  for (const { file, remark } of files.filter((file) => !file.queued)) {
    if (!byReason.has(remark)) byReason.set(remark, []);
    byReason.get(remark).push(file);
  }
  const reasons = [...byReason].map(([reason, names]) => {
    if (names.length === 1) return `Not scored: ${names[0]}: ${reason}`;
    const listed = names.slice(0, MAX_NAMES_SHOWN).join(", ") + (names.length > MAX_NAMES_SHOWN ? ", …" : "");
    return element("details", element("summary", `Not scored: ${names.length} files: ${reason}`), listed);
  });
  return [`Files queued: ${files.filter((file) => file.queued).length} of ${files.length}.`, ...reasons];
}

// Unlike fetch, XMLHttpRequest reports an upload's progress.
uploadForm.addEventListener("submit", (event) => {
  event.preventDefault();
  const [button, bar] = [uploadForm.querySelector("button"), uploadForm.querySelector("progress")];
  if (button.disabled) return;
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  request.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    showOutcome(loaded < total ? `Uploading: ${megabytes(loaded)} of ${megabytes(total)} MB.` : "Reading the files…");
  };
  request.onloadend = () => {
    [button.disabled, bar.hidden, onbeforeunload] = [false, true, null];
    if (request.status === 200) uploadForm.reset();
    const failure = request.response?.detail ?? "The upload broke off. It may be too large, or the service may have stopped.";
    showOutcome(...(request.status === 200 ? outcomeOf(request.response) : [failure]));
    refresh();
  };
  [button.disabled, bar.hidden, bar.value] = [true, false, 0];
  onbeforeunload = (leaving) => document.body.hasChildNodes() && leaving.preventDefault();
  showOutcome("Uploading…");
  request.open("POST", "/api/uploads");
  for (const header of Object.entries(FROM_THIS_PAGE)) request.setRequestHeader(...header);
  request.send(new FormData(uploadForm));
});
