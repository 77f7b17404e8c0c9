const MOST_COLUMNS = 500;
const FEWEST_BINS = 8;
const TIME_UNITS = [["s", 1e9], ["ms", 1e6], ["us", 1e3], ["ns", 1]];

const unitFor = (time) => TIME_UNITS.find(([, size]) => time >= size) ?? TIME_UNITS.at(-1);

function formatTime(time) {
  const [unit, size] = unitFor(time);
  return `${Number((time / size).toPrecision(3))} ${unit}`;
}

// A lane's bins between two times, joined until there are few enough to tell apart.
function columnsOf(lane, from, to, full) {
  const joined = 2 ** Math.max(0, Math.ceil(Math.log2((to - from) / lane.width / MOST_COLUMNS)));
  const width = joined * lane.width;
  const first = Math.max(Math.floor(from / width), Math.floor(lane.first / joined));
  const last = Math.min(Math.floor(to / width), Math.floor((lane.first + lane.count - 1) / joined));
  const places = Array.from({ length: Math.max(0, last - first + 1) }, (_, i) => first + i);
  const shares = lane.shares.map((bins) => places.map((place) => {
    let sum = 0;
    const start = place * joined - lane.first;
    for (let i = Math.max(0, start); i < Math.min(bins.length, start + joined); i++) sum += bins[i];
    return 100 * sum / full / joined;
  }));
  return { width, starts: places.map((place) => place * width), shares };
}

async function drawTimeline(element, { lanes, parts, full }) {
  const begin = Math.min(...lanes.map((lane) => lane.first * lane.width));
  const end = Math.max(...lanes.map((lane) => (lane.first + lane.count) * lane.width));
  const finest = Math.min(...lanes.map((lane) => lane.width));
  const [unit, scale] = unitFor(Math.max(Math.abs(begin), Math.abs(end)) / 2);
  const digits = Math.max(0, Math.ceil(Math.log10(scale / finest)));
  const moment = (time) => `${(time / scale).toFixed(digits)}${unit}`;
  const height = 80 + lanes.length * Math.max(40, Math.min(130, 300 / lanes.length));
  const section = element.parentElement;
  let from = begin, to = end;

  // Lanes share one axis: each has 100 units of it, and a margin.
  const floorOf = (place) => (lanes.length - 1 - place) * 112;

  function tracesOf(lane, place) {
    const { width, starts, shares } = columnsOf(lane, from, to, full);
    if (!starts.length) return [];
    const x = starts.flatMap((start) => [start / scale, (start + width) / scale]);
    let level = starts.map(() => floorOf(place));
    const areas = parts.flatMap((part, index) => {
      if (!lane.shares[index].length) return [];
      const below = level.flatMap((y) => [y, y]);
      level = level.map((y, column) => y + shares[index][column]);
      return {
        x: [...x, ...[...x].reverse()], y: [...level.flatMap((y) => [y, y]), ...below.reverse()],
        mode: "none", fill: "toself", fillcolor: part.colour, hoverinfo: "skip", name: part.label,
        showlegend: lanes.findIndex((other) => other.shares[index].length) === place, legendrank: index,
      };
    });
    const hovertext = starts.map((start, column) => [
      `<b>${lane.name}</b>, ${formatTime(width)} from ${moment(start)}`,
      ...parts.flatMap((part, index) => (
        shares[index][column] >= 0.05 ? `${part.label}: ${shares[index][column].toFixed(1)}%` : [])),
    ].join("<br>"));
    // Unseen bars, so that the whole of a column answers the pointer.
    return [...areas, {
      type: "bar", x: starts.map((start) => start / scale), y: starts.map(() => 100), base: floorOf(place),
      offset: 0, width: width / scale, marker: { opacity: 0 }, showlegend: false, hoverinfo: "text", hovertext,
    }];
  }

  function draw() {
    const finer = to - from <= MOST_COLUMNS * finest ? "For finer bins, run" : "This stretch is";
    section.querySelector("output").textContent = `${formatTime(to - from)} shown.`
      + (to - from < end - begin ? ` ${finer} --start ${moment(from)} --end ${moment(to)}` : "");
    return Plotly.react(element, lanes.flatMap(tracesOf), {
      ...LAYOUT, height, dragmode: "zoom", barmode: "overlay", showlegend: true,
      legend: { ...LAYOUT.legend, itemclick: false, itemdoubleclick: false },
      xaxis: {
        ...AXIS, fixedrange: false, range: [from / scale, to / scale], ticksuffix: ` ${unit}`,
        showgrid: false, zeroline: false, ticks: "outside", exponentformat: "none",
      },
      yaxis: {
        ...AXIS, range: [0, floorOf(0) + 101], showgrid: false, zeroline: false,
        tickvals: lanes.map((_, place) => floorOf(place) + 50), ticktext: lanes.map((lane) => lane.name),
      },
    }, CONFIG);
  }

  function show(middle, length) {
    length = Math.min(end - begin, Math.max(length, FEWEST_BINS * finest));
    from = Math.min(Math.max(middle - length / 2, begin), end - length);
    to = from + length;
    draw();
  }

  const moves = { in: [0, 0.5], out: [0, 2], left: [-0.5, 1], right: [0.5, 1], reset: [0, Infinity] };
  section.querySelectorAll("[data-move]").forEach((button) => button.addEventListener("click", () => {
    const [shift, stretch] = moves[button.dataset.move];
    show((from + to) / 2 + shift * (to - from), stretch * (to - from));
  }));
  element.style.height = `${height}px`;
  await draw();
  element.on("plotly_relayout", (change) => {
    const [left, right] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (left !== undefined && right !== undefined) show((left + right) / 2 * scale, (right - left) * scale);
  });
}
