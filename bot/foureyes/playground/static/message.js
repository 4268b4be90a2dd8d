import { drawBlocks } from "./blocks.js";
import { h } from "./dom.js";
import { drawText, formatTime } from "./text.js";

const TINTS = 5;

export function drawAvatar(user, state) {
  if (user === state.bot) return h("img", { class: "avatar", src: "/static/icon.svg", alt: "" });
  const initials = state.names[user].split(/\s+/).slice(0, 2).map((word) => [...word][0]).join("");
  const tint = (state.people.indexOf(user) + TINTS) % TINTS;
  return h("span", { class: `avatar tint${tint}`, "aria-hidden": "true" }, initials.toUpperCase());
}

export function drawMessage(message, state, act, footer) {
  const { names } = state;
  const { ts, version, user } = message;
  const click = (label, index) => act("click", { source: { ts, version }, label, index });
  const byline = h(
    "header",
    {},
    h("b", {}, names[user]),
    user === state.bot && h("span", { class: "badge" }, "app"),
    h("time", {}, formatTime(ts)),
    message.ephemeral && h("span", { class: "private" }, "Only visible to you"),
  );
  const blocks = drawBlocks(message.blocks, { names, click });
  const content = h("div", { class: isCard(message.blocks) && "card" }, blocks.length ? blocks : drawText(message.spans, names));
  return h(
    "article",
    { class: message.ephemeral && "ephemeral", "data-ts": ts, "aria-label": `Message from ${names[user]}` },
    drawAvatar(user, state),
    h("div", {}, byline, content, message.files.map(drawFile), footer),
  );
}

// A card opens with a headline and has more below it.
function isCard([first, ...rest]) {
  const spans = first?.type === "rich_text" && first.elements.length === 1 ? first.elements[0].spans : [];
  return rest.length > 0 && (first.type === "header" || spans.at(-1)?.styles.includes("bold"));
}

function drawFile({ id, name, size }) {
  const shownSize = size < 1000 ? `${size} bytes` : `${Math.round(size / 1000).toLocaleString()} kB`;
  return h("a", { class: "file", href: `/files/${id}`, download: name }, h("b", {}, name), h("span", {}, shownSize));
}
