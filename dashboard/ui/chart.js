// A Plotly chart that is updated in place. chart.py says what `data` holds.

const NARROWEST = 100; // pixels: with less, the page is still being laid out
const STEP = 600; // milliseconds for each frame of an animation
const charts = new Map(); // by name: a chart outlives its place on the page, and so does its zoom
let loading;

function plotly(source) {
  return (loading ??= new Promise((loaded, failed) => {
    const script = Object.assign(document.createElement("script"), { src: source });
    script.onload = loaded;
    script.onerror = () => {
      loading = undefined;
      failed(new Error("Plotly could not be loaded"));
    };
    document.head.append(script);
  }));
}

class Chart {
  constructor() {
    this.plot = document.createElement("div");
    this.ring = Object.assign(document.createElement("i"), { className: "chart-ring" });
    this.failure = Object.assign(document.createElement("p"), { className: "chart-failure" });
    this.failure.role = "alert";
    this.work = Promise.resolve();
    this.pending = 0;
    this.watcher = new ResizeObserver(() => this.update());
  }

  show(holder, data, setState) {
    const another = holder !== this.holder || data.subject !== this.data.subject;
    if (another) this.playing = undefined;
    if (another || (data.frame !== this.data.frame && !this.playing)) this.frame = data.frame;
    if (holder !== this.holder) {
      this.watcher.disconnect();
      this.watcher.observe(holder);
      holder.replaceChildren(this.plot);
    }
    holder.style.height = `${data.height}px`;
    holder.style.minWidth = `${data.least_width}px`;
    Object.assign(this, { holder, data, setState });
    this.update();
  }

  send(kind, value) {
    this.setState(kind, { value, subject: this.drawn?.subject ?? this.data.subject, id: Math.random() });
  }

  // Draws happen one after another, each with the newest data.
  update() {
    const holder = this.holder;
    this.pending++;
    holder.ariaBusy = "true";
    return (this.work = this.work
      .then(() => this.draw())
      .catch(error => this.fail(error))
      .finally(() => {
        if (!--this.pending || holder !== this.holder) holder.ariaBusy = "false";
      }));
  }

  async draw() {
    await plotly(this.data.plotly);
    const { figure, marks, subject, height } = this.data;
    const width = this.holder.clientWidth;
    const ink = getComputedStyle(this.holder).getPropertyValue("--st-text-color");
    const wanted = { figure, marks, subject, width, ink, frame: this.frame };
    const changes = Object.keys(wanted).filter(key => this.drawn?.[key] !== wanted[key]);
    if (width >= NARROWEST && changes.length) {
      const { data, layout, frames = [] } = JSON.parse(figure);
      data.push(...JSON.parse(marks));
      Object.assign(layout, { width, height, font: { ...layout.font, color: ink } });
      keepWhatTheUserDid(data, layout, subject);
      this.frames = frames.map(frame => frame.name);
      if (frames.length) turnTo(frames, this.frame, data, layout);
      if (String(changes) === "frame") layout.transition = { duration: STEP / 2 };
      await Plotly.react(this.plot, data, layout, this.config());
      if (!this.listening) this.listen();
      this.drawn = wanted;
      this.failure.remove();
    }
    this.ring.remove();
  }

  // The last picture goes too, as it would stand under the new one's caption.
  fail(error) {
    console.error(error);
    this.drawn = this.listening = this.playing = undefined;
    window.Plotly?.purge(this.plot);
    this.plot = document.createElement("div");
    this.failure.textContent = `This chart could not be drawn. Reload the page. (${error.message})`;
    this.holder.replaceChildren(this.failure, this.plot);
  }

  // Plotly's own player would go on with the frames of a figure that has been replaced.
  async play() {
    const turn = (this.playing = Symbol());
    const at = () => Math.max(this.frames.indexOf(this.frame), 0);
    for (let next = (at() + 1) % this.frames.length; next < this.frames.length; next = at() + 1) {
      this.frame = this.frames[next];
      await Promise.all([this.update(), new Promise(done => setTimeout(done, STEP))]);
      if (this.playing !== turn || !this.holder.isConnected) return;
    }
    this.stopAt(this.frame);
  }

  stopAt(frame) {
    this.playing = undefined;
    this.frame = frame;
    this.update();
    if (frame) this.send("frame", frame);
  }

