// The controls that choose an agent and its settings.
"use strict";

// These get a slider and show at once. The others wait behind More.
const STOPS = {
  planning_steps: [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000],
  simulations: [1, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000],
  alpha: [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1],
  epsilon: [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1],
  kappa: [0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03],
  exploration: [0, 0.1, 0.3, 0.7, 1.4, 3, 10],
  lam: [0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1],
  n: [1, 2, 4, 8, 16, 32, 64],
};

/** `inForce` has every setting as text. `change` gets the agent as it should be, or null to remove it. */
function agentCard(position, agent, inForce, catalog, removable, change) {
  const about = catalog[agent.name], which = `agent ${position + 1}`;
  const options = Object.keys(catalog).map(name => make("option", {selected: name === agent.name}, name));
  const choice = make("select", {id: `agent-${position}`, ariaLabel: which}, ...options);
  choice.onchange = () => change({name: choice.value, settings: {}});

  const names = [...new Set([...Object.keys(STOPS), ...Object.keys(inForce)])].filter(name => name in inForce);
  const controls = names.map(name => {
    const set = text => change({name: agent.name, settings: {...agent.settings, [name]: String(text)}});
    const value = agent.settings[name] || inForce[name], stops = STOPS[name];
    const box = make("input", {id: `${name}-${position}`, value, placeholder: "none", autocomplete: "off", onchange: () => set(box.value)});
    const control = make("div", {}, make("label", {title: name}, make("span", {}, name), box));
    if (stops) {
      const slider = make("input", {id: `${name}-${position}-slider`, type: "range", min: 0, max: stops.length - 1, ariaLabel: `${name} of ${which}`});
      slider.value = stops.findLastIndex(stop => stop <= parseFloat(value));
      slider.classList.toggle("unset", isNaN(parseFloat(value)));
      slider.oninput = () => box.value = stops[slider.value];
      slider.onchange = () => set(stops[slider.value]);
      control.append(slider);
    }
    control.hidden = !stops && !(name in agent.settings);
    return control;
  });

  const extras = controls.filter(control => control.hidden);
  const more = make("button", {hidden: !extras.length, ariaExpanded: "false", ariaLabel: `More settings of ${which}`}, "More");
  more.onclick = () => {
    const open = more.ariaExpanded === "false";
    Object.assign(more, {ariaExpanded: String(open), textContent: open ? "Less" : "More"});
    extras.forEach(control => control.hidden = !open);
  };
  const remove = make("button", {hidden: !removable, ariaLabel: `Remove ${which}`, onclick: () => change(null)}, "✕");
  const heading = [choice, make("span.about", {title: about}, about), more, remove];
  return new Card(position, heading, make("div.settings", {}, ...controls));
}
