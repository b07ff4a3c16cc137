// The keyboard, and the buttons that do the same.
function resetAll() {
  setMode("pan");
  clearRulers();
  lightBox.showOnly(null);
  windowing.reset();
}

function zoomToStoredPixels() {
  const view = lightBox.viewOf(document.activeElement) ?? lightBox.viewOf(findings.shownBox) ?? lightBox.shown[0];
  zoomAtMiddle(1 / (lightBox.scale * view.pixelMm));
}

function chooseView(view) {
  if (!lightBox.shown.includes(view)) lightBox.showOnly(null);
  view.svg.focus();
}

function pageKeys() {
  const toggle = (id) => () => byId(id)?.click(), tool = (name) => () => setMode(mode === name ? "pan" : name);
  const judge = (review) => () => findings.chosen?.querySelector(`[value=${review}]`).click();
  return {
    b: toggle("boxes"), m: toggle("risk-maps"), i: toggle("invert"), s: toggle("saliency"),
    r: tool("ruler"), n: tool("missed"), y: judge("correct"), x: judge("wrong"),
    d: () => findings.showDetector(byId("detector")?.selectedIndex + 1), f: () => findings.next(),
    "+": () => zoomAtMiddle(1.4), "=": () => zoomAtMiddle(1.4), "-": () => zoomAtMiddle(1 / 1.4), p: zoomToStoredPixels,
    0: resetAll, escape: () => (setMode("pan"), lightBox.showOnly(null)),
    ...Object.fromEntries(lightBox.own.slice(0, 9).map((view, at) => [at + 1, () => chooseView(view)])),
  };
}

function viewKeys(view, isOnSlider) {
  const step = Math.min(view.size.width, view.size.height) / 6;
  const pan = (x, y) => () => (view.pan(x * step, y * step, lightBox.scale), lightBox.draw());
  return {
    ...(view.isVolume && { pageup: () => view.stepSlice(-1), pagedown: () => view.stepSlice(1) }),
    ...(!isOnSlider && { arrowleft: pan(1, 0), arrowright: pan(-1, 0), arrowup: pan(0, 1), arrowdown: pan(0, -1) }),
    enter: () => lightBox.toggleAlone(view),
  };
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches?.("select")) return;
  const view = lightBox.viewOf(event.target);
  const action = { ...pageKeys(), ...(view && viewKeys(view, event.target === view.slider)) }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});
byId("reset").addEventListener("click", resetAll);
byId("actual-size").addEventListener("click", zoomToStoredPixels);
