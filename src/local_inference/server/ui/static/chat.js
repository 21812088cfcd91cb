import { Connection } from "./connection.js";
import { h, remembered } from "./dom.js";
import { textsFor } from "./texts.js";
import { View } from "./view.js";

const STYLES = ["base.css", "layout.css", "transcript.css"];

/** <local-inference-chat>. It talks to the app that served this script, or to the one at `src`. */
class LocalInferenceChat extends HTMLElement {
  static observedAttributes = ["src", "lang", "theme"];
  #view;
  #styles = STYLES.map((name) => h("link", { rel: "stylesheet", crossorigin: true, href: new URL(name, import.meta.url) }));
  #styled = Promise.all(this.#styles.map((link) => new Promise((done) => (link.onload = link.onerror = done))));
  // A browser allows six connections to a server, so a hidden tab gives up its own and catches up later.
  #watch = () => (document.hidden ? this.#view?.connection.leave() : this.#view?.follow());

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).append(...this.#styles);
  }

  async connectedCallback() {
    if (inForeignFrame() && !this.hasAttribute("allow-framing")) {
      this.shadowRoot.replaceChildren(textsFor([this.lang, ...navigator.languages]).framed);
      return;
    }
    await this.#styled;
    if (!this.isConnected) return;
    document.addEventListener("visibilitychange", this.#watch);
    this.#build();
    if (this.autofocus) this.focus();
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.#watch);
    this.#view?.connection.leave();
  }

  attributeChangedCallback(name) {
    if (!this.#view || !this.isConnected) return;
    if (name === "theme") this.#view.element.dataset.theme = this.#theme;
    else this.#build();
  }

  focus() {
    this.#view?.focus();
  }

  get #theme() {
    return this.getAttribute("theme") ?? remembered("theme") ?? "auto";
  }

  #build() {
    const old = this.#view;
    const base = new URL(this.getAttribute("src")?.replace(/\/?$/, "/") ?? new URL(".", import.meta.url), document.baseURI);
    const texts = textsFor([this.lang, remembered("lang"), ...navigator.languages]);
    old?.connection.leave();
    old?.element.remove();
    this.#view = new View(texts, new Connection(base.href), {
      theme: this.#theme,
      text: old?.composer.input.value ?? "",
      files: old?.composer.attachments.files ?? [],
      tell: (name, detail) => this.dispatchEvent(new CustomEvent(name, { detail })),
      choose: (name, value) => this.#choose(name, value),
    });
    this.#view.element.dataset.theme = this.#theme;
    this.shadowRoot.append(this.#view.element);
    this.#watch();
  }

  #choose(name, value) {
    const menuOpen = this.#view.element.classList.contains("menu-open");
    remembered(name, value);
    this.setAttribute(name, value);
    if (menuOpen) this.#view.showMenu(true);
    this.shadowRoot.querySelector(`select[name=${name}]`).focus();
  }
}

/** Another site could lay its own picture over the frame, and have the user click Yes unawares. */
function inForeignFrame() {
  for (let frame = window; frame !== frame.parent; frame = frame.parent) if (!frame.frameElement) return true;
  return false;
}

if (!customElements.get("local-inference-chat")) customElements.define("local-inference-chat", LocalInferenceChat);
