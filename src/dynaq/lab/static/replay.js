// Plays the frames that are stored in the page.
"use strict";

const FRAME_MS = 100;
const run = JSON.parse(byId("run").textContent), last = run.frames.length - 1;
const view = {numbers: false, bonus: false, queue: true, cell: null};
const charts = new Charts(byId("charts")), time = byId("time");
const cards = run.labels.map((label, at) => new Card(at, [make("h2", {title: run.settings[at]}, label)]));
let timer = null;

function show(position) {
  time.value = position;
  const frame = run.frames[time.value];
  const upTo = ([xs, ys], most) => [xs.filter(x => x <= most), ys.filter((_, at) => xs[at] <= most)];
  cards.forEach((card, at) => card.show(frame, frame.agents[at], view));
  charts.show(run.curves.map(({reward, episodes}, at) => (
    {reward: upTo(reward, frame.step), episodes: upTo(episodes, frame.agents[at].episodes)}
  )), frame.scale, run.changes);
  byId("clock").value = counted(frame.step);
}

function play(on) {
  clearInterval(timer);
  if (on && +time.value === last) show(0);
  timer = on ? setInterval(() => +time.value < last ? show(+time.value + 1) : play(false), FRAME_MS) : null;
  byId("play").textContent = on ? "Pause" : "Play";
}

function move(by) {
  play(false);
  show(+time.value + by);
}

byId("cards").append(...cards.map(card => card.element));
time.max = last;
time.oninput = () => move(0);
byId("play").onclick = () => play(!timer);
byId("back").onclick = () => move(-1);
byId("step").onclick = () => move(1);
addEventListener("resize", () => show(time.value));
markChanges(run.changes, run.frames[last].step);
show(last);
