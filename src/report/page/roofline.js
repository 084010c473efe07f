// The roofline plot: each group of steps at its FLOPs per byte and its FLOP/s, under the device's
// roofs. Both axes are logarithmic.

// Past this many, the groups left are too small a part of the time to see.
const MAX_DOTS = 400;

// Maps the values, with a margin, onto pixels. A short axis also has ticks at 2 and 5.
function logAxis(values, from, to) {
  const low = Math.log10(smallest(values) / 1.8);
  const high = Math.log10(largest(values) * 1.8);
  const decade = Math.abs(to - from) / (high - low);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power += Math.ceil(40 / decade)) {
    ticks.push(...(decade > 130 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power));
  }
  return {
    at: (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low),
    ticks: ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high),
    min: 10 ** low,
  };
}

const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
const label = (text, x, y, anchor, more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...more }, text);

function rooflineAxes(x, y, box) {
  const tick = (value) => (value < 1 ? String(+value.toPrecision(1)) : round(quantity(value, "")));
  return [
    ...x.ticks.flatMap((value) => [
      line("grid", x.at(value), box.top, x.at(value), box.bottom),
      label(tick(value), x.at(value), box.bottom + 16, "middle"),
    ]),
    ...y.ticks.flatMap((value) => [
      line("grid", box.left, y.at(value), box.right, y.at(value)),
      label(tick(value), box.left - 7, y.at(value) + 4, "end"),
    ]),
    label("FLOPs per byte from memory", (box.left + box.right) / 2, box.bottom + 34, "middle"),
    label("FLOP/s", box.left - 7, box.top - 12, "end"),
  ];
}

// The regions meet under the ridge of the unit that takes the most time, which comes first.
function roofs({ bandwidth, peaks }, x, y, box) {
  const start = Math.max(x.min, y.min / bandwidth);
  const [x0, y0] = [x.at(start), y.at(start * bandwidth)];
  const ridge = (peak) => [x.at(peak / bandwidth), y.at(peak)];
  const [xr, yr] = ridge(peaks[0].flops);
  const [xt, yt] = ridge(largest(peaks.map((peak) => peak.flops)));
  const angle = (Math.atan2(yr - y0, xr - x0) * 180) / Math.PI;
  const [xm, ym] = [(x0 + xr) / 2, (y0 + yr) / 2];
  const region = (tone, left, top) =>
    svg("path", { class: `region ${tone}`, d: `M${left} ${box.bottom}${top}V${box.bottom}` });
  const shapes = [
    region("memory", x0, `V${y0}L${xr} ${yr}`),
    region("compute", xr, `V${yr}H${box.right}`),
    line("roof memory", x0, y0, xt, yt),
    label(quantity(bandwidth, "B/s"), xm, ym - 17, "middle", {
      class: "caption memory",
      transform: `rotate(${angle} ${xm} ${ym})`,
    }),
  ];
  // A caption stands in the empty corner left of its ridge, or without room there, on its roof.
  const taken = [];
  for (const peak of peaks) {
    const [px, py] = ridge(peak.flops);
    const kind = peak.used ? "compute" : "compute unused";
    shapes.push(line(`roof ${kind}`, px, py, box.right, py));
    if (taken.some((other) => Math.abs(other.y + 4 - py) < 11)) continue;
    const text = `${peak.unit} · ${quantity(peak.flops, "FLOP/s")}`;
    const end = px - 12 > box.left + 110 ? px - 12 : box.right;
    const lift = end === box.right ? 7 : 1;
    shapes.push(label(text, end, py - lift, "end", { class: `caption ${kind}` }));
    taken.push({ x: end - 60, y: py - 4, r: 6, half: 60 });
  }
  return { shapes, taken };
}

// "2–4, 7" for the ranks 1, 2, 3 and 6.
function ranksText(ranks) {
  const follows = (i) => ranks[i] === ranks[i - 1] + 1;
  return ranks
    .map((rank, i) => {
      if (!follows(i)) return `${i > 0 ? ", " : ""}${rank + 1}`;
      return follows(i + 1) ? "" : `–${rank + 1}`;
    })
    .join("");
}

