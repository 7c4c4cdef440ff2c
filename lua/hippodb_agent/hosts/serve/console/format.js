// Numbers, times and errors, in words.

import { el } from "./dom.js";

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

export const dollars = (cost) => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");

export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const listed = (words) => new Intl.ListFormat("en").format(words);

export const userName = (user) => (!user ? "the local user" : user.startsWith("anonymous:") ? "a guest" : user);

const dateOf = (time) => new Date(typeof time === "number" ? time * 1000 : time);
const EXACT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

/** A time, given in ISO 8601 or in seconds, to the second. */
export const exactly = (time) => EXACT.format(dateOf(time));

/** The same in brief: without the date, if that is today's. */
export function when(time) {
  if (!time) return undefined;
  const date = dateOf(time);
  const form = date.toDateString() === new Date().toDateString() ? CLOCK : DAY;
  return el("time", { datetime: date.toISOString(), title: EXACT.format(date) }, form.format(date));
}

const ADVICE = {
  offline: "Check that the server is running, then try again.",
  auth: "The provider refused the agent's key. Correct the key in the agent's .env, then try again.",
  rate_limit: "The provider is limiting requests. Wait a moment, then try again.",
  timeout: "The provider did not answer in time. Try again in a moment.",
  connection: "The provider could not be reached. Check LLM_BASE_URL and the network, then try again.",
  overloaded: "The provider is down or overloaded. Try again in a moment.",
  unavailable: "Try again in a moment.",
  busy: "Wait for a running turn to end, then try again.",
};

/** An error's cause and what to do about it, followed by any controls. */
export const problem = (error, ...controls) => el(".problem", { role: "alert" },
  el("", el("strong", error.message ?? `It failed (${error.code}).`), ADVICE[error.code] && el("p", ADVICE[error.code])),
  controls.some(Boolean) && el(".controls", controls));
