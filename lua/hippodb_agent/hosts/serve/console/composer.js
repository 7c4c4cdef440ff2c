// Where a message is written. Its draft belongs to one conversation of one user.

import { action, toast } from "./controls.js";
import { el, fill, icon } from "./dom.js";
import { problem } from "./format.js";
import { kept } from "./session.js";

const EFFORTS = { "": "Default reasoning", off: "No reasoning", low: "Low reasoning", medium: "Medium reasoning", high: "High reasoning" };

const encode = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
  reader.onload = () => resolve({ name: file.name, media_type: file.type || undefined, data: reader.result.replace(/^[^,]*,?/, "") });
  reader.readAsDataURL(file);
});

export const fileChip = (name, ...rest) => el("span.chip.file", icon("file"), name, rest);

/** The form has `setRunning(boolean)`, and `restore(text, files)`, which puts a message back for editing. */
export function composer({ draftName, about, sender, onSend, onStop }) {
  let files = [];
  const attached = el(".chips");
  const field = el("textarea", { rows: 1, "aria-label": "Message", placeholder: `Message ${about.display_name}${sender ? ` as ${sender}` : ""}` });
  const effort = about.reasoning && el("select.quiet", { "aria-label": "Reasoning effort" },
    Object.entries(EFFORTS).map(([value, label]) => el("option", { value }, label)));
  const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: () => attach(picker.files) });
  const stop = action("button.danger", "Stop", onStop, { hidden: true, title: "Esc" });

  function set(text, chosen) {
    if (field.value !== text) field.value = text;
    files = chosen;
    kept.set(draftName, text || undefined);
    fill(attached, files.map((file) => fileChip(file.name, el("button.quiet", {
      type: "button",
      "aria-label": `Remove ${file.name}`,
      onclick: () => set(field.value, files.filter((other) => other !== file)),
    }, icon("close")))));
  }

  async function attach(chosen) {
    const added = await Promise.all([...chosen].map(encode)).catch((error) => toast(problem(error)));
    picker.value = "";
    set(field.value, [...files, ...(added ?? [])]);
  }

  function submit(event) {
    event.preventDefault();
    const message = { text: field.value.trim(), files, reasoning_effort: effort?.value || undefined };
    if (!message.text) return field.focus();
    set("", []);
    onSend(message);
  }

  const takeFiles = (event, { files: chosen }) => {
    if (chosen.length === 0) return;
    event.preventDefault();
    attach(chosen);
  };
  field.addEventListener("input", () => set(field.value, files));
  field.addEventListener("paste", (event) => takeFiles(event, event.clipboardData));
  field.addEventListener("drop", (event) => takeFiles(event, event.dataTransfer));
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
    if (event.key === "Escape" && !stop.hidden) stop.click();
  });
  field.value = kept.get(draftName) ?? "";

  return Object.assign(
    el("form.composer", { onsubmit: submit }, attached, field,
      el(".controls", picker,
        el("button.quiet", { type: "button", onclick: () => picker.click() }, icon("add"), "Attach"),
        effort,
        el("span.faint.grow", el("span.wide-only", about.model)),
        stop,
        el("button.primary", { title: "Enter" }, "Send"))),
    {
      setRunning: (isRunning) => (stop.hidden = !isRunning),
      focus: () => field.focus(),
      restore(text, more) {
        set([field.value, text].filter(Boolean).join("\n\n"), [...files, ...more]);
        field.focus();
      },
    });
}