// The breakdown's numbers, each at the nearest free spot. Dots that cover each other share a label.
function numbers(dots, taken, box) {
  const piles = [];
  for (const dot of dots.filter(({ rank }) => rank < NUMBERED)) {
    const pile = piles.find((other) => Math.hypot(other.x - dot.x, other.y - dot.y) < other.r / 2);
    if (pile) pile.ranks.push(dot.rank);
    else piles.push({ ...dot, ranks: [dot.rank] });
  }
  return piles.flatMap(({ x, y, r, ranks }) => {
    const text = ranksText(ranks);
    const half = 4 + 3 * text.length;
    for (let reach = r + 3; reach < 120; reach += 6) {
      for (const turn of [2, 1, 3, 0, 6, 7, 4, 5]) {
        const [dx, dy] = [Math.cos((turn * Math.PI) / 4), Math.sin((turn * Math.PI) / 4)];
        const spot = { x: x + (reach + half) * dx, y: y + (reach + 7) * dy, r: 7, half };
        const hits = (other) =>
          Math.abs(other.x - spot.x) < (other.half ?? other.r) + half - 1 &&
          Math.abs(other.y - spot.y) < other.r + spot.r - 1;
        if (spot.x - half < box.left || spot.x + half > box.edge) continue;
        if (spot.y > box.bottom - 6 || taken.some(hits)) continue;
        taken.push(spot);
        return [
          line("leader", x + r * dx, y + r * dy, x + reach * dx, y + reach * dy),
          label(text, spot.x, spot.y + 4, "middle", { class: "caption" }),
        ];
      }
    }
    return [];
  });
}

function drawRoofline(report) {
  const holder = find("#roofline .plot");
  const points = report.groups
    .map((group, rank) => ({
      group,
      rank,
      intensity: group.flops / group.memory_bytes,
      rate: group.flops / group.seconds,
    }))
    .filter(({ group }) => group.flops > 0 && shareOf(group, report) >= 0.001)
    .slice(0, MAX_DOTS);
  const finite = points.map((point) => point.intensity).filter(Number.isFinite);
  const hasCached = finite.length < points.length;
  find("#roofline .quiet").textContent =
    `Each dot is a group of steps, sized by ${report.basis}.` +
    (hasCached ? " At ∞, all is in cache." : "");
  if (report.peaks.length === 0 || !(report.bandwidth > 0)) return holder.replaceChildren();

  const width = holder.clientWidth;
  const height = Math.min(430, Math.max(290, width * 0.96));
  const box = { left: 46, right: width - (hasCached ? 46 : 12), top: 26, bottom: height - 40 };
  box.edge = width - 4;
  const rates = report.peaks.map((peak) => peak.flops);
  const ridges = rates.map((rate) => rate / report.bandwidth);
  const x = logAxis([...finite, smallest(ridges) / 20, largest(ridges) * 2], box.left, box.right);
  const heights = [...points.map((point) => point.rate), smallest(rates) / 8, largest(rates)];
  const y = logAxis(heights, box.bottom, box.top);

  // The dots are as large as lets the longest be 14 pixels, and all of them together 30.
  const unit = Math.min(14 / Math.sqrt(points[0]?.group.seconds), 30 / Math.sqrt(report.seconds));
  const lane = box.right + 26;
  const dots = points.map((point) => ({
    ...point,
    x: Number.isFinite(point.intensity) ? x.at(point.intensity) : lane,
    y: y.at(point.rate),
    r: Math.max(3.5, unit * Math.sqrt(point.group.seconds)),
  }));
  const circles = dots.map(({ group, rank, intensity, rate, x: cx, y: cy, r }) => {
    const circle = svg("circle", { class: `dot ${group.bound}`, cx, cy, r });
    addTip(circle, () => [
      `${group.name}${group.count > 1 ? ` ×${group.count}` : ""}`,
      `${seconds(group.seconds)}, ${percent(shareOf(group, report))} of the time`,
      quantity(rate, "FLOP/s") +
        (Number.isFinite(intensity) ? ` at ${+intensity.toPrecision(3)} FLOPs per byte` : ""),
    ]);
    return linkGroup(circle, rank);
  });
  const roof = roofs(report, x, y, box);
  const summary = `Roofline of ${counted(dots.length, "group")}. The step table has the figures.`;
  holder.replaceChildren(
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": summary },
      rooflineAxes(x, y, box),
      line("grid", box.left, box.bottom, box.right, box.bottom),
      hasCached ? line("grid", lane, box.top, lane, box.bottom) : null,
      hasCached ? label("∞", lane, box.bottom + 16, "middle") : null,
      roof.shapes,
      circles,
      numbers(dots, [...roof.taken, ...dots], box),
    ),
  );
}
