// Draws a scene of focuskit.view under a layer. Each kind gives a node and a draw({camera, showCrossed}).

const FADED = Array.from({ length: 32 }, (_, far) => `hsl(202 ${100 - far}% ${27 + far}%)`); // KEPT, by depth
const MOST_REACH = 5;

function half(bits) {
  const exponent = (bits >> 10) & 31, fraction = (bits & 1023) / 1024;
  return (bits >> 15 ? -1 : 1) * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
}

function pointsOf(scene) {
  const xyz = Array.from(new Uint16Array(bytes(scene.points).buffer), half);
  return Array.from({ length: xyz.length / 3 }, (_, i) => xyz.slice(3 * i, 3 * i + 3));
}

// A camera that sees most of the dropped points too, unless the shape would shrink to a speck.
function cameraFor({ scene, kept }) {
  if (scene.kind !== "cloud") return null;
  const flags = bytes(kept), dropped = pointsOf(scene).filter((_, i) => !flags[i]);
  const radii = Float32Array.from(dropped, (point) => Math.hypot(...point)).sort();
  return new Camera(clamp(radii[Math.floor(0.9 * radii.length)] ?? 1, 1, MOST_REACH));
}

function canvasView(paint) {
  const node = element("canvas");
  const draw = (state) => {
    const side = Math.max(1, Math.round(node.clientWidth * Math.max(devicePixelRatio, 1.5)));
    node.width = node.height = side;
    paint(node.getContext("2d"), side, state);
  };
  return { node, draw };
}

function imageView(jpeg, paint) {
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` });
  const view = canvasView((context, side, state) => paint(context, side, state, image));
  return { node: view.node, draw: (state) => image.decode().then(() => view.draw(state)) };
}

function cross(context, x, y, arm) {
  context.beginPath();
  context.moveTo(x - arm, y - arm);
  context.lineTo(x + arm, y + arm);
  context.moveTo(x - arm, y + arm);
  context.lineTo(x + arm, y - arm);
  context.stroke();
}

function disc(context, x, y, radius) {
  if (radius < 1.5) return context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}

const VIEWS = {
  cloud(scene, { kind, values, crosses }) {
    const points = pointsOf(scene), order = Uint32Array.from(points, (_, i) => i);
    const crossed = (i) => kind === "crosses" && !values[i];
    // A few crosses would vanish inside a dense cloud, so they go in front.
    const lift = crosses < 0.05 * points.length ? 1e6 : 0;
    const view = canvasView((context, side, { camera, showCrossed }) => {
      const places = points.map(camera.projection()), whole = camera.zoom * camera.reach < 1.01;
      const unit = Math.max(0.9, (side / 190) * Math.min(1.3, (1024 / points.length) ** 0.3) * clamp(camera.zoom ** 0.3, 0.6, 2));
      let beyond = 0;
      context.strokeStyle = DROPPED;
      context.lineWidth = Math.max(1.2, 0.65 * unit, lift ? side / 220 : 0);
      for (const i of order.sort((a, b) => places[a][2] - places[b][2] + lift * (crossed(a) - crossed(b)))) {
        const [x, y, depth] = places[i], near = clamp(depth, -1, 1), radius = unit * (1 + 0.2 * near);
        context.globalAlpha = 0.8 + 0.2 * near;
        if (!crossed(i)) {
          const colours = { heat: HEAT[values[i]], crosses: FADED[Math.round(15.5 * (1 - near))] };
          context.fillStyle = colours[kind] ?? classColour(values[i]);
          disc(context, side * x, side * y, kind === "heat" ? radius * (1 + values[i] / 230) : radius);
        } else if (showCrossed) {
          // Until the user zooms in, a cross that lies outside the view is drawn at its edge.
          const excess = whole ? Math.max(1, Math.abs(x - 0.5) / 0.48, Math.abs(y - 0.5) / 0.48) : 1;
          const arm = Math.max(side / (lift ? 130 : 200), 1.3 * radius);
          cross(context, side * (0.5 + (x - 0.5) / excess), side * (0.5 + (y - 0.5) / excess), arm);
          beyond += excess > 1;
        }
      }
      context.canvas.parentNode.dataset.note = beyond ? `${number(beyond)} at the edge lie farther out` : "";
    });
    return { ...view, points };
  },

  picture({ jpeg, grid: [rows, columns], cells }, { kind, values }) {
    const places = new Uint32Array(bytes(cells).buffer);
    return imageView(jpeg, (context, side, { showCrossed }, image) => {
      const scale = side / Math.max(image.width, image.height), width = image.width * scale, height = image.height * scale;
      context.translate((side - width) / 2, (side - height) / 2);
      context.filter = kind === "crosses" ? "none" : "grayscale(1) contrast(0.6) brightness(1.3)";
      context.drawImage(image, 0, 0, width, height);
      context.filter = "none";
      context.globalAlpha = kind === "classes" ? 0.6 : 1;
      context.strokeStyle = DROPPED;
      context.lineWidth = side / 250;
      places.forEach((place, i) => {
        if (kind === "crosses" && values[i]) return;
        const w = width / columns, h = height / rows, x = (place % columns) * w, y = Math.floor(place / columns) * h;
        if (kind === "heat") context.fillStyle = heat(values[i], (0.85 * values[i]) / 255);
        else context.fillStyle = kind === "classes" ? classColour(values[i]) : `rgb(255 255 255 / ${showCrossed ? 0.6 : 1})`;
        context.fillRect(x, y, w, h);
        if (kind === "crosses" && showCrossed) cross(context, x + w / 2, y + h / 2, Math.min(w, h) / 4);
      });
    });
  },

  spectrogram({ jpeg }, { kind, values }) {
    return imageView(jpeg, (context, side, { showCrossed }, image) => {
      const top = 0.75 * side, width = side / values.length;
      context.imageSmoothingEnabled = false;
      context.drawImage(image, 0, 0, side, top);
      values.forEach((value, i) => {
        if (kind === "crosses" && !value) {
          context.fillStyle = showCrossed ? `${DROPPED}88` : "#fff";
          context.fillRect(i * width, 0, width, top);
          if (!showCrossed) return;
        }
        const tall = side * (kind === "heat" ? 0.02 + (0.21 * value) / 255 : 0.12);
        context.fillStyle = { heat: HEAT[value], crosses: value ? KEPT : DROPPED }[kind] ?? classColour(value);
        context.fillRect(i * width, side - tall, width, tall);
      });
    });
  },

  tokens({ tokens }, { kind, values }) {
    const node = element("div", "tokens");
    const draw = ({ showCrossed }) =>
      node.replaceChildren(...tokens.map((token, i) => {
        const crossed = kind === "crosses" && !values[i], span = element("span", crossed ? "dropped" : "", token);
        span.hidden = crossed && !showCrossed;
        if (kind === "classes") span.style.borderBottom = `4px solid ${classColour(values[i])}`;
        if (kind === "heat") {
          span.style.background = heat(values[i], Math.min(1, values[i] / 110));
          span.style.color = values[i] > 115 ? "#fff" : "";
        }
        return span;
      }));
    return { node, draw };
  },
};

const viewOf = ({ scene, layer }) => VIEWS[scene.kind](scene, layer);
