// JSON that keeps every digit of Flow's 64-bit integers.

/**
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const exact = JSON.parse(text, (_key, /** @type {unknown} */ value, /** @type {{ source?: string }=} */ context) => {
    const digits = context?.source ?? "";
    return !Number.isSafeInteger(value) && /^-?\d+$/.test(digits) ? BigInt(digits) : value;
  });
  return /** @type {Json} */ (exact);
}

/** @param {unknown} value */
export function stringify(value, indent = 0) {
  /** @type {(key: string, part: unknown) => unknown} */
  const exact = (_key, part) => (typeof part === "bigint" ? (JSON.rawJSON?.(String(part)) ?? Number(part)) : part);
  return JSON.stringify(value, exact, indent);
}

/**
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * With no other field, so that showing it as a file hides nothing.
 * @param {Json | undefined} value
 * @returns {value is StoredFile}
 */
export function isFile(value) {
  if (!isObject(value) || Object.keys(value).length !== 5) return false;
  const { id, name, mediaType, size, url } = value;
  const texts = [name, mediaType, url].every((text) => typeof text === "string");
  return texts && typeof size === "number" && /^[0-9a-f]{64}$/.test(String(id)) && `${url}`.includes(`files/${id}/`);
}
