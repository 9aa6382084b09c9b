// Draws a focuskit.view.View. Each kind gives a node and a draw({mode, showDropped, camera}),
// where the mode is "influence" or "kept". Users' text only ever goes into text nodes.

const KEPT = "#0072b2";
const DROPPED = "#d55e00";
// Lightness falls all along the ramp, so it reads the same without colour vision.
const RAMP = [[170, 181, 194], [236, 140, 60], [205, 62, 98], [114, 31, 129], [24, 15, 62]];

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

const bytes = (packed) => Uint8Array.from(atob(packed), (sign) => sign.charCodeAt(0));

function half(bits) {
  const exponent = (bits >> 10) & 31, fraction = (bits & 1023) / 1024;
  return (bits >> 15 ? -1 : 1) * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
}

function heat(level, alpha = 1) {
  const at = (level / 255) * (RAMP.length - 1), low = Math.min(Math.floor(at), RAMP.length - 2);
  const mixed = RAMP[low].map((part, i) => Math.round(part + (RAMP[low + 1][i] - part) * (at - low)));
  return `rgb(${mixed.join(" ")} / ${alpha})`;
}
const HEAT = Array.from({ length: 256 }, (_, level) => heat(level));
const FADED = Array.from({ length: 32 }, (_, far) => `hsl(202 ${100 - far}% ${27 + far}%)`); // KEPT, by depth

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

const VIEWS = {
  cloud({ points }, influence, kept) {
    const xyz = Float32Array.from(new Uint16Array(bytes(points).buffer), half), count = kept.length;
    const [across, up, depth] = [0, 1, 2].map(() => new Float32Array(count));
    const order = Uint32Array.from(kept, (_, i) => i);
    // A few dropped points would vanish inside a dense cloud, so they go in front.
    const lift = kept.reduce((sum, flag) => sum + flag, 0) > 0.95 * count ? 1e6 : 0;
    return canvasView((context, side, { mode, showDropped, camera: { yaw, pitch, zoom } }) => {
      const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
      for (let i = 0; i < count; i++) {
        const x = xyz[3 * i], y = xyz[3 * i + 1], z = xyz[3 * i + 2], turned = cy * z - sy * x;
        depth[i] = sp * y + cp * turned;
        const scale = (0.47 * side * zoom) / Math.max(1 - depth[i] / 6, 0.2);
        across[i] = side / 2 + scale * (cy * x + sy * z);
        up[i] = side / 2 - scale * (cp * y - sp * turned);
      }
      const unit = Math.max(0.9, (side / 190) * Math.min(1.3, (1024 / count) ** 0.3));
      context.strokeStyle = DROPPED;
      context.lineWidth = Math.max(1.2, 0.65 * unit, lift ? side / 220 : 0);
      for (const i of order.sort((a, b) => depth[a] - depth[b] + lift * (kept[b] - kept[a]))) {
        const near = Math.max(-1, Math.min(1, depth[i])), radius = unit * (1 + 0.2 * near);
        context.globalAlpha = 0.8 + 0.2 * near;
        if (mode === "kept" && !kept[i]) {
          if (showDropped) cross(context, across[i], up[i], Math.max(side / (lift ? 130 : 200), 1.3 * radius));
          continue;
        }
        const size = mode === "kept" ? radius : radius * (1 + influence[i] / 230);
        context.fillStyle = mode === "kept" ? FADED[Math.round(15.5 * (1 - near))] : HEAT[influence[i]];
        if (size < 1.5) {
          context.fillRect(across[i] - size, up[i] - size, 2 * size, 2 * size);
        } else {
          context.beginPath();
          context.arc(across[i], up[i], size, 0, 2 * Math.PI);
          context.fill();
        }
      }
    });
  },

  picture({ jpeg, grid: [rows, columns], cells }, influence, kept) {
    const places = new Uint32Array(bytes(cells).buffer);
    return imageView(jpeg, (context, side, { mode, showDropped }, image) => {
      const scale = side / Math.max(image.width, image.height), width = image.width * scale, height = image.height * scale;
      context.translate((side - width) / 2, (side - height) / 2);
      context.filter = mode === "kept" ? "none" : "grayscale(1) contrast(0.6) brightness(1.3)";
      context.drawImage(image, 0, 0, width, height);
      context.filter = "none";
      context.strokeStyle = DROPPED;
      context.lineWidth = side / 250;
      places.forEach((place, i) => {
        if (mode === "kept" && kept[i]) return;
        const w = width / columns, h = height / rows, x = (place % columns) * w, y = Math.floor(place / columns) * h;
        context.fillStyle = mode === "kept" ? `rgb(255 255 255 / ${showDropped ? 0.6 : 1})` : heat(influence[i], (0.85 * influence[i]) / 255);
        context.fillRect(x, y, w, h);
        if (mode === "kept" && showDropped) cross(context, x + w / 2, y + h / 2, Math.min(w, h) / 4);
      });
    });
  },

  spectrogram({ jpeg }, influence, kept) {
    return imageView(jpeg, (context, side, { mode, showDropped }, image) => {
      const top = 0.75 * side, width = side / kept.length;
      context.imageSmoothingEnabled = false;
      context.drawImage(image, 0, 0, side, top);
      kept.forEach((isKept, i) => {
        const tall = (0.02 + (0.21 * influence[i]) / 255) * side, dropped = mode === "kept" && !isKept;
        if (dropped) {
          context.fillStyle = showDropped ? `${DROPPED}88` : "#fff";
          context.fillRect(i * width, 0, width, top);
          if (!showDropped) return;
        }
        context.fillStyle = mode === "kept" ? (isKept ? KEPT : DROPPED) : HEAT[influence[i]];
        context.fillRect(i * width, side - tall, width, tall);
      });
    });
  },

  tokens({ tokens }, influence, kept) {
    const node = element("div", "tokens");
    const draw = ({ mode, showDropped }) =>
      node.replaceChildren(...tokens.map((token, i) => {
        const dropped = mode === "kept" && !kept[i], span = element("span", dropped ? "dropped" : "", token);
        span.hidden = dropped && !showDropped;
        if (mode === "influence") {
          span.style.background = heat(influence[i], Math.min(1, influence[i] / 110));
          span.style.color = influence[i] > 115 ? "#fff" : "";
        }
        return span;
      }));
    return { node, draw };
  },
};

function viewOf(view) {
  if (!view) return { node: element("div"), draw() {} };
  return VIEWS[view.scene.kind](view.scene, bytes(view.influence), bytes(view.kept));
}
