// One image in the light box: its slice, and the part of it that is shown.
// Points are in the hung image's pixels. A `scale` is in screen pixels a millimetre, and alike for all views.
class View {
  // `folder` leads to the files of another exam's view.
  constructor(figure, folder = "") {
    Object.assign(this, JSON.parse(figure.dataset.facts), { figure, folder, centre: null });
    [this.stage, this.svg, this.slider, this.paper] = [".stage", "svg", "input", ".paper-picture"].map((part) => figure.querySelector(part));
    const { x, y, width, height } = this.svg.viewBox.baseVal;
    this.home = { x, y, width, height };
    this.isRight = this.side === "R";
    this.picture = element("img", { alt: "", draggable: false });
    this.pixels = new StoredPixels(this.tiles, folder, () => lightBox.drawSoon());
    this.stage.prepend(element("div", { className: "overview" }, this.picture), this.pixels.canvas);
    this.stage.classList.add("live");
    this.scaleBar = new ScaleBar(this);
    this.slider?.addEventListener("input", () => this.showSlice(+this.slider.value));
    this.showFrame(+this.paper.dataset.frame);
    this.printFrame(this.frame.number);
  }

  get isVolume() { return !!this.slider; }
  get size() { return this.stage.getBoundingClientRect(); }
  frameNumbered(number) { return this.frames.find((frame) => frame.number === number); }
  showFrame(number) { this.showSlice(this.frames.indexOf(this.frameNumbered(number))); }
  stepSlice(step) { this.showSlice(this.frames.indexOf(this.frame) + step); }

  showSlice(position) {
    position = clamp(position, 0, this.frames.length - 1);
    this.frame = this.frames[position];
    this.picture.src = this.folder + this.frame.picture;
    if (!this.isVolume) return;
    this.slider.value = position;
    this.figure.querySelector("output").value = this.frame.number;
    this.hideBoxesOfOtherFrames("elsewhere", this.frame.number);
    lightBox.drawSoon();
  }

  // Paper gets a finding's slice, wherever the screen has been scrolled to.
  printFrame(number) {
    this.paper.dataset.frame = number;
    this.paper.setAttribute("href", this.folder + this.frameNumbered(number).picture);
    this.figure.querySelector(".paper-frame")?.replaceChildren(number);
    this.hideBoxesOfOtherFrames("not-on-paper", number);
  }

  hideBoxesOfOtherFrames(style, number) {
    for (const box of this.svg.querySelectorAll("g[data-frame]")) box.classList.toggle(style, +box.dataset.frame !== number);
  }

  // Adds a drawing that belongs to one slice.
  add(drawing, frame = this.frame.number) {
    drawing.dataset.frame = frame;
    drawing.classList.toggle("elsewhere", frame !== this.frame.number);
    drawing.classList.toggle("not-on-paper", frame !== +this.paper.dataset.frame);
    return this.svg.appendChild(drawing);
  }

  // The scale at which the whole breast just fits.
  fit() { return Math.min(this.size.width / this.home.width, this.size.height / this.home.height) / this.pixelMm; }

  // The point in the middle of the view. At first the chest wall lies on the view's edge.
  middle(scale) { return this.centre ?? this.at(this.size.width / 2 / scale, 0); }

  // The point that is so many millimetres from the chest wall, and below the middle of the breasts.
  at(depthMm, downMm) {
    const depth = depthMm / this.pixelMm;
    return { x: this.isRight ? this.columns - depth : depth, y: this.home.y + this.home.height / 2 + downMm / this.pixelMm };
  }

  // The inverse of `at`.
  inMillimetres({ x, y }) {
    return [(this.isRight ? this.columns - x : x) * this.pixelMm, (y - this.home.y - this.home.height / 2) * this.pixelMm];
  }

  // Moves the picture by screen pixels.
  pan(x, y, scale) {
    const middle = this.middle(scale), zoom = scale * this.pixelMm;
    this.centre = { x: clamp(middle.x - x / zoom, -this.columns, 2 * this.columns), y: clamp(middle.y - y / zoom, 0, this.rows) };
  }

  pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return { x: clamp(x, 0, this.columns), y: clamp(y, 0, this.rows) };
  }

  toStored({ x, y }) {
    const [origin, across, down] = this.axes;
    return [0, 1].map((axis) => origin[axis] + x * (across[axis] - origin[axis]) + y * (down[axis] - origin[axis]));
  }

  fromStored(storedX, storedY) {
    const [[x, y], ...ends] = this.axes;
    const [across, down] = ends.map(([endX, endY]) => (storedX - x) * (endX - x) + (storedY - y) * (endY - y));
    return { x: across, y: down };
  }

  // Millimetres are given only where the file says how large a pixel is.
  get unit() { return this.hasSpacing ? { name: "mm", perPixel: this.pixelMm } : { name: "pixels", perPixel: 1 }; }

  draw(scale, wantsStoredPixels) {
    const zoom = scale * this.pixelMm, middle = this.middle(scale);
    const width = this.size.width / zoom, height = this.size.height / zoom;
    const field = { x: middle.x - width / 2, y: middle.y - height / 2, width, height, imageArea: this.columns * this.rows };
    const edges = { left: -field.x, top: -field.y, width: this.columns, height: this.rows };
    for (const [name, pixels] of Object.entries(edges)) this.picture.style[name] = `${pixels * zoom}px`;
    this.showField(field, 1 / zoom);
    this.pixels.draw(this.frame.number, field, zoom, wantsStoredPixels);
  }

  // The browser lays paper out later, so every view gets the same field in millimetres and is left to fit it.
  drawForPaper(widthMm, heightMm) {
    const width = widthMm / this.pixelMm, height = heightMm / this.pixelMm;
    const field = { x: this.isRight ? this.columns - width : 0, y: this.at(0, 0).y - height / 2, width, height };
    this.showField(field, Math.max(width / 220, height / 400));
  }

  // `pixel` is the size of a screen pixel in the image, by which labels keep their size.
  showField({ x, y, width, height }, pixel) {
    this.svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    this.svg.style.setProperty("--pixel", `${pixel}px`);
    this.scaleBar.show({ x, y, width, height }, pixel);
  }
}
