import { Composer } from "./composer.js";
import { button, fill, h, icon, iconButton, verbatim } from "./dom.js";
import { Thumbnails } from "./pictures.js";
import { Setup } from "./setup.js";
import { Sidebar } from "./sidebar.js";
import { Transcript } from "./transcript.js";

/** The whole chat in one language. It keeps only what the event stream has told it. */
export class View {
  #t;
  #tell;
  #features = {};
  #state = { phase: "loading", lists: [], editable: [] };
  #conversation;
  #count = 0;
  #online = false;
  #starting = false;
  #setupWanted;
  #banner = h("div", { class: "banner", role: "alert" });
  #model;
  #menu;
  #main;

  /** `tell(name, data)` passes an event on to the embedding page, and `choose(name, value)` takes a preference. */
  constructor(t, connection, { theme, text, files, tell, choose }) {
    Object.assign(this, { connection, choose });
    this.#t = t;
    this.#tell = tell;
    this.transcript = new Transcript(t, new Thumbnails(t, connection), (path, body) => {
      this.focus();
      return this.takeTurn(path, body);
    });
    this.composer = new Composer(t, this, text, files);
    this.sidebar = new Sidebar(t, this, theme);
    this.setup = new Setup(t, this);
    this.#model = button("", () => this.showSetup(this.setup.element.hidden), { class: "model", title: t.chooseModel });
    this.#menu = iconButton("menu", t.menu, () => this.showMenu(true), "narrow");
    this.#main = h("main", {},
      h("header", {}, this.#menu, this.#model, iconButton("plus", t.newChat, () => this.switchTo("conversations/new"), "narrow")),
      this.#banner, this.setup.element, this.transcript.element, this.composer.element);
    this.element = h("div", { class: "app", lang: t.language, keydown: (event) => this.#escape(event) },
      this.sidebar.element, h("div", { class: "scrim", click: () => this.showMenu(false) }), this.#main);
    this.composer.attachments.listen(this.composer.input, this.element);
    new ResizeObserver(() => this.#menu.offsetParent || this.#setMenu(false)).observe(this.element);
    this.#draw();
  }

  follow() {
    this.connection.follow((name, data) => {
      this.#handle(name, data);
      if (name !== "features" && name !== "lost") this.#tell(name, data);
    });
  }

  focus() {
    (this.setup.element.hidden ? this.composer.input : this.setup.heading).focus();
  }

  hasItems() {
    return this.#count > 0;
  }

  /** The reply, or null once the user has been told why there is none. `body` may be a promise. */
  async request(path, body) {
    try {
      const reply = await this.connection.post(path, await body);
      if (this.#online) fill(this.#banner);
      return reply;
    } catch (error) {
      this.complain(error);
      return null;
    }
  }

  async takeTurn(path, body) {
    if (this.#starting) return null;
    this.#starting = true;
    this.#draw();
    this.transcript.showEnd();
    const { language } = this.#t;
    const reply = await this.request(path, Promise.resolve(body).then((fields) => ({ ...fields, language })));
    this.#starting = false;
    this.#draw();
    return reply;
  }

  async switchTo(path, id) {
    const done = await this.request(path, { id });
    this.#setMenu(false);
    if (done) this.#setupWanted = undefined;
    this.#draw();
    this.focus();
    this.#listConversations();
  }

  showSetup(wanted) {
    this.#setupWanted = wanted;
    this.#draw();
    this.focus();
  }

  showMenu(open) {
    this.#setMenu(open);
    (open ? this.sidebar.element.querySelector("button") : this.#menu).focus();
  }

  #setMenu(open) {
    this.#main.inert = this.element.classList.toggle("menu-open", open);
  }

  get #busy() {
    return this.#online && (this.#starting || ["writing", "running"].includes(this.#state.phase));
  }

  #escape(event) {
    if (event.key !== "Escape" || event.isComposing) return;
    if (this.#main.inert) this.showMenu(false);
    else if (this.#setupWanted && this.#state.model) this.showSetup(false);
    else if (this.#busy) this.request("stop");
  }

  #handle(name, data) {
    switch (name) {
      case "features":
        this.#features = data;
        return;
      case "conversation":
        if (!this.#online) fill(this.#banner);
        this.#online = true;
        this.transcript.replace(data.items);
        if (data.id !== this.#conversation) this.transcript.showEnd();
        this.#conversation = data.id;
        this.#count = data.items.length;
        this.#listConversations();
        break;
      case "item":
        this.#count = Math.max(this.#count, data.id + 1);
        return this.transcript.put(data);
      case "draft":
        return this.transcript.write(data);
      case "draft_ended":
        return this.transcript.endDraft();
      case "turn_ended":
        return this.#listConversations();
      case "state":
        if (data.phase === "loading" || data.load_error !== this.#state.load_error) this.#setupWanted = undefined;
        this.#state = data;
        if (data.load_error && !this.#features.models) this.complain(new Error(`${this.#t.loadFailed} ${data.load_error}`));
        break;
      case "lost":
        if (this.#online || !this.#banner.firstChild || data.code === "invalid_api_key") this.complain(data);
        this.#online = false;
    }
    this.#draw();
  }

  #draw() {
    const [t, state] = [this.#t, this.#state];
    const hadFocus = this.#main.querySelector(":is(.setup, .composer):focus-within");
    const needed = state.phase === "no_model" && (!this.hasItems() || state.load_error);
    const setup = Boolean(this.#features.models && (this.#setupWanted ?? needed));
    this.setup.show(setup, state);
    this.transcript.element.hidden = this.composer.element.hidden = setup;
    this.transcript.show({ ...state, phase: this.#online ? state.phase : "closed" }, this.#busy);
    this.composer.show(this.#online && Boolean(state.model), this.#busy);
    this.composer.attachments.show(state);
    this.element.dataset.phase = this.#online ? state.phase : "offline";
    this.#model.disabled = !this.#features.models;
    const name = state.model ?? (state.phase === "loading" ? t.loading : t.noModel);
    fill(this.#model, h("span", { class: "dot" }), h("span", {}, name), this.#features.models && icon("down"));
    if (hadFocus?.hidden) this.focus();
  }

  async #listConversations() {
    const reply = this.#features.conversations && (await this.connection.get("conversations").catch(() => null));
    if (reply) this.sidebar.show(reply.conversations, this.#conversation);
  }

  #wordsFor({ code, param, message }) {
    const t = this.#t;
    if (code === "cannot_see") return t.cannotSee(this.#state.model);
    if (code !== "invalid_image") return t.errors[code] ?? message;
    const file = this.composer.attachments.files[Number(param.split(".")[1])];
    return `${t.unreadableImage(verbatim(file?.name ?? ""))} ${message}`;
  }

  complain(error) {
    const t = this.#t;
    fill(this.#banner, icon("alert"), h("span", {}, this.#wordsFor(error)));
    if (error.code !== "invalid_api_key") return;
    const input = h("input", { type: "password", "aria-label": t.key, pattern: " *[!-~]+ *", required: true });
    const submit = (event) => {
      event.preventDefault();
      this.connection.key = input.value.trim();
      this.focus();
      this.follow();
    };
    this.#banner.append(h("form", { submit }, input, h("button", { class: "primary" }, t.connect)));
    input.focus();
  }
}
