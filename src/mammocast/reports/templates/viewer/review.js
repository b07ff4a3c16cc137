// A reviewer's marks on this exam. A mark is a row of boxes.csv, so it outlasts the finding that it was made on.
const LESION_TYPES = ["mass", "calcifications", "asymmetry", "distortion"];
const SMALLEST_BOX_SCREEN_PIXELS = 4;

function markAt(view, frameNumber, [x0, y0, x1, y1]) {
  const { file, fileFrame } = view.frameNumbered(frameNumber);
  return { file_path: file, frame: fileFrame, x0, y0, x1, y1, laterality: view.side, view: view.projection };
}

const isSameBox = (a, b) => ["file_path", "frame", "x0", "y0", "x1", "y1", "model"].every((column) => a[column] === b[column]);

// Replaces a box's mark. Without a `review`, the mark is removed.
function changeMark(view, mark) {
  const kept = marks.of(view.key), at = kept.findIndex((other) => isSameBox(other, mark));
  marks.set(view.key, kept.toSpliced(at < 0 ? kept.length : at, 1, ...(mark.review ? [mark] : [])));
}

function typeChooser(onChange) {
  const options = ["", ...LESION_TYPES].map((type) => new Option(type || "Type…", type));
  return element("select", { ariaLabel: "Type of lesion", className: "unprinted", onchange: (event) => onChange(event.target.value) }, ...options);
}

const verdicts = [...document.querySelectorAll(".sighting")].map((row) => {
  const { box, frame, model, score } = JSON.parse(row.dataset.finding), drawn = byId(row.querySelector(".go").value);
  const view = lightBox.viewOf(drawn), blank = { ...markAt(view, frame, box), model, score };
  const mark = () => marks.of(view.key).find((other) => isSameBox(other, blank)) ?? blank;
  const buttons = ["correct", "wrong"].map((review) => {
    const onclick = () => changeMark(view, { ...mark(), review: mark().review === review ? null : review });
    return element("button", { className: "verdict", value: review, onclick }, review);
  });
  const chooser = typeChooser((type) => changeMark(view, { ...mark(), lesion_type: type }));
  row.append(...buttons, chooser);
  return { view, blank, drawn, buttons, chooser };
});

// A missed finding, or one that was marked before the exam was scored again.
function drawnMarkRow(view, mark) {
  const frame = view.frames.find((one) => one.file === mark.file_path && one.fileFrame === mark.frame)?.number ?? view.frame.number;
  const box = view.add(outline(view.fromStored(mark.x0, mark.y0), view.fromStored(mark.x1, mark.y1), mark.review), frame);
  const name = `${view.figure.dataset.view} ${mark.review}${view.isVolume ? `, frame ${frame}` : ""}`;
  const chooser = typeChooser((type) => changeMark(view, { ...mark, lesion_type: type }));
  chooser.value = mark.lesion_type ?? "";
  const go = element("button", { className: "go", onclick: () => findings.goTo([box]) }, name);
  const remove = element("button", { className: "unprinted", onclick: () => changeMark(view, { ...mark, review: null }) }, "remove");
  return element("div", { className: "drawn-row" }, go, chooser, remove);
}

function outline(corner, opposite, label) {
  const x = Math.min(corner.x, opposite.x), y = Math.min(corner.y, opposite.y);
  const width = Math.abs(corner.x - opposite.x), height = Math.abs(corner.y - opposite.y);
  const halo = shape("path", { class: "halo", d: `M${x} ${y}h${width}v${height}h${-width}Z` });
  return shape("g", { class: "drawn" }, halo, shape("rect", { x, y, width, height }), shape("text", { x: x + width / 2, y, dy: "-.4em" }, label));
}

function showMarks(marks) {
  for (const { view, blank, drawn, buttons, chooser } of verdicts) {
    const mark = marks.of(view.key).find((other) => isSameBox(other, blank));
    for (const button of buttons) button.ariaPressed = String(button.value === mark?.review);
    Object.assign(chooser, { hidden: mark?.review !== "correct", value: mark?.lesion_type ?? "" });
    drawn.dataset.review = mark?.review ?? "";
    if (mark) chooser.closest("details")?.toggleAttribute("open", true);
  }
  for (const box of lightBox.grid.querySelectorAll(".drawn")) box.remove();
  const hasNoFinding = (view) => (mark) => !verdicts.some((one) => one.view === view && isSameBox(one.blank, mark));
  byId("drawn").replaceChildren(...lightBox.own.flatMap((view) => marks.of(view.key).filter(hasNoFinding(view)).map((mark) => drawnMarkRow(view, mark))));
  offerToSave(marks, [{ ids: JSON.parse(byId("review").dataset.ids), images: lightBox.own.map((view) => view.key) }]);
}

function startMissedBox(view, start) {
  let draft, end = start;
  const frame = view.frame.number;
  return {
    move(point) {
      draft?.remove();
      draft = view.add(outline(start, (end = point), "missed"), frame);
    },
    cancel: () => draft?.remove(),
    finish() {
      draft?.remove();
      const [[ax, ay], [bx, by]] = [start, end].map((point) => view.toStored(point).map(Math.round));
      const box = [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
      const side = Math.min(box[2] - box[0], box[3] - box[1]) * view.pixelMm * lightBox.scale;
      byId("boxes").checked = true;
      if (side >= SMALLEST_BOX_SCREEN_PIXELS) changeMark(view, { ...markAt(view, frame, box), review: "missed" });
    },
  };
}

const marks = new Marks(byId("review").dataset.relay, showMarks);
showMarks(marks);
