// Choosing a finding shows it in every view of its breast, and in the exam beside this one.
// The least that is shown round a finding, and what is shown while it is still to be sought in the other view.
const CLOSE_FIELD_MM = 45, WIDE_FIELD_MM = 80;

const findings = {
  chosen: null, // its row in the list
  get shownBox() { return lightBox.grid.querySelector(".chosen"); },

  // Boxes and saliency are shown for one detector at a time, so that they are never mixed up.
  showDetector(layer) {
    const chooser = byId("detector");
    if (!chooser) return;
    chooser.selectedIndex = layer % chooser.length;
    for (const part of lightBox.grid.querySelectorAll("[data-layer]")) {
      part.classList.toggle("other-detector", +part.dataset.layer !== chooser.selectedIndex);
    }
    for (const view of lightBox.views) {
      const best = view.svg.querySelector(".finding:not(.other-detector)");
      if (best) view.printFrame(+best.dataset.frame);
    }
  },

  choose(row) {
    const lesion = row.closest(".lesion"), rows = [row, ...lesion.querySelectorAll(".sighting")];
    this.showDetector(+lesion.dataset.layer);
    this.goTo(rows.map((one) => byId(one.querySelector(".go").value)));
    this.chosen = row;
    lesion.classList.add("chosen");
  },

  // `boxes` show one lesion. The first is the one that was asked for.
  goTo(boxes) {
    const first = lightBox.viewOf(boxes[0]), boxIn = new Map(boxes.toReversed().map((box) => [lightBox.viewOf(box), box]));
    const breast = lightBox.views.filter((view) => view.side === first.side);
    // Each exam adds a view in each projection that the lesion was not found in, a volume for a volume.
    const shown = [...boxIn.keys()];
    for (const view of breast.toSorted((a, b) => (b.isVolume === first.isVolume) - (a.isVolume === first.isVolume))) {
      if (!shown.some((other) => other.folder === view.folder && other.projection === view.projection)) shown.push(view);
    }
    byId("boxes").checked = true;
    lightBox.showOnly(shown);
    const places = new Map([...boxIn].map(([view, box]) => [view, this.reveal(view, box)]));
    const sizeMm = Math.max(...[...places].map(([view, { size }]) => size * view.pixelMm));
    const isInEveryProjection = shown.every((view) => [...places.keys()].some((other) => other.projection === view.projection));
    const { width, height } = first.size, fieldMm = Math.max(2 * sizeMm, isInEveryProjection ? CLOSE_FIELD_MM : WIDE_FIELD_MM);
    lightBox.zoom = Math.max(Math.min(width, height) / fieldMm / lightBox.fit, 1);
    for (const view of shown) view.centre = places.get(view) ?? this.likelyPlace(view, places, first);
    lightBox.draw();
    first.svg.focus({ preventScroll: true });
    byId("viewer").scrollIntoView({ block: "nearest" });
  },

  reveal(view, box) {
    view.showFrame(+box.dataset.frame);
    view.printFrame(+box.dataset.frame);
    box.classList.add("chosen");
    const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => +box.querySelector("rect").getAttribute(name));
    return { x: x + width / 2, y: y + height / 2, size: Math.max(width, height) };
  },

  // Where to look in a view that has no box: at the same place or, in the other projection, along the arc at
  // the same distance from the nipple.
  likelyPlace(view, places, first) {
    const twin = [...places.keys()].find((other) => other.projection === view.projection), source = twin ?? first;
    const place = places.get(source), [depthMm, downMm] = source.inMillimetres(place);
    if (!view.nipple || !source.nipple) return view.at(depthMm, twin ? downMm : 0);
    const ratio = source.pixelMm / view.pixelMm, [x, y] = view.nipple;
    const across = (place.x - source.nipple[0]) * ratio, down = (place.y - source.nipple[1]) * ratio;
    if (twin) return { x: x + across, y: y + down };
    const radius = Math.hypot(across, down), inwards = view.isRight ? 1 : -1;
    const d = `M${x} ${y - radius}A${radius} ${radius} 0 0 ${+view.isRight} ${x} ${y + radius}`;
    const title = shape("title", {}, "The same distance from the nipple");
    view.svg.append(shape("g", { class: "arc" }, title, shape("path", { d, class: "halo" }), shape("path", { d })));
    const slope = view.projection === "MLO" ? 0.4 : 0; // the line from the nipple rises towards the muscle
    const reach = 0.7 * radius; // short of the arc, so that its ends stay in sight
    return { x: x + inwards * reach * Math.cos(slope), y: y - reach * Math.sin(slope) };
  },

  next() {
    const lesions = [...document.querySelectorAll(".findings > .lesion, .findings [open] .lesion")];
    const at = lesions.indexOf(this.chosen?.closest(".lesion"));
    if (lesions.length) this.choose(lesions[(at + 1) % lesions.length].querySelector(".sighting"));
  },

  forget() {
    this.chosen = null;
    for (const part of document.querySelectorAll(".chosen")) part.classList.remove("chosen");
    for (const arc of lightBox.grid.querySelectorAll(".arc")) arc.remove();
  },
};
lightBox.grid.addEventListener("home", () => findings.forget());
for (const row of document.querySelectorAll(".sighting")) row.querySelector(".go").addEventListener("click", () => findings.choose(row));
byId("detector")?.addEventListener("change", (event) => findings.showDetector(event.target.selectedIndex));
