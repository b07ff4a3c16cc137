// A bar of a round length, in a view's lower corner at the chest wall.
const LONGEST_BAR_SCREEN_PIXELS = 110;

class ScaleBar {
  constructor(view) {
    Object.assign(this, { view, lines: [shape("path", { class: "halo" }), shape("path", {})], label: shape("text", {}) });
    view.svg.append(shape("g", { class: "scale-bar" }, ...this.lines, this.label));
  }

  // Takes the part of the image that is shown, and the size of a screen pixel in it.
  show({ x, y, width, height }, pixel) {
    const { isRight, unit } = this.view, sign = isRight ? -1 : 1;
    const most = Math.min(width / 2, LONGEST_BAR_SCREEN_PIXELS * pixel) * unit.perPixel;
    const length = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((round) => round <= most) ?? most;
    const start = (isRight ? x + width : x) + sign * 10 * pixel, base = y + height - 8 * pixel, tick = 4 * pixel;
    const d = `M${start} ${base - tick}V${base}h${(sign * length) / unit.perPixel}v${-tick}`;
    for (const line of this.lines) line.setAttribute("d", d);
    setAttributes(this.label, { x: start, y: base - 2 * tick });
    this.label.textContent = `${+length.toPrecision(1)} ${unit.name}`;
  }
}
