// The camera that both 3D views share, and the pointer, touch and key gestures that move it.
// It has no perspective. At a zoom of 1, a length of 1 is drawn as SPAN of the view's side.

const SPAN = 0.47;
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

class Camera {
  // The view at the start holds a ball of radius `reach`.
  constructor(reach = 1) {
    this.reach = reach;
    this.reset();
  }

  reset() {
    Object.assign(this, { yaw: 0.65, pitch: 0.4, zoom: 1 / this.reach, centre: [0, 0, 0] });
  }

  // The directions to the right, upwards and towards the viewer.
  axes() {
    const [cy, sy, cp, sp] = [Math.cos(this.yaw), Math.sin(this.yaw), Math.cos(this.pitch), Math.sin(this.pitch)];
    return [[cy, 0, sy], [sp * sy, cp, -sp * cy], [-cp * sy, sp, cp * cy]];
  }

  // Where a point is drawn, in shares of the side from the top left, and how near it is.
  projection() {
    const [right, up, out] = this.axes(), scale = SPAN * this.zoom;
    const across = dot(right, this.centre), high = dot(up, this.centre);
    return (point) => [0.5 + scale * (dot(right, point) - across), 0.5 - scale * (dot(up, point) - high), dot(out, point)];
  }

  turn(across, down) {
    this.yaw += across;
    this.pitch = clamp(this.pitch + down, -Math.PI / 2, Math.PI / 2);
  }

  // Moves the picture by shares of the side.
  pan(across, down) {
    const [right, up] = this.axes();
    this.centre = this.centre.map((part, i) => part - (across * right[i] - down * up[i]) / (SPAN * this.zoom));
  }

  // The point drawn nearest to (x, y) stays in its place, so zooming never ends in empty space.
  magnify(factor, points, x = 0.5, y = 0.5) {
    const project = this.projection();
    let nearest = { gap: Infinity };
    for (const point of points) {
      const [across, down] = project(point), gap = Math.hypot(across - x, down - y);
      if (gap < nearest.gap) nearest = { gap, point, across, down };
    }
    this.zoom = clamp(this.zoom * factor, 0.002, 30);
    this.centre = nearest.point;
    this.pan(nearest.across - 0.5, nearest.down - 0.5);
  }
}

function steer(canvas, camera, points, redraw) {
  const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const ZOOMS = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };
  const pointers = new Map();
  const place = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  };
  canvas.tabIndex = 0;
  canvas.ariaLabel = "3D view. Arrow keys rotate it, or move it with Shift. Plus and minus zoom, and 0 resets.";
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [x, y] = place(event), [lastX, lastY] = pointers.get(event.pointerId);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, [x, y]);
    if (other) {
      const spread = Math.hypot(x - other[0], y - other[1]) / Math.hypot(lastX - other[0], lastY - other[1]);
      camera.pan((x - lastX) / 2, (y - lastY) / 2);
      camera.magnify(clamp(spread || 1, 0.2, 5), points, (x + other[0]) / 2, (y + other[1]) / 2);
    } else if (event.shiftKey || event.buttons > 1) {
      camera.pan(x - lastX, y - lastY);
    } else {
      camera.turn(((x - lastX) * canvas.clientWidth) / 100, ((y - lastY) * canvas.clientWidth) / 100);
    }
    redraw();
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    camera.magnify(Math.exp(-clamp(event.deltaY, -25, 25) / 100), points, ...place(event));
    redraw();
  };
  canvas.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow && event.shiftKey) camera.pan(0.08 * arrow[0], 0.08 * arrow[1]);
    else if (arrow) camera.turn(0.15 * arrow[0], 0.15 * arrow[1]);
    else if (event.key in ZOOMS) camera.magnify(ZOOMS[event.key], points);
    else if (event.key === "0") camera.reset();
    else return;
    event.preventDefault();
    redraw();
  };
}
