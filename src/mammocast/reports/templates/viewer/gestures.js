// The mouse, the trackpad and the fingers on a view.
const WHEEL_PIXELS_A_SLICE = 50;
const PIXELS_A_WHEEL_LINE = 33;
const pointers = new Map();
let mode = "pan", drag = null, wheeled = 0;

function setMode(wanted) {
  mode = wanted;
  lightBox.grid.dataset.mode = mode;
  for (const button of byId("modes").children) button.ariaPressed = String(button.value === mode);
}

// Other views zoom at the mirrored place, or stay on the finding that they show.
function zoomAt(view, factor, { clientX, clientY }) {
  const { left, top, width, height } = view.size, x = clientX - left - width / 2, y = clientY - top - height / 2;
  lightBox.zoomBy(factor, (other) => (other !== view && findings.shownBox ? { x: 0, y: 0 } : { x: other.side === view.side ? x : -x, y }));
}

// Without a pointer, the zoom goes to the chosen finding, or else to the middle of each breast.
function zoomAtMiddle(factor) {
  const fit = lightBox.fit;
  lightBox.zoomBy(factor, (view) => {
    const offset = (view.size.width - view.home.width * view.pixelMm * fit) / 2;
    return { x: findings.shownBox ? 0 : view.isRight ? offset : -offset, y: 0 };
  });
}

function startDrag(view, down) {
  if (down.button === 2 || down.shiftKey) {
    const move = windowing.startDrag();
    return { move: (_, event) => move(event.clientX - down.clientX, event.clientY - down.clientY) };
  }
  if (mode === "ruler") return startRuler(view, view.pointAt(down));
  if (mode === "missed" && !view.folder) return startMissedBox(view, view.pointAt(down));
  return {
    move(_, event, last) {
      view.pan(event.clientX - last.clientX, event.clientY - last.clientY, lightBox.scale);
      lightBox.draw();
    },
  };
}

function pinch(view, event, last) {
  const other = [...pointers.values()].find((one) => one !== event);
  const apart = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
  zoomAt(view, apart(event) / apart(last), other);
}

const gestures = {
  pointerdown(view, event) {
    view.svg.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    drag?.cancel?.();
    drag = pointers.size === 1 ? startDrag(view, event) : null;
  },

  pointermove(view, event) {
    const last = pointers.get(event.pointerId);
    if (last) pointers.set(event.pointerId, event);
    if (last && pointers.size > 1) pinch(view, event, last);
    else if (last) drag?.move(view.pointAt(event), event, last);
    showReadout(view, view.pointAt(event));
  },

  pointerup(_, event) {
    drag?.[event.type === "pointerup" ? "finish" : "cancel"]?.();
    pointers.delete(event.pointerId);
    drag = null;
  },

  pointercancel: (view, event) => gestures.pointerup(view, event),
  contextmenu: (_, event) => event.preventDefault(),
  dblclick: (view) => lightBox.toggleAlone(view),

  wheel(view, event) {
    // Where the results lie below the pictures, the wheel scrolls to them until a view has been chosen.
    const isBesideResults = getComputedStyle(byId("viewer")).position === "sticky";
    if (!event.ctrlKey && !isBesideResults && !view.figure.contains(document.activeElement)) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_A_WHEEL_LINE : 1);
    if (!view.isVolume || event.ctrlKey) return zoomAt(view, Math.exp(-clamp(pixels * (event.ctrlKey ? 0.01 : 0.002), -0.25, 0.25)), event);
    // A trackpad sends many tiny steps, which add up. A mouse's notch is one slice, however long it is.
    wheeled = (Math.sign(pixels) === -Math.sign(wheeled) ? 0 : wheeled) + pixels;
    if (Math.abs(wheeled) < WHEEL_PIXELS_A_SLICE) return;
    view.stepSlice(Math.sign(wheeled));
    wheeled = 0;
  },
};

for (const [type, handle] of Object.entries(gestures)) {
  const listener = (event) => event.target.closest(".stage") && handle(lightBox.viewOf(event.target), event);
  lightBox.grid.addEventListener(type, listener, { passive: false });
}
for (const button of byId("modes").children) button.addEventListener("click", () => setMode(button.value));
setMode("pan");
