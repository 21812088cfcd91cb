import { copyButton, userMessage } from "./actions.js";
import { button, fill, h, icon, iconButton, inOrder, markdown, verbatim } from "./dom.js";

const CALL_ICONS = { asking: "shield", running: "spinner", done: "check", skipped: "close", declined: "close" };
const NEAR_THE_END_PIXELS = 40;

/** The conversation: its items, the reply being written, and the open question. */
export class Transcript {
  #t;
  #thumbnails;
  #takeTurn;
  #regenerate;
  #items;
  #question = h("div", { "aria-live": "polite" });
  #questionId;
  #activity = h("div", { class: "activity", role: "status" });
  #draft = h("div", { class: "draft" });
  #writing;
  #following = true;

  constructor(t, thumbnails, takeTurn) {
    this.#t = t;
    this.#thumbnails = thumbnails;
    this.#takeTurn = takeTurn;
    this.#regenerate = iconButton("again", t.regenerate, () => takeTurn("regenerate"), "regenerate");
    this.#items = h("div", { class: "items", role: "log", "aria-label": t.transcript });
    const welcome = h("div", { class: "welcome" }, icon("home"), h("h1", {}, t.welcome), h("p", {}, t.welcomeNote));
    const column = h("div", { class: "column" }, this.#items, welcome, this.#draft, this.#question, this.#activity);
    this.element = h("div", { class: "transcript", tabindex: 0, role: "region", "aria-label": t.transcript }, column);
    this.#followTheEnd(column);
  }

  replace(items) {
    const top = this.element.scrollTop;
    this.#thumbnails.keepOnly(items);
    fill(this.#items, items.map((item) => this.#item(item)));
    this.endDraft();
    this.element.scrollTop = top;
  }

  put(item) {
    const [old, element] = [this.#items.children[item.id], this.#item(item)];
    if (old) old.replaceWith(element);
    else this.#items.append(element);
  }

  write({ text, reasoning, settled, open }) {
    if (!this.#writing) {
      this.#writing = { body: h("div", { class: "reply prose" }), open: [] };
      this.#draft.append(this.#writing.body);
    }
    const writing = this.#writing;
    if (reasoning) {
      if (!writing.reasoning) this.#draft.prepend((writing.reasoning = this.#reasoning("", true)));
      writing.reasoning.lastChild.append(reasoning);
    }
    if (!open) {
      // A long block is formatted now and then, and in between its new text is added as it is.
      let last = writing.body;
      while (last.lastChild?.matches?.(":not(br, hr, .plain)")) last = last.lastChild;
      if (!last.lastChild?.matches?.(".plain")) writing.open.push(last.appendChild(h("span", { class: "plain" })));
      last.lastChild.append(text);
      return;
    }
    for (const block of writing.open) block.remove();
    writing.open = this.#blocks(open);
    for (const block of [...this.#blocks(settled), ...writing.open]) writing.body.append(block);
  }

  endDraft() {
    this.#writing = null;
    fill(this.#draft);
  }

  show(state, busy) {
    const t = this.#t;
    const { phase, progress } = state;
    const stage = progress?.total && `${t.stages[progress.stage]} ${Math.floor((100 * progress.done) / progress.total)}%`;
    const working = busy && (state.status ?? (phase !== "running" && t.writing));
    const label = stage || (phase === "loading" ? t.loading : working);
    if (this.#activity.textContent !== (label || "")) fill(this.#activity, label && [icon("spinner"), label]);
    for (const list of this.#items.querySelectorAll(".list")) {
      list.classList.toggle("earlier", !state.lists.includes(list.dataset.id));
    }
    this.#offerToGoBack(state, state.model && ["idle", "asking"].includes(phase) && !busy);
    if (state.question?.id !== this.#questionId) {
      this.#questionId = state.question?.id;
      fill(this.#question, state.question && this.#confirmation(state.question));
    }
    // A question comes a moment before its turn ends, and an answer given until then would be lost.
    for (const answer of this.#question.querySelectorAll("button")) answer.disabled = busy;
  }

  showEnd() {
    this.#following = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  #offerToGoBack(state, ready) {
    for (const edit of this.#items.querySelectorAll(".edit")) {
      edit.hidden = !(ready && state.editable.includes(Number(edit.closest(".message").dataset.id)));
    }
    const row = ready && state.can_regenerate && this.#items.lastChild?.querySelector(".actions");
    if (!row) this.#regenerate.remove();
    else if (this.#regenerate.parentNode !== row) row.append(this.#regenerate);
  }

  /** New text scrolls into view, unless the user has scrolled up to read. */
  #followTheEnd(column) {
    const view = this.element;
    let top = 0;
    view.addEventListener("scroll", () => {
      if (view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END_PIXELS) this.#following = true;
      else if (view.scrollTop < top) this.#following = false;
      top = view.scrollTop;
    });
    const observer = new ResizeObserver(() => this.#following && this.showEnd());
    observer.observe(column);
    observer.observe(view);
  }

  #item(item) {
    switch (item.kind) {
      case "user":
        return this.#message(item);
      case "reply":
        return this.#reply(item);
      case "call":
        return this.#call(item);
      default:
        return h("div", { class: "notice" }, icon("alert"), item.text, h("div", { class: "actions" }));
    }
  }

  #message({ id, text, images = [] }) {
    // A tab that was hidden gets the whole conversation again, which must not end an edit.
    const old = this.#items.children[id];
    if (old?.querySelector(".editor") && old.querySelector(".user").textContent === text) return old;
    const resend = (edited) => this.#takeTurn("edit", { id, old_text: text, text: edited });
    const element = userMessage(this.#t, text, this.#thumbnails.row(images, this.#t.yourImage), resend);
    element.dataset.id = id;
    return element;
  }

  #reply({ text, reasoning, blocks }) {
    const t = this.#t;
    const body = h("div", { class: "reply prose" }, this.#blocks(blocks));
    for (const code of body.querySelectorAll("pre")) {
      const frame = h("div", { class: "code" });
      code.replaceWith(frame);
      fill(frame, code, copyButton(t, code.textContent.replace(/\n$/, ""), t.copyCode));
    }
    return h("div", { class: "answer" },
      reasoning && this.#reasoning(reasoning, false), body, text && h("div", { class: "actions" }, copyButton(t, text)));
  }

  /** A block that repeats the card above it is folded. */
  #blocks(nodes) {
    return nodes.map(markdown).map((block) =>
      block.className === "repeated" ? h("details", { class: "fold" }, h("summary", {}, this.#t.repeatedList), block) : block);
  }

  #reasoning(text, open) {
    return h("details", { class: "reasoning", open }, h("summary", {}, this.#t.reasoning), h("p", { class: "plain" }, text));
  }

  #call(item) {
    const summary = h("summary", {},
      icon(CALL_ICONS[item.status] ?? "alert"),
      h("code", {}, verbatim(item.call)),
      h("span", { class: "status" }, this.#t.calls[item.status]),
      icon("down"));
    return h("div", { class: "call", "data-status": item.status },
      h("details", {}, summary, h("pre", {}, item.result)),
      this.#thumbnails.row(item.images ?? [], (number, count) => this.#t.toolImage(number, count, item.name)),
      item.list && this.#list(item.list));
  }

  #list({ id, collection, rows, numbered, total }) {
    const t = this.#t;
    const row = (cells, place) => h("li", {},
      h("span", { class: "number" }, place < numbered ? `${place + 1}` : "–"),
      h("span", { class: "cells" }, cells.map(([name, text]) => h("span", {}, name && h("small", {}, `${name} `), inOrder(text)))));
    return h("div", { class: "list", "data-id": id },
      h("div", { class: "caption" }, collection, h("span", {}, ` · ${t.earlierList}`)),
      h("ol", {}, rows.map(row)),
      total > rows.length && h("p", {}, t.more(total - rows.length)),
      !total && h("p", {}, t.emptyList));
  }

  /** It never takes the focus, so a key meant for the message box cannot agree to anything. */
  #confirmation({ text, call, actions }) {
    const t = this.#t;
    return h("div", { class: "question", role: "group", "aria-label": t.confirmation },
      h("div", { class: "caption" }, icon("shield"), t.confirmation),
      h("p", { class: "plain" }, verbatim(text)),
      !text.includes(call) && h("code", { class: "plain" }, verbatim(call)),
      h("div", { class: "buttons" },
        actions.map((action) => button(action.label, () => this.#takeTurn("answer", action), { class: action.yes && "primary" }))));
  }
}
