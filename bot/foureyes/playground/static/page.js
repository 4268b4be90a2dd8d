import { drawBlocks } from "./blocks.js";
import { h, sync } from "./dom.js";
import { drawAvatar, drawMessage } from "./message.js";
import { showModal } from "./modal.js";

const HOME = "home";
const OFFLINE = "The playground is not answering. Is foureyes demo still running?";
const $ = (selector) => document.querySelector(selector);

let state = null;
let person = sessionStorage.getItem("person") ?? "";
let place = placeInAddress();
// What was last sent, until the thread that answers it has been opened.
let awaited = null;
let poll = null;
let problemTimer = null;
// Half-typed text, by person and place.
const drafts = new Map();

function permalink(href) {
  const url = new URL(href);
  const found = url.origin === location.origin && url.pathname.match(/^\/archives\/(\w+)(?:\/p(\d+)(\d{6}))?$/);
  if (!found) return null;
  const focus = found[2] && `${found[2]}.${found[3]}`;
  return { channel: found[1], thread: url.searchParams.get("thread_ts") ?? focus, focus };
}

function report(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
  clearTimeout(problemTimer);
  if (message) problemTimer = setTimeout(report, 8000, "");
}

async function act(action, details, onProblem = report) {
  const body = JSON.stringify({ person: state.me, ...details });
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const answer = await fetch(`/page/${action}`, request).then((reply) => reply.json(), () => ({ error: OFFLINE }));
  if (!answer.error) return answer;
  onProblem(answer.error);
  return null;
}

async function follow() {
  poll?.abort();
  const { signal } = (poll = new AbortController());
  for (let version = ""; !signal.aborted; ) {
    try {
      const reply = await fetch(`/page/state?${new URLSearchParams({ person, version })}`, { signal });
      const next = await reply.json();
      if (signal.aborted) return;
      if (next.error) throw new Error(next.error);
      const switched = state?.me !== next.me;
      if (switched && state && place.channel === state.dm) place = { channel: next.dm };
      state = next;
      version = next.version;
      if (switched && place.channel === HOME) act("home", {});
    } catch {
      if (signal.aborted) return;
      report(OFFLINE);
      await new Promise((resume) => setTimeout(resume, 2000));
      continue;
    }
    draw();
  }
}

function switchTo(id) {
  person = id;
  awaited = null;
  sessionStorage.setItem("person", id);
  follow();
}

function linkTo({ channel, thread }) {
  if (channel === HOME) return "/#home";
  return `/archives/${channel}${thread ? `/p${thread.replace(".", "")}` : ""}`;
}

function placeInAddress() {
  return location.hash === "#home" ? { channel: HOME } : (permalink(location.href) ?? {});
}

// Each move gets an entry in the browser's history, so that Back returns to where the reader was.
function moveTo(next) {
  if (linkTo(next) !== linkTo(place)) history.pushState(null, "", linkTo(next));
  place = next;
}

function go(next) {
  moveTo(next);
  arrive();
}

function arrive() {
  awaited = null;
  if (place.channel === HOME) act("home", {});
  draw();
}

async function send(text, thread, files = []) {
  report("");
  const from = place;
  $(thread ? "#thread .list" : "#channel .list").following = true;
  const answer = await act("send", { channel: place.channel, text, thread, files });
  if (answer && !thread && place === from) {
    awaited = answer;
    draw();
  }
  return answer;
}

// A message is answered in its own thread. A command is answered under a root that the bot posts.
function openAwaitedThread() {
  const answers = (message) =>
    awaited.ts ? message.thread === awaited.ts : !message.thread && !message.ephemeral && message.ts > awaited.after;
  const answer = state.messages.find((message) => message.user === state.bot && answers(message));
  if (answer) moveTo({ channel: answer.channel, thread: answer.thread ?? answer.ts });
  else if (state.working.includes(awaited.ts)) moveTo({ channel: place.channel, thread: awaited.ts });
  else return;
  awaited = null;
}

