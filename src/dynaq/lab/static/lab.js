// The page holds a script and a place in time, and asks the server what that looks like.
"use strict";

const SPEEDS = [1, 3, 10, 30, 100, 300, 1000, 3000, 10000, 30000, 100000];
const PATIENCE_MS = 500;

const tab = crypto.randomUUID();
const view = {numbers: false, bonus: false, queue: false, cell: null, draft: null};
const charts = new Charts(byId("charts"));
let setup, cards = [], cardsFor = "";
let wanted;  // {preset, script, step, planned}, and `previous`: the same before the last edit.
let accepted, frame;  // The last of those that the server answered, and its answer.
let playing = false, lastTick = 0, owed = 0, furthest = 0, busy = false, stale = false;

async function ask(name, question = {}) {
  const response = await fetch(`api/${name}`, {method: "POST", body: JSON.stringify(question)})
    .catch(() => { throw new Error("The lab's server does not answer. Run dynaq lab again."); });
  if (response.status >= 500) throw new Error("The server failed. Its terminal says why.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function want(changes) {
  wanted = {...wanted, planned: null, ...changes};
  wanted.step = Math.min(Math.max(wanted.step, 0), setup.limits.steps);
  byId("error").textContent = "";
  refresh();
}

/** Every change of the script comes through here, so that Undo can take it back. */
function edit(changes) {
  want({...changes, previous: wanted});
}

function undo() {
  if (!wanted.previous) return;
  play(false);
  want(wanted.previous);
}

/** One request at a time, always for the latest wish. */
async function refresh() {
  stale = true;
  if (busy) return;
  document.body.ariaBusy = busy = true;
  while (stale) {
    stale = false;
    const asked = wanted, say = text => byId("status").textContent = text;
    const timer = setTimeout(say, PATIENCE_MS, "Working. An agent is compiled the first time that it is used.");
    try {
      const {script, step, planned} = asked;
      const answer = await ask("frame", {tab, script, step, planned, cell: view.cell});
      // While playing, a slow agent sets the pace. Otherwise the server goes on until it arrives.
      if (answer.agents && (answer.step === step || (playing && answer.step > frame?.step))) {
        accepted = {...asked, step: answer.step, planned: answer.planned};
        if (wanted === asked) wanted = accepted;
        frame = answer;
        say("");
        // While playing, the next request leaves first, so that the server works as this is drawn.
        playing ? requestAnimationFrame(paint) : paint();
      } else {
        say(`Running to step ${counted(step)}: now at ${counted(answer.step)}.`);
        stale = true;
      }
    } catch (error) {
      say("");
      play(false);
      byId("error").textContent = error.message;
      cardsFor = "";
      if (accepted) wanted = accepted, stale = false, paint();
      else if (wanted.restored) wanted = opening(0), stale = true;
    }
    clearTimeout(timer);
  }
  document.body.ariaBusy = busy = false;
}

function paint() {
  if (!frame) return;
  const {script, preset} = accepted, described = JSON.stringify([preset, {...script, layouts: null}, frame.settings]);
  if (described !== cardsFor) buildControls(script, preset);
  cardsFor = described;
  cards.forEach((card, position) => card.show(frame, frame.agents[position], view));
  const changes = Object.keys(script.layouts).map(Number).slice(1);
  charts.show(frame.curves, frame.scale, changes);
  furthest = Math.max(furthest, frame.step);
  const length = Math.min(Math.max(furthest, 1000, ...changes.map(step => Math.round(1.2 * step))), setup.limits.steps);
  Object.assign(byId("time"), {max: length, value: wanted.step});
  markChanges(changes, length);
  if (!byId("clock").dataset.typing) byId("clock").value = counted(frame.step);
  document.body.dataset.step = frame.step;
  byId("undo").disabled = !accepted.previous;
  document.querySelector("[name=bonus]").disabled = !frame.agents.some(agent => agent.bonus);
  document.querySelector("[name=queue]").disabled = !frame.agents.some(agent => agent.queue);
}

function buildControls(script, preset) {
  const focused = document.activeElement.id;
  cards = script.agents.map((agent, position) => agentCard(position, agent, frame.settings[position], setup.agents, script.agents.length > 1, changed => {
    const agents = wanted.script.agents.toSpliced(position, 1, ...(changed ? [changed] : []));
    changed ? startOver({agents}) : edit({script: {...wanted.script, agents}});
  }));
  cards.forEach(card => makeDrawable(card, editor));
  byId("cards").replaceChildren(...cards.map(card => card.element));
  byId("add").disabled = script.agents.length >= setup.limits.agents;
  byId("story").textContent = setup.presets[preset].story;
  [...byId("presets").children].forEach((button, at) => button.ariaPressed = at === preset);
  for (const input of byId("world").querySelectorAll("input")) input.value = script[input.name];
  byId(focused)?.focus();
}

function startOver(changes) {
  furthest = 0;
  edit({script: {...wanted.script, ...changes}, step: 0});
}

function opening(preset) {
  setSpeed(SPEEDS.indexOf(setup.presets[preset].speed));
  furthest = 0;
  return {preset, script: setup.presets[preset].script, step: 0, planned: null, previous: null};
}

function play(on) {
  playing = on;
  owed = 1;
  lastTick = performance.now();
  byId("play").textContent = on ? "Pause" : "Play";
  if (!on) paint();
}

function tick() {
  requestAnimationFrame(tick);
  if (!playing || busy) return;
  const now = performance.now();
  owed += SPEEDS[byId("speed").value] * Math.min(now - lastTick, 200) / 1000;
  lastTick = now;
  if (wanted.step === setup.limits.steps) {
    play(false);
    byId("error").textContent = `A run in the lab ends at ${counted(wanted.step)} steps. Download the Python to go further.`;
  } else if (owed >= 1) {
    want({step: wanted.step + Math.floor(owed)});
    owed %= 1;
  }
}

function setSpeed(position) {
  byId("speed").value = position;
  const text = `${counted(SPEEDS[byId("speed").value])} a second`;
  byId("speed-shown").value = byId("speed").ariaValueText = text;
}

function go(step, planned = null) {
  if (playing) play(false);
  want({step, planned});
}

/** Planning is stepped within a move: `planned` counts its updates so far, and is null once all are made. */
function plan(by) {
  const {step, planned} = wanted;
  if (planned === null) by > 0 ? go(step + 1, 0) : go(step, 0);
  else if (planned + by < 0) go(step - 1);
  else go(step, planned + by > setup.limits.planned ? null : planned + by);
}

const editor = {
  tool: "#",
  choose(mark) {
    this.tool = mark;
    for (const button of byId("tools").children) button.ariaPressed = button.dataset.mark === mark;
  },
  point(cell) {
    if (cell === view.cell) return;
    view.cell = cell;
    refresh();
  },
  sketch({cells, mark}) {
    view.draft = painted(frame.maze, cells, mark);
    paint();
  },
  commit({cells, mark}) {
    view.draft = null;
    const layouts = withStroke(wanted.script.layouts, wanted.step, cells, mark);
    layouts === wanted.script.layouts ? paint() : edit({script: {...wanted.script, layouts}});
  },
};

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], {type: "text/plain"}));
  make("a", {href, download: name}).click();
  URL.revokeObjectURL(href);
}

