// The grid of views, and the one scale that they share.
const MOST_SCREEN_PIXELS_A_PIXEL = 12;

const lightBox = {
  grid: byId("light-box"),
  views: [], // this exam's, and then those of the exam beside it
  only: null, // the views that are shown, if not all are
  zoom: 1,
  isPrinting: false,

  get own() { return this.views.filter((view) => !view.folder); },
  get shown() { return this.only ?? this.views; },
  get fit() { return Math.min(...this.shown.map((view) => view.fit())); },
  get scale() { return this.fit * this.zoom; },
  viewOf(part) { return this.views.find((view) => view.figure.contains(part)); },

  showOnly(views) {
    this.only = views;
    for (const cell of this.grid.children) cell.classList.toggle("away", !!views && !views.some((view) => view.figure === cell));
    this.goHome();
  },

  // A view stands alone together with its counterpart in the exam beside it.
  toggleAlone(view) {
    const alike = this.views.find((other) => other.folder !== view.folder && other.figure.dataset.view === view.figure.dataset.view);
    this.showOnly(this.only ? null : [view, alike].filter(Boolean));
  },

  goHome() {
    this.zoom = 1;
    for (const view of this.views) view.centre = null;
    this.grid.dispatchEvent(new Event("home"));
    this.arrange();
  },

  // Takes the number of columns that draws the breasts largest. Pairs of views stay together.
  arrange() {
    const count = this.only?.length ?? this.grid.children.length, { width, height } = this.grid.getBoundingClientRect();
    const [{ home, figure, size }] = this.shown, captionHeight = figure.offsetHeight - size.height;
    const fit = (columns) => Math.min(width / columns / home.width, (height / Math.ceil(count / columns) - captionHeight) / home.height);
    const choices = (this.only ? [1, 2, 3, 4] : [2, 4, 8]).filter((columns) => columns < count).concat(count);
    this.grid.style.setProperty("--screen-columns", choices.reduce((best, columns) => (fit(columns) > fit(best) ? columns : best)));
    this.draw();
  },

  // Zooms all views. `anchor(view)` is the place that stays still, in screen pixels from the view's middle.
  zoomBy(factor, anchor) {
    const before = this.scale, finest = Math.min(...this.shown.map((view) => view.pixelMm));
    const zoom = clamp(this.zoom * factor, 1, Math.max(MOST_SCREEN_PIXELS_A_PIXEL / finest / this.fit, 1));
    for (const view of this.shown) {
      const { x, y } = anchor(view), share = 1 - this.zoom / zoom;
      view.pan(-x * share, -y * share, before);
      if (zoom < 1.001) view.centre = null;
    }
    this.zoom = zoom < 1.001 ? 1 : zoom;
    this.draw();
  },

  drawSoon() {
    this.request ||= requestAnimationFrame(() => this.draw());
  },

  draw() {
    this.request = cancelAnimationFrame(this.request);
    if (this.isPrinting || matchMedia("print").matches) {
      const [width, height] = ["width", "height"].map((side) => Math.max(...this.views.map((view) => view.home[side] * view.pixelMm)));
      for (const view of this.views) view.drawForPaper(width, height);
    } else if (this.scale > 0) {
      const scale = this.scale, wantsStoredPixels = this.zoom > 1 || !!this.only || windowing.isChanged();
      this.grid.classList.toggle("zoomed", this.zoom > 1);
      for (const view of this.shown) view.draw(scale, wantsStoredPixels);
    }
  },

  start() {
    this.views = [...this.grid.querySelectorAll(".view")].map((figure) => new View(figure));
    this.arrange();
    new ResizeObserver(() => this.arrange()).observe(this.grid);
    for (const event of ["beforeprint", "afterprint"]) {
      addEventListener(event, () => {
        this.isPrinting = event === "beforeprint";
        this.draw();
      });
    }
  },
};
lightBox.start();
