const byId = (id) => document.getElementById(id);
const viewer = byId("viewer");
const MAX_ZOOM = 16;

class View {
  constructor(figure) {
    this.figure = figure;
    this.svg = figure.querySelector("svg");
    this.box = this.svg.viewBox.baseVal;
    this.home = this.svg.getAttribute("viewBox");
    this.homeWidth = this.box.width;
    this.slider = figure.querySelector(".scroller input");
    this.slider?.addEventListener("input", () => this.showSlice(this.slider.value));
    for (const button of figure.querySelectorAll(".scroller button")) {
      button.addEventListener("click", () => this.showSlice(button.value));
    }
    this.svg.addEventListener("wheel", (event) => this.onWheel(event));
    this.svg.addEventListener("pointerdown", (event) => this.svg.setPointerCapture(event.pointerId));
    this.svg.addEventListener("pointermove", (event) => this.onDrag(event));
    this.svg.addEventListener("contextmenu", (event) => event.preventDefault());
    this.svg.addEventListener("dblclick", () => this.toggleAlone());
    this.svg.addEventListener("keydown", (event) => act(event, this.keys()));
    new ResizeObserver(() => this.rescaleLabels()).observe(this.svg);
  }

  keys() {
    const step = this.box.width / 8;
    return {
      "+": () => this.zoom(1.4), "=": () => this.zoom(1.4), "-": () => this.zoom(1 / 1.4),
      arrowleft: () => this.pan(-step, 0), arrowright: () => this.pan(step, 0),
      arrowup: () => this.pan(0, -step), arrowdown: () => this.pan(0, step),
      pageup: () => this.stepSlice(-1), pagedown: () => this.stepSlice(1),
      enter: () => this.toggleAlone(),
    };
  }

  onWheel(event) {
    event.preventDefault();
    if (this.slider && !event.ctrlKey) return this.stepSlice(Math.sign(event.deltaY));
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    this.zoom(1.2 ** -Math.sign(event.deltaY), point);
  }

  onDrag(event) {
    if (!event.buttons) return;
    if (event.buttons & 2 || event.shiftKey) {
      byId("width").value = +byId("width").value + event.movementX / 400;
      byId("level").value = +byId("level").value + event.movementY / 400;
      return applyWindow();
    }
    const scale = this.svg.getScreenCTM().a;
    this.pan(-event.movementX / scale, -event.movementY / scale);
  }

  centre() { return { x: this.box.x + this.box.width / 2, y: this.box.y + this.box.height / 2 }; }
  pan(x, y) { this.box.x += x; this.box.y += y; }

  zoom(factor, point = this.centre()) {
    const box = this.box, width = Math.max(box.width / factor, this.homeWidth / MAX_ZOOM), share = width / box.width;
    if (width >= 0.999 * this.homeWidth) return this.reset();
    Object.assign(box, {
      x: point.x - (point.x - box.x) * share, y: point.y - (point.y - box.y) * share, width, height: box.height * share,
    });
    this.rescaleLabels();
  }

  reset() {
    this.svg.setAttribute("viewBox", this.home);
    this.rescaleLabels();
  }

  rescaleLabels() { this.svg.style.setProperty("--pixel", `${1 / this.svg.getScreenCTM().a}px`); }

  toggleAlone() {
    const wasAlone = this.figure.classList.contains("alone");
    showAll();
    this.figure.classList.toggle("alone", !wasAlone);
  }

  stepSlice(step) { if (this.slider) this.showSlice(+this.slider.value + step); }

  showSlice(position) {
    this.slider.value = position;
    const [frame, file] = JSON.parse(this.slider.dataset.files)[this.slider.value];
    this.svg.querySelector("image").setAttribute("href", file);
    this.figure.querySelector("output").value = frame;
    for (const box of this.svg.querySelectorAll(".finding")) box.classList.toggle("elsewhere", +box.dataset.frame !== frame);
  }

  goTo(finding) {
    if (!this.figure.classList.contains("alone")) showAll();
    if (this.slider) this.showSlice(finding.dataset.position);
    byId("boxes").checked = true;
    showDetector(+finding.dataset.layer);
    this.reset();
    const { x, y, width, height } = finding.querySelector("rect").getBBox();
    this.zoom(Math.min(2.5, this.homeWidth / (2 * Math.max(width, height))));
    if (this.box.width < this.homeWidth) this.pan(x + width / 2 - this.centre().x, y + height / 2 - this.centre().y);
    this.svg.focus();
  }
}

function act(event, actions) {
  const action = actions[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function showAll() { viewer.querySelector(".alone")?.classList.remove("alone"); }

// Boxes and saliency are shown for one detector at a time, so that they are never mixed up.
function showDetector(layer) {
  const chooser = byId("detector");
  if (!chooser) return;
  chooser.selectedIndex = layer % chooser.length;
  for (const part of viewer.querySelectorAll("[data-layer]")) part.classList.toggle("other-detector", +part.dataset.layer !== chooser.selectedIndex);
}

function applyWindow() {
  const width = +byId("width").value, level = +byId("level").value;
  const [slope, intercept] = byId("invert").checked ? [-1 / width, 0.5 + level / width] : [1 / width, 0.5 - level / width];
  for (const channel of byId("window").firstElementChild.children) {
    channel.setAttribute("slope", slope);
    channel.setAttribute("intercept", intercept);
  }
}

function resetAll() {
  for (const input of [byId("width"), byId("level")]) input.value = input.defaultValue;
  byId("invert").checked = false;
  applyWindow(), showAll();
  for (const view of views.values()) view.reset();
}

const views = new Map([...viewer.querySelectorAll(".view")].map((figure) => [figure, new View(figure)]));
const findings = [...document.querySelectorAll(".findings button")];
let current = -1;
findings.forEach((button, at) => button.addEventListener("click", () => {
  const finding = byId(button.value);
  current = at;
  views.get(finding.closest(".view")).goTo(finding);
}));
for (const id of ["width", "level", "invert"]) byId(id).addEventListener("input", applyWindow);
byId("detector")?.addEventListener("change", (event) => showDetector(event.target.selectedIndex));
byId("reset").addEventListener("click", resetAll);
addEventListener("beforeprint", resetAll);
addEventListener("keydown", (event) => act(event, {
  b: () => byId("boxes")?.click(), m: () => byId("risk-maps")?.click(), i: () => byId("invert").click(),
  s: () => byId("saliency")?.click(), d: () => showDetector(byId("detector")?.selectedIndex + 1),
  f: () => findings[(current + 1) % findings.length]?.click(), 0: resetAll, escape: showAll,
  ...Object.fromEntries([...views.values()].slice(0, 9).map((view, at) => [at + 1, () => (showAll(), view.svg.focus())])),
}));