const ACTIONS = {
  "play": () => play(!playing),
  "step": () => go(wanted.step + (wanted.planned === null)),
  "back": () => go(wanted.step - 1),
  "plan": () => plan(1),
  "restart": () => go(0),
  "start-here": () => startOver({layouts: {0: frame.maze}}),
  "undo": undo,
  "add": () => startOver({agents: [...wanted.script.agents, {name: "prioritized-sweeping", settings: {}}]}),
  "get-maze": () => download("maze.txt", `${frame.maze}\n`),
  "get-python": () => ask("python", {script: accepted.script, step: frame.step || 1000}).then(
    answer => download("repeat_run.py", answer.python), error => byId("error").textContent = error.message),
};
const KEYS = {
  " ": ACTIONS.play, "ArrowRight": ACTIONS.step, "ArrowLeft": ACTIONS.back, "Home": ACTIONS.restart,
  "p": ACTIONS.plan, "P": () => plan(-1), "z": undo,
  "+": () => setSpeed(+byId("speed").value + 1), "-": () => setSpeed(byId("speed").value - 1),
  "w": () => editor.choose("#"), "e": () => editor.choose("."),
  "s": () => editor.choose("S"), "g": () => editor.choose("G"),
};

function listen() {
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
  for (const button of byId("tools").children) button.onclick = () => editor.choose(button.dataset.mark);
  byId("speed").oninput = event => setSpeed(event.target.value);
  byId("time").oninput = event => go(+event.target.value);
  const clock = byId("clock");
  clock.oninput = () => clock.dataset.typing = true;
  clock.onblur = () => delete clock.dataset.typing;
  clock.onchange = () => {
    delete clock.dataset.typing;
    const digits = clock.value.replace(/[,\s]/g, "");
    go(/^\d+$/.test(digits) ? +digits : wanted.step);
  };
  byId("world").onchange = ({target}) => startOver({[target.name]: target.valueAsNumber});
  byId("show").onchange = ({target}) => {
    view[target.name] = target.checked;
    paint();
  };
  // After a click, the space bar should still play and pause.
  addEventListener("click", event => event.detail && event.target.matches("button, [type=checkbox]") && event.target.blur());
  addEventListener("keydown", event => {
    const {key, target} = event;
    const taken = target.matches("select, input:not([type=range], [type=checkbox])")
      || (key === " " && target.matches("button, [type=checkbox]"))
      || (key.length > 1 && target.matches("[type=range]"));
    const chord = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
    if (taken || chord || !KEYS[key]) return;
    event.preventDefault();
    KEYS[key]();
  });
  addEventListener("resize", paint);
  addEventListener("pagehide", () => {
    sessionStorage.run = JSON.stringify({presets: setup.presets, run: {...accepted ?? wanted, previous: null}});
  });
}

async function start() {
  setup = await ask("setup");
  byId("speed").max = SPEEDS.length - 1;
  byId("presets").append(...setup.presets.map(({title}, at) => make("button", {onclick() {
    play(false);
    edit(opening(at));
  }}, title)));
  editor.choose("#");
  listen();
  // A reload keeps the run, unless the lab was started again on another maze.
  const saved = JSON.parse(sessionStorage.run ?? "{}");
  const restored = saved.run && JSON.stringify(saved.presets) === JSON.stringify(setup.presets);
  want(restored ? {...opening(saved.run.preset), ...saved.run, restored} : opening(0));
  tick();
}

start().catch(error => byId("error").textContent = error.message);
