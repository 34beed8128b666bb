// The Poincaré disk. A record's level gives its distance from the centre, and each branch has a wedge as wide as its leaves.

const LEVEL_STEP = 0.8; // of hyperbolic distance
const MAX_LEVEL = 12; // deeper points could not be told from the rim
const MAX_LABELS = 40;
const AGE_SHADES = 8;
const REACH_PX = 12;
const disk = { centre: [0, 0], hits: new Set(), middle: [0, 0], radius: 1, isPlaced: false };

function placeRecords() {
  const all = roots.reduce((sum, root) => sum + root.leaves, 0), outside = { next: 0 };
  // Ages are shaded by rank, so that one ancient record does not make all the others look new.
  const ages = [...new Set(records.map((record) => record.age).filter((age) => age !== undefined))].sort((a, b) => a - b);
  const shades = new Map(ages.map((age, at) => [age, Math.round((AGE_SHADES * at) / Math.max(1, ages.length - 1))]));
  for (const record of records) {
    const above = record.parent ?? outside;
    record.next = above.next;
    above.next += record.leaves;
    const angle = (2 * Math.PI * (record.next + record.leaves / 2)) / all;
    const radius = Math.tanh((LEVEL_STEP * Math.min(record.level + (roots.length > 1), MAX_LEVEL)) / 2);
    record.point = [radius * Math.cos(angle), radius * Math.sin(angle)];
    record.look = record.lapse ? "lapsed" : record.kind !== "record" ? "heading" : (shades.get(record.age) ?? "undated");
  }
  disk.isPlaced = true;
}

// The isometry that takes c to the centre: (z - c) / (1 - conj(c) z).
function moved([x, y], [a, b]) {
  const real = 1 - a * x - b * y, imaginary = b * x - a * y, size = real * real + imaginary * imaginary;
  return [((x - a) * real + (y - b) * imaginary) / size, ((y - b) * real - (x - a) * imaginary) / size];
}

function drawDisk() {
  if (byId("disk").hidden) return;
  if (!disk.isPlaced) placeRecords();
  const canvas = byId("canvas"), pen = canvas.getContext("2d"), { clientWidth: width, clientHeight: height } = canvas;
  const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(disk, { middle: [width / 2, height / 2], radius: Math.max(1, Math.min(width, height) / 2 - 6) });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const circle = ([x, y], radius) => (pen.beginPath(), pen.arc(x, y, radius, 0, 2 * Math.PI));

  // Of the records that look alike and fall on one spot, one is drawn.
  const spots = new Map();
  for (const record of records) {
    const [x, y] = moved(record.point, disk.centre), look = disk.hits.has(record) ? "hit" : record.look;
    record.at = [width / 2 + x * disk.radius, height / 2 + y * disk.radius];
    record.room = 1 - x * x - y * y;
    if (!spots.has(look)) spots.set(look, new Map());
    spots.get(look).set((record.at[0] >> 1) * 65536 + (record.at[1] >> 1), record);
  }
  const drawn = [...spots].sort(([a], [b]) => (a === "hit") - (b === "hit")).map(([look, found]) => [look, [...found.values()]]);
  const seen = drawn.flatMap(([, found]) => found);
  const edge = ({ at, parent }) => parent && (pen.beginPath(), pen.moveTo(...at), pen.lineTo(...parent.at), pen.stroke());
  pen.strokeStyle = colour("line");
  circle(disk.middle, disk.radius);
  pen.stroke();
  seen.forEach(edge);
  for (const [look, found] of drawn) {
    pen.fillStyle = pen.strokeStyle = typeof look === "number"
      ? `color-mix(in srgb, ${colour("old")} ${(100 * look) / AGE_SHADES}%, ${colour("new")})`
      : colour(look === "heading" || look === "undated" ? "soft" : look);
    for (const { at, room } of found) {
      const size = (look === "hit" ? 2.5 : 1.2) + 3 * room;
      circle(at, size);
      if (look === "heading") pen.fillRect(at[0] - size / 2, at[1] - size / 2, size, size);
      else if (look === "undated") pen.stroke();
      else pen.fill();
    }
  }
  if (list.chosen) {
    Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 1.5 });
    [...ancestors(list.chosen), list.chosen].forEach(edge);
    circle(list.chosen.at, 8);
    pen.stroke();
  }
  Object.assign(pen, { fillStyle: colour("text"), strokeStyle: colour("card"), lineWidth: 3, font: "12px system-ui", textAlign: "center" });
  drawLabels(pen, seen.filter((record) => record.children.length).sort((a, b) => b.room - a.room || b.leaves - a.leaves));
}

function drawLabels(pen, branches) {
  const taken = [];
  for (const { name, at: [x, row] } of branches.slice(0, MAX_LABELS)) {
    const y = row + (row < disk.middle[1] - 1 ? 15 : -7); // on the side away from its children
    const label = name.length > 22 ? `${name.slice(0, 21)}…` : name, half = pen.measureText(label).width / 2 + 4;
    if (taken.some((other) => Math.abs(other.y - y) < 16 && Math.abs(other.x - x) < other.half + half)) continue;
    taken.push({ x, y, half });
    pen.strokeText(label, x, y);
    pen.fillText(label, x, y);
  }
}

function centreDisk(point) {
  disk.centre = point;
  drawDisk();
}

// A drag moves the disk, and a click gives the nearest record to `choose`.
function watchDisk(choose) {
  const canvas = byId("canvas");
  let press = null;
  canvas.onpointerdown = (event) => {
    press = { x: event.offsetX, y: event.offsetY, centre: disk.centre, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!press) return;
    const x = event.offsetX - press.x, y = event.offsetY - press.y, length = Math.hypot(x, y);
    if (!(press.dragged ||= length > 4) || !length) return;
    const scale = -Math.tanh(length / disk.radius) / length;
    centreDisk(moved([x * scale, y * scale], press.centre.map((part) => -part)));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    const distance = ({ at }) => Math.hypot(at[0] - event.offsetX, at[1] - event.offsetY);
    const nearest = records.reduce((best, record) => (distance(record) < distance(best) ? record : best));
    if (press && !press.dragged && distance(nearest) < REACH_PX) choose(nearest);
    press = null;
  };
  byId("centre").onclick = () => centreDisk(list.chosen?.point ?? [0, 0]);
  byId("reset").onclick = () => centreDisk([0, 0]);
  new ResizeObserver(drawDisk).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = drawDisk;
}
