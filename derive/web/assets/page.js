
// The form for the chosen verb, and its answer as the student types.

const PAUSE_MS = 30; // keys that come faster than this make one question
const byId = (id) => document.getElementById(id);
const forms = JSON.parse(byId("page").dataset.forms);
const copiers = document.querySelectorAll("[data-copies]");

// `typed` has what the student last typed for each verb, so that trying a verb or an example loses nothing.
let state = { verb: "mean", values: {}, typed: {}, detail: "full", notation: "" };
let hint = 1;
let shown = {};
let asking = new AbortController();

const valueOf = (field) => state.values[field.name] ?? (["flag", "choice"].includes(field.kind) ? field.default : "");
const lacking = () => forms[state.verb].fields.find((field) => field.required && !valueOf(field).trim());
const say = (words) => (byId("status").textContent = words);
const isTyped = () => JSON.stringify(state.values) === JSON.stringify(state.typed[state.verb]);
const control = (name) => byId(`field-${name}`);

function fieldFor(field) {
  const id = `field-${field.name}`;
  const input = {
    flag: () => make("input", { type: "checkbox", checked: valueOf(field) }),
    choice: () => make("select", {}, ...field.choices.map((choice) => new Option(choice))),
    text: () => make("input", { placeholder: field.default ?? "" }),
    lines: () => make("textarea", { rows: 2 }),
    editor: () => make("textarea", {}),
  }[field.kind]();
  Object.assign(input, { id, value: valueOf(field), spellcheck: false, autocapitalize: "off" });
  input.setAttribute("aria-describedby", `${id}-help`);
  input.addEventListener("input", () => {
    state.values = { ...state.values, [field.name]: field.kind === "flag" ? input.checked : input.value };
    state.typed[state.verb] = state.values;
    byId("return").hidden = true;
    hint = 1;
    ask();
  });
  return make(
    "div",
    { className: `field ${field.kind}-field` },
    make("label", { htmlFor: id }, field.label),
    field.kind === "editor" ? withGutter(input) : input,
    make("small", { id: `${id}-help` }, field.help),
  );
}

// Between verbs that start alike the question is carried over, so that a mean becomes a variance in one choice.
function choose(verb) {
  if (isTyped() && forms[verb].fields[0].name === forms[state.verb].fields[0].name) state.typed[verb] = state.values;
  layOut(verb, state.typed[verb] ?? Object.values(forms[verb].examples)[0]);
}

function layOut(verb, values) {
  const form = forms[verb];
  // Listing them again would take the keyboard's focus from the one that was just pressed.
  if (verb !== state.verb || !byId("examples").childElementCount) {
    const button = ([label, example]) => make("button", { type: "button", onclick: () => layOut(verb, example) }, label);
    byId("examples").replaceChildren(...Object.entries(form.examples).map(button));
  }
  Object.assign(state, { verb, values });
  hint = 1;
  byId("verb").value = verb;
  byId("summary").textContent = form.summary;
  byId("fields").replaceChildren(...form.fields.map(fieldFor));
  byId("return").hidden = !state.typed[verb] || isTyped();
  show({});
  ask();
}

// A half-typed question leaves the last answer in view, faded.
function show(reply) {
  shown = reply;
  byId("problem").innerHTML = reply.problem ?? "";
  byId("answer").classList.toggle("stale", Boolean(reply.problem));
  byId("verification").textContent = "";
  for (const button of copiers) button.disabled = !reply[button.dataset.copies];
  byId("next-hint").hidden = !reply.is_hint;
  if (reply.problem) return typeset(byId("problem"));
  byId("answer").innerHTML = reply.html ?? "";
  typeset(byId("answer"));
  if (control("source")) linkRows(byId("answer"), control("source"));
}

const problem = (words) => ({ problem: make("p", {}, words).outerHTML });

async function post(question, signal) {
  try {
    const response = await fetch("answer", { method: "POST", body: JSON.stringify(question), signal });
    return response.ok ? await response.json() : problem(await response.text());
  } catch {
    return problem("derive is not answering. Is derive serve still running?");
  }
}

async function ask() {
  asking.abort();
  const { signal } = (asking = new AbortController());
  byId("result").ariaBusy = "true";
  for (const button of copiers) button.disabled = true;
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (signal.aborted) return;
  remember();
  const fields = Object.fromEntries(forms[state.verb].fields.map((field) => [field.name, valueOf(field)]));
  const style = { notation: state.notation, ...(state.detail === "hints" ? { hint } : { detail: state.detail }) };
  const question = { verb: state.verb, fields, style };
  const reply = lacking() ? {} : await post(question, signal);
  if (signal.aborted) return;
  show(reply);
  byId("result").ariaBusy = "false";
  say(lacking() ? `Fill in “${lacking().label}”, or choose an example.` : "");
  if (!reply.latex || reply.is_hint) return;
  Object.assign(byId("verification"), { className: "", textContent: "Verifying…" });
  const { verdict = "unchecked", verification = "Not verified." } = await post({ ...question, verify: true }, signal);
  if (!signal.aborted) Object.assign(byId("verification"), { className: verdict, textContent: verification });
}

// So that reloading the tab loses no work. Storage may be full or forbidden, and the page works without it.
function remember() {
  try {
    sessionStorage.setItem("question", JSON.stringify(state));
  } catch {}
}

function recalled() {
  try {
    const earlier = JSON.parse(sessionStorage.getItem("question"));
    return earlier.verb in forms ? earlier : null;
  } catch {
    return null;
  }
}

async function openFiles(files) {
  try {
    const source = await opened([...files], byId("files").dataset);
    state.typed.check = { ...state.typed.check, source };
    layOut("check", state.typed.check);
  } catch (error) {
    asking.abort();
    byId("result").ariaBusy = "false";
    show(problem(error.message));
  }
}

byId("verb").append(...Object.keys(forms).map((verb) => new Option(verb)));
byId("verb").addEventListener("change", ({ target }) => choose(target.value));
byId("return").addEventListener("click", () => {
  layOut(state.verb, state.typed[state.verb]);
  control(forms[state.verb].fields[0].name).focus();
});
byId("next-hint").addEventListener("click", () => {
  hint += 1;
  ask();
});
byId("question").addEventListener("submit", (event) => event.preventDefault());
byId("open").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", async ({ target }) => {
  if (target.files.length) await openFiles(target.files);
  target.value = ""; // so that the same file can be opened again, once it is saved anew
});
for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (kind === "drop") openFiles(event.dataTransfer.files);
  });
}
for (const button of copiers) {
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(shown[button.dataset.copies]).then(
      () => say(`${button.textContent.replace("Copy", "Copied")}.`),
      () => say("The browser did not allow copying."),
    ),
  );
}
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  const isInAnswer = byId("result").contains(document.activeElement);
  (isInAnswer ? control(forms[state.verb].fields[0].name) : byId("result")).focus();
});

state = recalled() ?? { ...state, values: Object.values(forms[state.verb].examples)[0] };
for (const name of ["detail", "notation"]) {
  byId(name).value = state[name];
  byId(name).addEventListener("input", ({ target }) => {
    state[name] = target.value;
    ask();
  });
}
layOut(state.verb, state.values);
