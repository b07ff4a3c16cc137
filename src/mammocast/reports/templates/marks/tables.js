// Saving marks as tables. boxes.csv holds lesions to train on, so it leaves out the findings marked wrong.
const MARK_COLUMNS = [
  "file_path", "x0", "y0", "x1", "y1", "lesion_type", "pathology", "frame",
  "patient_id", "exam_id", "accession_number", "exam_date", "laterality", "view", "review", "model", "score",
];

// As in files.py, text that a spreadsheet would run as a formula gets an apostrophe.
function csvCell(value) {
  const text = typeof value === "string" ? value.replace(/^[=+\-@\t\r']/, "'$&") : String(value ?? "");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveTable(name, rows) {
  const lines = [MARK_COLUMNS, ...rows.map((row) => MARK_COLUMNS.map((column) => row[column]))];
  const text = lines.map((cells) => `${cells.map(csvCell).join(",")}\n`).join("");
  const signature = /[^\0-\x7f]/.test(text) ? "\ufeff" : ""; // without it, Excel does not read UTF-8
  const href = URL.createObjectURL(new Blob([signature, text], { type: "text/csv" }));
  element("a", { href, download: name }).click();
}

// Keeps the buttons in marks/saving.html up to date. `exams` have their `ids` and their images' keys.
function offerToSave(marks, exams) {
  const rows = exams.flatMap(({ ids, images }) => images.flatMap((image) => marks.of(image).map((mark) => ({ ...ids, ...mark }))));
  const tables = { "boxes.csv": rows.filter((row) => row.review !== "wrong"), "review.csv": rows };
  for (const button of byId("saving").querySelectorAll("button")) {
    button.disabled = !tables[button.value].length;
    button.onclick = () => saveTable(button.value, tables[button.value]);
  }
  const counts = ["correct", "wrong", "missed"].map((review) => `${counted(rows.filter((row) => row.review === review).length)} ${review}`);
  const warning = `This browser cannot keep the marks, so save them before you leave the page. (${marks.error})`;
  byId("mark-count").textContent = rows.length ? `Marked: ${counts.join(", ")}.` : "Nothing is marked yet.";
  byId("mark-warning").textContent = marks.error && warning;
}
