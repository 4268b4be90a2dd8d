import { drawChart } from "./chart.js";
import { h } from "./dom.js";
import { drawLink, drawText } from "./text.js";

// `click(label, index)` is called for a button, where `index` counts the buttons with that label.
// `values` holds the prefill of a modal's inputs.
export function drawBlocks(blocks, { names, click, values }) {
  const labels = [];
  const text = (object) => object && drawText(object.spans, names);

  function button(element) {
    const label = element.text.text;
    const index = labels.filter((earlier) => earlier === label).length;
    labels.push(label);
    const press = async () => {
      if (!element.confirm || (await confirmed(element.confirm, text))) click(label, index);
    };
    if (element.url) return drawLink(element.url, { class: "button", click: press }, label);
    return h("button", { type: "button", class: element.style, click: press }, label);
  }

  const kinds = {
    header: (block) => h("h3", {}, block.text.text),
    divider: () => h("hr"),
    context: (block) => block.elements.map(text),
    rich_text: (block) => block.elements.map(text),
    actions: (block) => block.elements.map(button),
    section: (block) => [
      h("div", {}, text(block.text), block.fields && h("div", { class: "fields" }, block.fields.map(text))),
      block.accessory && button(block.accessory),
    ],
    table: drawTable,
    data_visualization: drawChart,
    input: (block) => drawInput(block, values[block.block_id] ?? ""),
  };
  return blocks.map((block) => h("div", { class: `block ${block.type}` }, kinds[block.type](block)));
}

function drawTable({ rows: [head, ...body], column_settings: columns }) {
  const classes = (column) => [column?.align, column?.is_wrapped && "wrapped"].filter(Boolean).join(" ");
  const row = (cells, tag) => h("tr", {}, cells.map((cell, at) => h(tag, { class: classes(columns?.[at]) }, cell.text)));
  const table = h("table", {}, h("thead", {}, row(head, "th")), h("tbody", {}, body.map((cells) => row(cells, "td"))));
  return h("div", { class: "scroller", tabindex: 0 }, table);
}

function drawInput({ block_id: name, label, hint, optional, element }, value) {
  const id = `input-${encodeURIComponent(name)}`;
  const attributes = { id, name, placeholder: element.placeholder?.text, "aria-describedby": `${id}-error` };
  const control = drawControl(element, attributes);
  control.value = element.type === "datetimepicker" ? localTime(value) : value;
  return [
    h("div", {}, h("label", { for: id }, label.text), optional && h("span", { class: "hint" }, " (optional)")),
    control,
    h("p", { class: "error", id: `${id}-error` }),
    hint && h("p", { class: "hint" }, hint.text),
  ];
}

// Slack holds a moment as seconds since 1970, and shows it in the viewer's own time zone.
function localTime(seconds) {
  return seconds && new Date(seconds * 1000).toLocaleString("sv").slice(0, 16).replace(" ", "T");
}

export function valueOf(control) {
  const isMoment = control.type === "datetime-local" && control.value;
  return isMoment ? String(new Date(control.value).getTime() / 1000) : control.value;
}

function drawControl(element, attributes) {
  if (element.type === "static_select") {
    const options = element.options.map((option) => h("option", { value: option.value }, option.text.text));
    return h("select", attributes, h("option", {}, ""), options);
  }
  if (element.type === "datepicker") return h("input", { ...attributes, type: "date" });
  if (element.type === "datetimepicker") return h("input", { ...attributes, type: "datetime-local" });
  if (element.type === "number_input") return h("input", { ...attributes, inputmode: "decimal" });
  return h(element.multiline ? "textarea" : "input", { ...attributes, spellcheck: "false" });
}

function confirmed(confirm, text) {
  const dialog = document.querySelector("#confirm");
  const choice = (label, value, style) => h("button", { class: style, click: () => dialog.close(value) }, label.text);
  dialog.setAttribute("aria-label", confirm.title.text);
  dialog.replaceChildren(
    h("header", {}, h("h2", {}, confirm.title.text)),
    h("div", { class: "body" }, text(confirm.text)),
    h("footer", {}, choice(confirm.deny, "no"), choice(confirm.confirm, "yes", confirm.style ?? "primary")),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}
