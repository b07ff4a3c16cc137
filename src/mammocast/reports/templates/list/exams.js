// The exams of the list, and how they are sorted and searched. `list_row` in exam_list.py writes the rows.
const data = JSON.parse(byId("data").textContent);
const LONG_UID = /^[\d.]{28,}(-[\da-f-]+)?$/;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// A number is null, or a pair of its value and whether it reaches its threshold.
const exams = data.rows.map(([folder, patient, date, accession, uid, views, scores, risk, images, notes]) => {
  const name = accession || (LONG_UID.test(uid) ? `…${uid.slice(-14)}` : uid);
  const exam = { folder, patient, date, accession, uid, name, views, scores, risk, images, notes: data.notes[notes] };
  [, exam.right, exam.left] = scores[0] ?? [];
  return exam;
});

const isFlagged = (exam) => exam.risk?.[1] || exam.scores.some((numbers) => numbers.some((number) => number?.[1]));

// An exam without a score is ranked by the breast that has one, so that a flagged breast never sinks out of sight.
function sortValue(exam, key) {
  const value = key.startsWith("score") ? exam.scores[key.slice("score".length)].find(Boolean) : exam[key];
  return (Array.isArray(value) ? value[0] : value) ?? null;
}

function sortExams(key, isFalling) {
  for (const exam of exams) exam.rank = sortValue(exam, key);
  exams.sort(({ rank: a }, { rank: b }) => {
    if (a === null || b === null) return (a === null) - (b === null); // what has no number comes last either way
    return (isFalling ? -1 : 1) * (typeof a === "string" ? byName(a, b) : a - b);
  });
}

// Words are looked for in what the list shows, and a whole study UID finds its exam. Exact ids come first.
function findExams(search, onlyFlagged) {
  const query = search.trim().toLowerCase(), words = query.split(/\s+/).filter(Boolean), tiers = [[], [], []];
  for (const exam of exams) {
    if (onlyFlagged && !isFlagged(exam)) continue;
    if (!words.length) tiers[0].push(exam);
    else {
      exam.ids ??= [exam.patient, exam.name, exam.uid].map((id) => id.toLowerCase());
      exam.text ??= [exam.patient, exam.date, exam.name, exam.notes].join(" ").toLowerCase();
      if (!words.every((word) => exam.text.includes(word) || word === exam.ids[2])) continue;
      const isExact = exam.ids.some((id) => id === query || words.includes(id));
      tiers[isExact ? 0 : words.some((word) => exam.ids[0].includes(word)) ? 1 : 2].push(exam);
    }
  }
  return tiers.flat();
}
