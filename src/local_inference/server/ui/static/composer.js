import { Attachments, encoded } from "./attachments.js";
import { h, iconButton } from "./dom.js";

/** The message box, with its attachments and its send and stop buttons. */
export class Composer {
  #send;
  #stop;

  constructor(t, app, text, files) {
    this.attachments = new Attachments(t, app, files);
    const submit = async () => {
      const sent = this.input.value;
      const attached = this.attachments.files;
      if (this.#send.disabled || !(sent.trim() || attached.length)) return;
      this.#type("");
      const body = Promise.all(attached.map(encoded)).then((images) => ({ text: sent, images }));
      // A message that was not taken comes back, ahead of anything typed since.
      if (await app.takeTurn("send", body)) this.attachments.remove(attached);
      else this.#type(sent + this.input.value);
    };
    const keydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submit();
    };
    this.input = h("textarea", {
      rows: 1, dir: "auto", "aria-label": t.message, placeholder: t.placeholder, enterkeyhint: "send",
      keydown, input: () => this.#type(),
    });
    this.#send = iconButton("send", t.send, submit, "primary");
    this.#stop = iconButton("stop", t.stop, () => app.request("stop"), "primary");
    this.element = h("div", { class: "composer column" },
      this.attachments.element,
      h("div", { class: "box" }, this.input, this.attachments.button, this.#send, this.#stop), h("p", { class: "hint" }, t.hint));
    this.input.value = text;
  }

  show(ready, busy) {
    const focused = this.element.querySelector("button:focus");
    this.#send.disabled = !ready || busy;
    this.#send.hidden = busy;
    this.#stop.hidden = !busy;
    if (focused?.hidden) this.input.focus();
  }

  #type(text) {
    const { input } = this;
    if (text !== undefined) input.value = text;
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
  }
}