function title(channel) {
  if (channel === HOME) return "Home";
  return channel === state.dm ? state.names[state.bot] : `#${state.names[channel]}`;
}

function draw() {
  if (awaited) openAwaitedThread();
  if (![HOME, state.dm, ...state.channels].includes(place.channel)) {
    if (place.channel) report(`${state.names[state.me]} cannot see that conversation.`);
    place = { channel: state.channels[0] ?? state.dm };
  }
  const atHome = place.channel === HOME;
  if (location.pathname + location.hash !== linkTo(place)) history.replaceState(null, "", linkTo(place));
  showDraft($("#channel textarea"), place.channel);
  showDraft($("#thread textarea"), place.thread);
  Object.assign($("#notice"), { textContent: state.notice, hidden: !state.notice });
  $("#home").hidden = !atHome;
  $("#channel").hidden = atHome;
  $("#thread").hidden = !place.thread;
  drawPeople();
  drawPlaces();
  if (atHome) drawHome();
  else drawChannel();
  if (place.thread) drawThread();
  showModal(state.modal, state.names, act);
}

function showDraft(box, subject) {
  const key = `${state.me} ${subject}`;
  if (box.dataset.key === key) return;
  drafts.set(box.dataset.key, box.value);
  box.dataset.key = key;
  box.value = drafts.get(key) ?? "";
}

function drawPeople() {
  const entry = (id) => {
    const attributes = { "aria-pressed": String(id === state.me), click: () => switchTo(id) };
    return [`${id} ${id === state.me}`, () => h("button", attributes, drawAvatar(id, state), state.names[id])];
  };
  sync($("#people"), state.people.map(entry));
}

function drawPlaces() {
  const heading = (text) => [text, () => h("h2", {}, text)];
  const entry = (channel) => {
    const attributes = { "aria-current": channel === place.channel && "page", click: () => go({ channel }) };
    return [`${channel} ${channel === place.channel}`, () => h("button", attributes, title(channel))];
  };
  sync($("#places"), [heading("Channels"), ...state.channels.map(entry), heading("App"), entry(state.dm), entry(HOME)]);
}

function drawHome() {
  const { home, names } = state;
  const click = (label, index) => act("click", { source: { hash: home.hash }, label, index });
  const view = () => h("div", {}, drawBlocks(home.blocks, { names, click }));
  sync($("#home .list"), [home ? [home.hash, view] : emptyEntry("Nothing here yet.")]);
}

function emptyEntry(text) {
  return [text, () => h("p", { class: "empty" }, text)];
}

function drawChannel() {
  const { channel } = place;
  const inDm = channel === state.dm;
  $("#channel h2").textContent = title(channel);
  $("#channel textarea").placeholder = inDm ? "Message foureyes" : `${state.command} … or @foureyes …`;
  const suggestion = (text) => [text, () => h("button", { title: text, click: () => send(text) }, text)];
  sync($("#suggestions"), state.suggestions.map(suggestion));

  const messages = state.messages.filter((message) => message.channel === channel);
  const threads = Map.groupBy(messages, (message) => message.thread);
  const entries = (threads.get(null) ?? []).map((root) => rootEntry(root, threads.get(root.ts) ?? []));
  const invitation = `Nothing in ${title(channel)} yet. Try ${state.command} help.`;
  fill($("#channel .list"), channel, entries.length ? entries : [emptyEntry(invitation)]);
}

function rootEntry(root, replies) {
  const count = replies.filter((reply) => !reply.ephemeral).length;
  const mentioned = replies.some((reply) => reply.pingsMe);
  const open = root.ts === place.thread;
  const label = count ? `${count} ${count === 1 ? "reply" : "replies"}` : "Reply in thread";
  const click = () => go({ channel: root.channel, thread: root.ts });
  const footer = () =>
    h(
      "footer",
      {},
      h("button", { class: count ? "replies" : "replies none", "aria-expanded": String(open), click }, label),
      mentioned && h("span", { class: "mentioned" }, "mentions you"),
    );
  const key = [root.ts, root.version, count, mentioned, open].join();
  return [key, () => drawMessage(root, state, act, !root.ephemeral && footer())];
}

