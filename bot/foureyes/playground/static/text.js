import { h } from "./dom.js";

const INLINE_TAGS = { code: "code", bold: "strong", italic: "em", strike: "s" };
const BLOCK_TAGS = { pre: "pre", quote: "blockquote" };
const DAY_NAMES = { "-1": "yesterday", 0: "today", 1: "tomorrow" };
const DATE_STYLES = { date: "long", date_short: "medium", date_long: "full" };

// Draws the spans that the stand-in made of a text object. `names` maps ids to names.
export function drawText(spans, names) {
  const runs = [];
  for (const span of spans) {
    const tag = BLOCK_TAGS[span.styles.find((style) => style in BLOCK_TAGS)] ?? "span";
    if (runs.at(-1)?.localName !== tag) runs.push(h(tag));
    const tags = span.styles.map((style) => INLINE_TAGS[style]).filter(Boolean);
    runs.at(-1).append(tags.reduce((inner, outer) => h(outer, {}, inner), drawSpan(span, names)));
  }
  return h("div", { class: "text" }, runs);
}

function drawSpan({ kind, text, target }, names) {
  if (kind === "text") return text;
  if (kind === "link") return drawLink(target, {}, text);
  if (kind === "date") return formatDate(target) ?? text;
  return h("span", { class: "mention" }, (kind === "channel" ? "#" : "@") + (names[target] ?? target));
}

export function drawLink(url, attributes, text) {
  const href = /^(https?|mailto):/i.test(url) && url;
  return h("a", { ...attributes, href, target: "_blank", rel: "noopener noreferrer" }, text);
}

export function formatTime(seconds, timeStyle = "short") {
  return new Date(seconds * 1000).toLocaleTimeString([], { timeStyle });
}

function formatDate(target) {
  const [seconds, format] = target.split("^");
  const date = new Date(seconds * 1000);
  if (!format || Number.isNaN(date.getTime())) return null;
  const days = Math.round((new Date(date).setHours(0, 0, 0, 0) - new Date().setHours(0, 0, 0, 0)) / 86_400_000);
  return format.replace(/\{(\w+?)(_pretty)?\}/g, (token, name, pretty) => {
    if (name.startsWith("time")) return formatTime(seconds, name === "time" ? "short" : "medium");
    if (name === "date_num") return date.toLocaleDateString("sv");
    if (!(name in DATE_STYLES)) return token;
    return (pretty && DAY_NAMES[days]) || date.toLocaleDateString([], { dateStyle: DATE_STYLES[name] });
  });
}
