// Measuring a line, and reading the place and stored value under the pointer.
function startRuler(view, start) {
  const ruler = view.add(shape("g", { class: "ruler" }));
  return {
    move(end) {
      const length = Math.hypot(end.x - start.x, end.y - start.y) * view.unit.perPixel;
      const d = `M${start.x} ${start.y}L${end.x} ${end.y}`, top = end.y < start.y ? end : start;
      const label = shape("text", { x: top.x, y: top.y, dy: "-.5em" }, `${length.toFixed(view.hasSpacing ? 1 : 0)} ${view.unit.name}`);
      ruler.replaceChildren(shape("path", { d, class: "halo" }), shape("path", { d }), label);
    },
    cancel: () => ruler.remove(),
  };
}

function clearRulers() {
  for (const ruler of lightBox.grid.querySelectorAll(".ruler")) ruler.remove();
}

function showReadout(view, point) {
  const x = Math.floor(point.x), y = Math.floor(point.y);
  const [column, row] = view.toStored({ x: x + 0.5, y: y + 0.5 }).map(Math.floor);
  const value = view.pixels.valueAt(view.frame.number, x, y);
  const parts = [
    `${view.figure.dataset.view}: column ${column}, row ${row}`,
    value === undefined ? "compressed picture" : `stored value ${value}`,
    !view.hasSpacing && "the size of its pixels is not known",
  ];
  byId("readout").textContent = x < view.columns && y < view.rows ? parts.filter(Boolean).join(" · ") : "";
}
