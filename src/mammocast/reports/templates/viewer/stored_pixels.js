// The file's own values, drawn over a view's small picture. reports/stored_pixels.py describes their format.
class Tile {
  constructor(address, frame, [left, top, right, bottom]) {
    Object.assign(this, { address, frame, left, top, width: right - left, height: bottom - top });
  }

  overlaps({ x, y, width, height }) {
    return this.left < x + width && x < this.left + this.width && this.top < y + height && y < this.top + this.height;
  }

  async load() {
    const { levels, brightness, packed } = await loadData(this.address);
    const text = atob(packed), deflated = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) deflated[at] = text.charCodeAt(at);
    const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const { width, height } = this, values = new Uint16Array(width * height);
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const numbered = bytes[at] | (bytes[values.length + at] << 8);
        const expected = ((x ? values[at - 1] : 0) + (y ? values[at - width] : 0)) >> 1;
        values[at] = expected + ((numbered >> 1) ^ -(numbered & 1));
      }
    }
    Object.assign(this, { levels, brightness, values });
  }

  unload() { this.loading = this.values = this.canvas = this.paintedWith = undefined; }

  // An opaque grey for each value, counted from the lowest.
  palette({ slope, intercept }) {
    const { levels, brightness } = this, colours = new Uint32Array(levels.at(-1) - levels[0] + 1).fill(0xff000000);
    for (let knot = 1; knot < levels.length; knot++) {
      const start = levels[knot - 1], rise = (brightness[knot] - brightness[knot - 1]) / (levels[knot] - start);
      for (let level = start; level <= levels[knot]; level++) {
        const shown = slope * (brightness[knot - 1] + rise * (level - start)) + intercept;
        colours[level - levels[0]] = 0xff000000 | (0x010101 * Math.round(255 * clamp(shown, 0, 1)));
      }
    }
    return colours;
  }

  painted(line) {
    if (this.paintedWith !== JSON.stringify(line)) {
      this.paintedWith = JSON.stringify(line);
      this.canvas ??= element("canvas", { width: this.width, height: this.height });
      const picture = new ImageData(this.width, this.height), pixels = new Uint32Array(picture.data.buffer);
      const palette = this.palette(line), values = this.values;
      for (let at = 0; at < values.length; at++) pixels[at] = palette[values[at]];
      this.canvas.getContext("2d").putImageData(picture, 0, 0);
    }
    return this.canvas;
  }
}

class StoredPixels {
  constructor(tiles, folder, onLoad) {
    this.tiles = tiles.map(([name, frame, area]) => new Tile(folder + name, frame, area));
    this.canvas = element("canvas", { width: 0, height: 0 });
    this.onLoad = onLoad;
  }

  // `field` is the part of the image that the view shows, and `zoom` the size of its pixels on the screen.
  draw(frame, field, zoom, isWanted) {
    for (const tile of this.tiles) if (tile.frame !== frame) tile.unload(); // a whole volume would fill the memory
    const seen = this.tiles.filter((tile) => isWanted && tile.frame === frame && tile.overlaps(field));
    const canvas = this.canvas, scale = zoom * devicePixelRatio, ready = seen.filter((tile) => tile.values);
    for (const tile of seen) tile.loading ??= tile.load().then(this.onLoad, () => {});
    canvas.ariaBusy = String(ready.length < seen.length);
    [canvas.width, canvas.height] = ready.length ? [Math.round(field.width * scale), Math.round(field.height * scale)] : [0, 0];
    const pen = canvas.getContext("2d"), isPartial = this.area(frame) < field.imageArea;
    Object.assign(pen, { imageSmoothingEnabled: zoom < 3, imageSmoothingQuality: "high", strokeStyle: "#8888" });
    for (const tile of ready) {
      const across = (x) => Math.round((x - field.x) * scale), down = (y) => Math.round((y - field.y) * scale);
      const left = across(tile.left), top = down(tile.top);
      const place = [left, top, across(tile.left + tile.width) - left, down(tile.top + tile.height) - top];
      pen.drawImage(tile.painted(windowing.line()), ...place);
      if (isPartial) pen.strokeRect(...place);
    }
  }

  area(frame) { return this.tiles.reduce((sum, tile) => sum + (tile.frame === frame) * tile.width * tile.height, 0); }

  valueAt(frame, x, y) {
    const tile = this.tiles.find((one) => one.values && one.frame === frame && one.overlaps({ x, y, width: 1, height: 1 }));
    return tile && tile.levels[0] + tile.values[(y - tile.top) * tile.width + x - tile.left];
  }
}
