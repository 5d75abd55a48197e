// Times, sizes and money as people read them.

import { h } from "./dom.js";

const UNITS = /** @type {const} */ ([
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
]);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)}ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)}s`;
  const whole = Math.round(ms / 1000) * 1000;
  const first = UNITS.findIndex(([, size]) => whole >= size);
  const parts = UNITS.slice(first, first + 2).map(([unit, size], index) => {
    const rest = index === 0 ? whole : whole % (UNITS[first]?.[1] ?? 1);
    return `${Math.floor(rest / size)}${unit}`;
  });
  return parts.join(" ");
}

/**
 * Such as "3m ago" or "in 2d".
 * @param {string} time
 */
export function relative(time) {
  const ms = Date.now() - Date.parse(time);
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? ["s", 1000];
  const amount = `${Math.round(Math.abs(ms) / size)}${unit}`;
  return Math.abs(ms) < 2000 ? "just now" : ms > 0 ? `${amount} ago` : `in ${amount}`;
}

/**
 * A relative time, which `updateTimes` keeps true.
 * @param {string} time
 */
export function when(time) {
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));
}

export function updateTimes() {
  for (const element of document.querySelectorAll("time")) {
    const text = relative(element.dateTime);
    if (element.textContent !== text) element.textContent = text;
  }
}

/** @param {number} amount */
export function count(amount) {
  return amount.toLocaleString("en-US");
}

/**
 * Empty where a model has no price, or none was called.
 * @param {number | null} usd
 */
export function cost(usd) {
  if (!usd) return "";
  const digits = usd < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `$${usd.toLocaleString("en-US", digits)}`;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}
