import { h, icon } from "./dom.js";

// Pictures are drawn on canvases. An <img> could not send an API key, and a blob: address would need a looser policy.
const THUMBNAIL_PIXELS = 240;
const DENSITY = 2;
let drawing = Promise.resolve();

/** A small canvas of the blob that `load()` gives. They are decoded in turn, since each may take 200 MB. */
export function shrunk(load) {
  const done = drawing.then(async () => {
    const bitmap = await createImageBitmap(await load());
    const canvas = h("canvas", fitted(bitmap, THUMBNAIL_PIXELS * DENSITY));
    const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    bitmap.close();
    return canvas;
  });
  drawing = done.catch(() => {});
  return done;
}

/** The thumbnails of a conversation. Each image is fetched once, however often its item is drawn again. */
export class Thumbnails {
  #t;
  #connection;
  #known = new Map();

  constructor(t, connection) {
    this.#t = t;
    this.#connection = connection;
  }

  keepOnly(items) {
    const digests = new Set(items.flatMap((item) => item.images ?? []).map((image) => image.digest));
    for (const digest of this.#known.keys()) if (!digests.has(digest)) this.#known.delete(digest);
  }

  /** A row of `images`, or nothing if there are none. `label(number, count)` names each for a screen reader. */
  row(images, label) {
    const pictures = images.map((image, place) => this.#picture(image, label(place + 1, images.length)));
    return images.length > 0 && h("div", { class: "pictures" }, pictures);
  }

  #picture(image, label) {
    const absent = (words) => h("div", { class: "absent" }, icon("image"), words);
    if (image.is_missing) return absent(this.#t.imageMissing);
    // It has its size before its pixels come, so that the transcript does not jump.
    const canvas = h("canvas", { role: "img", "aria-label": label, ...fitted(image, THUMBNAIL_PIXELS * DENSITY) });
    canvas.style.width = `${fitted(image, THUMBNAIL_PIXELS).width}px`;
    const { digest } = image;
    if (!this.#known.has(digest)) this.#known.set(digest, shrunk(() => this.#connection.blob(`images/${digest}`)));
    this.#known.get(digest).then(
      (small) => canvas.getContext("2d").drawImage(small, 0, 0, canvas.width, canvas.height),
      () => {
        this.#known.delete(digest);
        canvas.replaceWith(absent(this.#t.imageNotShown));
      },
    );
    return canvas;
  }
}

function fitted({ width, height }, longest) {
  const scale = Math.min(longest / Math.max(width, height), 1);
  return { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
}