function drawThread() {
  $("#thread > header span").textContent = title(place.channel);
  const messages = state.messages.filter((message) => (message.thread ?? message.ts) === place.thread);
  const entry = (message) => [`${message.ts},${message.version}`, () => drawMessage(message, state, act)];
  const status = ["working", () => h("p", { class: "working", role: "status" }, `${state.names[state.bot]} is working…`)];
  fill($("#thread .list"), place.thread, [...messages.map(entry), ...(state.working.includes(place.thread) ? [status] : [])]);
  const focused = place.focus !== place.thread && $(`#thread [data-ts="${place.focus}"]`);
  if (focused) {
    $("#thread .list").following = false;
    focused.scrollIntoView();
  }
  place.focus = null;
}

function fill(list, subject, entries) {
  if (list.dataset.subject !== subject) list.following = true;
  list.dataset.subject = subject;
  sync(list, entries);
  keepUp(list);
}

function keepUp(list) {
  if (list.following) list.scrollTop = list.scrollHeight;
  list.lastTop = list.scrollTop;
}

// A list keeps to its newest message until the reader scrolls up. Its position cannot tell, because a thread that
// opens narrows or hides the channel, which moves the end away.
function wireList(list) {
  list.addEventListener("scroll", () => {
    if (!list.clientHeight) return;
    if (list.scrollHeight - list.scrollTop - list.clientHeight < 80) list.following = true;
    else if (list.scrollTop < list.lastTop) list.following = false;
    list.lastTop = list.scrollTop;
  });
  new ResizeObserver(() => keepUp(list)).observe(list);
}

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

// The button shows what is attached, and a second press takes it off again.
function wireAttach(form) {
  const [button, picker] = [form.querySelector(".attach"), form.querySelector("input[type=file]")];
  const show = () => {
    const names = [...picker.files].map((file) => file.name).join(", ");
    button.textContent = names ? `📎 ${names} ×` : "📎";
    button.ariaLabel = button.title = names ? `Remove ${names}` : "Attach a file";
  };
  const clear = () => {
    picker.value = "";
    show();
  };
  picker.addEventListener("change", show);
  button.addEventListener("click", () => (picker.files.length ? clear() : picker.click()));
  return { picker, clear };
}

function wireComposer(form, thread) {
  const box = form.querySelector("textarea");
  const { picker, clear } = wireAttach(form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = box.value;
    if (!text.trim() && !picker.files.length) return;
    const { key } = box.dataset;
    box.value = "";
    const files = picker.files.length ? await Promise.all([...picker.files].map(encoded)).catch((e) => report(e.message)) : [];
    if (files && (await send(text, thread(), files))) return files.length && clear();
    if (box.dataset.key === key) box.value ||= text;
    else drafts.set(key, drafts.get(key) || text);
  });
  box.addEventListener("keydown", (event) => {
    // While composing Chinese or Japanese, Enter picks a word.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
}

wireList($("#channel .list"));
wireList($("#thread .list"));
wireComposer($("#channel form"), () => null);
wireComposer($("#thread form"), () => place.thread);
$("#thread .close").addEventListener("click", () => go({ channel: place.channel }));
$("#notice").addEventListener("click", ({ target }) => target.classList.toggle("open"));
addEventListener("popstate", () => {
  place = placeInAddress();
  if (state) arrive();
});
document.addEventListener("click", (event) => {
  const href = event.target.closest("a[href]")?.href;
  const target = href && permalink(href);
  if (!target) return;
  event.preventDefault();
  go(target);
});
follow();
