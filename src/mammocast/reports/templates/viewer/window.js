// Window and level. They act on brightness as the file displays it, where 0 is black and 1 is white.
const windowing = {
  line() {
    const width = 2 ** byId("width").value, level = +byId("level").value, sign = byId("invert").checked ? -1 : 1;
    return { slope: sign / width, intercept: 0.5 - (sign * level) / width };
  },

  isChanged() {
    const { slope, intercept } = this.line();
    return slope !== 1 || intercept !== 0;
  },

  apply() {
    for (const channel of byId("window").firstElementChild.children) setAttributes(channel, this.line());
    byId("light-box").classList.toggle("windowed", this.isChanged());
    lightBox.draw();
  },

  // Returns a function that takes how far the pointer has moved. A narrow window moves its level slowly.
  startDrag() {
    const width = +byId("width").value, level = +byId("level").value;
    return (x, y) => {
      byId("width").value = width + x / 100;
      byId("level").value = level + (y * 2 ** width) / 400;
      this.apply();
    };
  },

  reset() {
    for (const input of [byId("width"), byId("level")]) input.value = input.defaultValue;
    byId("invert").checked = false;
    this.apply();
  },
};
for (const id of ["width", "level", "invert"]) byId(id).addEventListener("input", () => windowing.apply());
