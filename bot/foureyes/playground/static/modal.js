import { drawBlocks, valueOf } from "./blocks.js";
import { h } from "./dom.js";

const dialog = document.querySelector("#modal");
let shown = null;

// `act(action, details, report)` sends one action, and passes a failure's message to `report`.
export function showModal(view, names, act) {
  if (view?.hash === shown?.hash) return;
  // As in Slack, what was typed survives an update of the same modal.
  const typed = view && view.id === shown?.id ? entered() : {};
  shown = view;
  if (!view) return dialog.close();

  const problem = h("p", { class: "error", role: "alert" });
  const report = (message) => (problem.textContent = message);
  const close = () => act("close", {}, report);
  const click = (label, index) => act("click", { source: { hash: view.hash }, label, index }, report);
  const save = view.submit && h("button", { class: "primary" }, view.submit.text);

  async function submit(event) {
    event.preventDefault();
    report("");
    save.disabled = true;
    const answer = await act("submit", { values: entered() }, report);
    save.disabled = false;
    if (answer) showErrors(answer.errors);
  }

  const body = drawBlocks(view.blocks, { names, click, values: { ...view.values, ...typed } });
  const cancel = h("button", { type: "button", click: close }, view.close?.text ?? "Cancel");
  const parts = [h("header", {}, h("h2", {}, view.title.text)), h("div", { class: "body" }, body, problem)];
  dialog.replaceChildren(h("form", { submit, novalidate: true }, parts, h("footer", {}, cancel, save)));
  dialog.setAttribute("aria-label", view.title.text);
  dialog.oncancel = close;
  if (!dialog.open) dialog.showModal();
}

function controls() {
  return [...dialog.querySelectorAll("[name]")];
}

function entered() {
  return Object.fromEntries(controls().map((control) => [control.name, valueOf(control)]));
}

function showErrors(errors) {
  const byName = new Map(Object.entries(errors));
  for (const control of controls()) {
    control.setAttribute("aria-invalid", byName.has(control.name));
    control.nextElementSibling.textContent = byName.get(control.name) ?? "";
  }
  dialog.querySelector("[aria-invalid=true]")?.focus();
}
