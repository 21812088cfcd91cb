import { button, fill, h, icon, iconButton } from "./dom.js";

const COPIED_MILLISECONDS = 1500;

/** Copies `text` as it was written. Browsers have no clipboard for a page that comes over plain HTTP from afar. */
export function copyButton(t, text, label = t.copy) {
  if (!navigator.clipboard) return null;
  const show = (name, words) => {
    fill(element, icon(name));
    element.title = element.ariaLabel = words;
  };
  const element = iconButton("copy", label, async () => {
    await navigator.clipboard.writeText(text).then(() => show("check", t.copied), () => show("alert", t.notCopied));
    setTimeout(() => show("copy", label), COPIED_MILLISECONDS);
  });
  return element;
}

/** A message of the user's, which turns into a form while it is edited. `resend(text)` says whether it was taken. */
export function userMessage(t, text, pictures, resend) {
  const edit = iconButton("pencil", t.edit, () => open(), "edit");
  edit.hidden = true;
  const actions = h("div", { class: "actions" }, text && copyButton(t, text), edit);
  const element = h("div", { class: "message" }, pictures, h("div", { class: "user", dir: "auto" }, text), actions);

  function open() {
    const close = () => {
      form.remove();
      edit.focus();
    };
    const submit = async () => {
      if ((input.value.trim() || pictures) && (await resend(input.value))) form.remove();
    };
    const keydown = (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") {
        event.stopPropagation();
        close();
      } else if (event.key === "Enter" && !event.shiftKey && event.target === input) {
        event.preventDefault();
        submit();
      }
    };
    const input = h("textarea", { dir: "auto", "aria-label": t.editedMessage }, text);
    const form = h("div", { class: "editor", keydown }, input, h("p", {}, t.editNote),
      h("div", { class: "buttons" }, button(t.actions.cancel, close), button(t.send, submit, { class: "primary" })));
    element.append(form);
    input.focus();
    input.setSelectionRange(text.length, text.length);
  }

  return element;
}