  // The same object every time, as Plotly starts afresh when its configuration changes.
  config() {
    const save = format => ({
      name: `Download as ${format.toUpperCase()}`,
      icon: { svg: lettering(format.toUpperCase()) },
      click: () => this.download(format),
    });
    const tools = this.data.lasso ? ["zoom2d", "pan2d", "lasso2d", "select2d"] : ["zoom2d", "pan2d"];
    return (this.settings ??= {
      displaylogo: false,
      displayModeBar: this.data.lasso ? true : "hover",
      modeBarButtons: [[...tools, "resetScale2d"], [save("svg"), save("png")]],
      showTips: false,
    });
  }

  // As it is on the screen, but in the figure's own grey, which suits a page of any colour.
  download(format) {
    const { data, layout } = this.plot;
    const { width, height } = layout;
    const font = { ...layout.font, color: undefined };
    const options = { format, width, height, filename: this.data.name, scale: format === "png" ? 3 : 1 };
    return Plotly.downloadImage({ data, layout: { ...layout, font } }, options);
  }

  listen() {
    this.listening = true;
    const pick = points => {
      const items = points.map(point => point.customdata).filter(Number.isInteger);
      if (items.length && this.data.picks) this.send("picked", [...new Set(items)]);
    };
    // Plotly looks for the point under the mouse only every 50 ms, so a quick click would get the
    // point before, or none. After `unhover`, it looks at once.
    this.plot.addEventListener("pointerdown", () => Plotly.Fx.unhover(this.plot));
    this.plot.on("plotly_click", ({ points: [point] }) => {
      if (this.data.picks && point.data.type === "scatter") this.mark(point);
      pick([point]);
    });
    this.plot.on("plotly_selected", event => {
      if (!event) return;
      pick(event.points);
      this.drawn = undefined; // so that the outline goes, even if it caught nothing new
      this.update();
    });
    this.plot.on("plotly_relayouting", () => this.ring.remove());
    this.plot.on("plotly_buttonclicked", ({ button }) =>
      button.name === "play" ? this.play() : this.stopAt(this.frame),
    );
    this.plot.on("plotly_sliderchange", ({ step, interaction }) => {
      if (!interaction) return;
      this.playing = undefined;
      this.frame = step.label;
      this.update();
    });
    this.plot.on("plotly_sliderend", () => this.stopAt(this.frame));
  }

  // At once, without waiting for the server's answer.
  mark({ x, y, xaxis, yaxis, fullData }) {
    const size = (Number(fullData.marker?.size) || 10) + 12;
    Object.assign(this.ring.style, {
      left: `${xaxis._offset + xaxis.d2p(x)}px`,
      top: `${yaxis._offset + yaxis.d2p(y)}px`,
      width: `${size}px`,
      height: `${size}px`,
    });
    this.holder.append(this.ring);
  }
}

// The zoom and hidden series last as long as the subject; the tool, for good; an outline, not at all.
function keepWhatTheUserDid(data, layout, subject) {
  layout.uirevision = subject;
  layout.modebar = { ...layout.modebar, uirevision: "always" };
  layout.selectionrevision = performance.now();
  const seen = new Map();
  for (const trace of data) {
    const name = Array.from(trace.name ?? "", letter => letter.codePointAt(0).toString(36)).join("");
    seen.set(name, (seen.get(name) ?? 0) + 1);
    trace.uid = `${trace.type}-${name}-${seen.get(name)}`;
  }
}

// One frame as a still figure, whose slider and buttons only report to `listen`.
function turnTo(frames, name, data, layout) {
  const [slider] = layout.sliders;
  slider.active = Math.max(frames.findIndex(frame => frame.name === name), 0);
  frames[slider.active].data.forEach((trace, at) => Object.assign(data[at], trace));
  for (const control of [...slider.steps, ...layout.updatemenus[0].buttons]) control.method = "skip";
}

function lettering(text) {
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 16" class="chart-lettering">
    <text x="16" y="12.5" text-anchor="middle">${text}</text></svg>`;
}

export default function ({ data, parentElement, setStateValue }) {
  if (!charts.has(data.name)) charts.set(data.name, new Chart());
  charts.get(data.name).show(parentElement.querySelector(".chart"), data, setStateValue);
}
