// The time breakdown, and memory at the peak and over the run.

function breakdownItem(report, rank, name, time, length) {
  return html(
    "li",
    {},
    html("span", { class: "quiet" }, rank),
    html("span", { class: "name" }, name),
    html("span", { class: "figure" }, seconds(time)),
    html("span", { class: "figure quiet" }, percent(shareOf({ seconds: time }, report))),
    length,
  );
}

// Each bar is a part of the whole run, and starts where the one above it ends.
function drawBreakdown(report) {
  let start = 0;
  const part = (tone, time, floor) => {
    const whole = report.seconds || 1;
    const solid = Math.min(floor, time);
    start += time;
    return bar(
      segment("", (start - time) / whole),
      segment(tone, solid / whole),
      segment(`${tone} pale`, (time - solid) / whole),
    );
  };
  const items = report.groups.slice(0, NUMBERED).map((group, rank) => {
    const count = group.count > 1 ? html("span", { class: "aside" }, `${group.count} steps`) : null;
    const length = part(group.bound, group.seconds, group.floor);
    const item = breakdownItem(report, rank + 1, [...nameOf(group), count], group.seconds, length);
    return linkGroup(filled(item, { title: group.name }, []), rank);
  });
  const rest = report.groups.slice(NUMBERED);
  if (rest.length > 0) {
    const total = (name) => sum(rest.map((group) => group[name]));
    const length = part("rest", total("seconds"), total("floor"));
    const name = counted(total("count"), "other step");
    items.push(breakdownItem(report, "", name, total("seconds"), length));
  }
  find("#breakdown ol").replaceChildren(...items);
  find("#breakdown .quiet").textContent = `By ${report.basis}, with repeated steps folded.`;
  const keys = [key("compute", "Bound by compute"), key("memory", "Bound by memory")];
  if (report.measured || report.predicted) keys.push(key("rest pale", "Time above the floor"));
  find("#breakdown .legend").replaceChildren(...keys);
}

function drawGauge({ weights, state, peak, capacity }) {
  const parts = [
    ["weights", "Weights", weights],
    ["state", "Cache", state],
    ["live", "Set aside for activations", peak - weights - state],
  ].filter(([, , size]) => size > 0);
  const whole = Math.max(peak, capacity) || 1;
  const segments = parts.map(([tone, , size]) => segment(tone, size / whole));
  const keys = parts.map(([tone, name, size]) => key(tone, `${name} ${bytes(size)}`));
  if (peak > capacity) {
    segments.push(segment("beyond", 1 - capacity / whole));
    keys.push(html("span", { class: "alarm" }, `${bytes(peak - capacity)} too much (hatched)`));
  } else {
    keys.push(html("span", {}, `Free ${bytes(capacity - peak)}`));
  }
  find("#memory .quiet").textContent = `${bytes(peak)} at the peak, of ${bytes(capacity)}.`;
  find("#memory .gauge").replaceChildren(...segments);
  find("#memory .legend").replaceChildren(...keys);
}

// From 0 to at least `most`, in about `count` strides of 1, 2 or 5 times a power of ten.
function linearTicks(most, count) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / count)));
  const stride = power * [1, 2, 5, 10].find((factor) => factor * power >= most / count);
  return Array.from({ length: Math.ceil(most / stride) + 1 }, (_, i) => i * stride);
}

function drawLiveBytes({ steps }) {
  const holder = find("#memory .plot");
  if (steps.length === 0) return holder.replaceChildren();
  const [width, height] = [holder.clientWidth, 170];
  const box = { left: 54, right: width - 4, top: 18, bottom: height - 22 };
  const peak = steps.reduce((most, step) => (step.live > most.live ? step : most));
  const levels = linearTicks(Math.max(1, peak.live), 3);
  const x = (step) => box.left + ((box.right - box.left) * step) / steps.length;
  const y = (size) => box.bottom - ((box.bottom - box.top) * size) / levels.at(-1);

  // Where steps are narrower than a few pixels, the largest stands for its neighbours.
  const stride = Math.ceil((2 * steps.length) / (box.right - box.left));
  let path = "";
  for (let first = 0; first < steps.length; first += stride) {
    const run = steps.slice(first, first + stride);
    path += `V${y(largest(run.map((step) => step.live)))}H${x(first + run.length)}`;
  }
  const caption = `${bytes(peak.live)} at step ${peak.index}`;
  const onLeft = peak.index < steps.length / 2;
  const cursor = svg("line", { class: "leader", y1: box.top, y2: box.bottom, opacity: 0 });
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `Live activations by step. The most is ${caption}.`,
    },
    levels.flatMap((size) => [
      line("grid", box.left, y(size), box.right, y(size)),
      label(round(bytes(size)), box.left - 7, y(size) + 4, "end"),
    ]),
    linearTicks(steps.length, width / 110)
      .filter((step) => step < steps.length && x(step + 0.5) < width - 14)
      .map((step) => label(step ? String(step) : "step 0", x(step + 0.5), height - 5, "middle")),
    svg("path", { class: "area", d: `M${box.left} ${box.bottom}${path}V${box.bottom}` }),
    svg("path", { class: "outline", d: `M${box.left} ${y(steps[0].live)}${path}` }),
    label(caption, x(peak.index + (onLeft ? 0 : 1)), y(peak.live) - 6, onLeft ? "start" : "end", {
      class: "caption",
    }),
    cursor,
  );
  addTip(plot, (event) => {
    const along = (event.clientX - holder.getBoundingClientRect().left - box.left) / (x(1) - x(0));
    const step = steps[Math.max(0, Math.min(steps.length - 1, Math.floor(along)))];
    filled(cursor, { x1: x(step.index + 0.5), x2: x(step.index + 0.5), opacity: 1 }, []);
    return [step.name, `Step ${step.index}: ${bytes(step.live)} live`];
  });
  plot.addEventListener("pointerleave", () => cursor.setAttribute("opacity", 0));
  holder.replaceChildren(plot);
}
