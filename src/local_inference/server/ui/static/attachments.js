import { fill, h, icon, iconButton, verbatim } from "./dom.js";
import { shrunk } from "./pictures.js";

// Some browsers give these no type.
const UNTYPED_IMAGE = /\.(heic|heif|avif|tiff?)$/i;

/** The image files that wait to go with the next message. */
export class Attachments {
  #t;
  #app;
  #entries = new Map();
  #list;
  #note = h("p", { class: "note", "aria-live": "polite" });
  #blindModel;

  constructor(t, app, files) {
    this.#t = t;
    this.#app = app;
    this.#list = h("ul", { "aria-label": t.attached });
    this.element = h("div", { class: "attachments" }, this.#list, this.#note);
    const choose = () => {
      this.add([...picker.files]);
      picker.value = "";
      app.focus();
    };
    const picker = h("input", { type: "file", accept: "image/*,.heic,.heif", multiple: true, hidden: true, change: choose });
    this.button = iconButton("image", t.attach, () => picker.click(), "attach");
    this.element.append(picker);
    this.add(files);
  }

  get files() {
    return [...this.#entries.keys()];
  }

  add(files) {
    for (const file of files) {
      if (file.type.startsWith("image/") || UNTYPED_IMAGE.test(file.name)) this.#entries.set(file, this.#entry(file));
      else this.#app.complain(new Error(this.#t.notAnImage(verbatim(file.name))));
    }
    this.#draw();
  }

  remove(files) {
    for (const file of files) this.#entries.delete(file);
    this.#draw();
  }

  show({ model, sees }) {
    this.button.hidden = !sees;
    this.#blindModel = !sees && model;
    this.#explain();
  }

  /** Takes the files that are pasted in `input`, or dropped on `area`. */
  listen(input, area) {
    input.addEventListener("paste", (event) => {
      const { files, types } = event.clipboardData;
      // A word processor copies a picture of the selection along with its text.
      if (!files.length || (types.includes("text/html") && event.clipboardData.getData("text/plain").trim())) return;
      event.preventDefault();
      this.add([...files]);
    });
    area.addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      area.classList.add("dropping");
    });
    area.addEventListener("dragleave", () => area.classList.remove("dropping"));
    area.addEventListener("drop", (event) => {
      area.classList.remove("dropping");
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      this.add([...event.dataTransfer.files]);
      this.#app.focus();
    });
  }

  #entry(file) {
    const name = verbatim(file.name);
    // A browser cannot draw every format that the server reads, and the icon then stays.
    const preview = h("span", { class: "preview" }, icon("image"));
    shrunk(() => file).then((canvas) => fill(preview, canvas), () => {});
    const remove = () => {
      this.remove([file]);
      this.#app.focus();
    };
    return h("li", {}, preview, h("span", { class: "name" }, name), iconButton("close", this.#t.detach(name), remove));
  }

  #draw() {
    fill(this.#list, [...this.#entries.values()]);
    this.#explain();
  }

  #explain() {
    const count = this.#entries.size;
    const isRefused = Boolean(count && this.#blindModel);
    const words = isRefused ? this.#t.cannotSee(this.#blindModel) : this.#t.attachedCount(count);
    this.#note.classList.toggle("warning", isRefused);
    if (this.#note.textContent !== words) this.#note.textContent = words;
  }
}

/** The file as the API takes it. It fails if the file has been moved or changed since it was chosen. */
export function encoded(file, place) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ url: reader.result });
    reader.onerror = () => reject(Object.assign(new Error(), { code: "invalid_image", param: `images.${place}` }));
    reader.readAsDataURL(file);
  });
}
