// Reading the JSON Schemas that the server makes from Flow's types.

import { isFile, isObject, stringify } from "../json.js";

/** @typedef {Record<string, Schema>} Definitions */
/** @typedef {"choice" | "union" | "file" | "files" | "list" | "map" | "record" | "number" | "text" | "duration" | "time" | "bool" | "json"} Sort */

/** Far above any chain of aliases. */
const MAX_REFERENCES = 100;

/**
 * Follows `$ref`s. The type's name becomes its `title`.
 * @param {Schema} schema
 * @param {Definitions} definitions
 */
function resolved(schema, definitions) {
  let found = schema;
  for (let steps = 0; found.$ref && steps < MAX_REFERENCES; steps++) {
    const { $ref, ...own } = found;
    const name = decodeURIComponent($ref.slice($ref.lastIndexOf("/") + 1));
    found = { title: name, ...definitions[name], ...own };
  }
  return found;
}

/**
 * @param {Schema} written
 * @param {Definitions} definitions
 * @returns {Schema[]}
 */
function casesOf(written, definitions, depth = 0) {
  const schema = resolved(written, definitions);
  if (schema.anyOf && !schema["x-flow-type"] && depth < MAX_REFERENCES) {
    return schema.anyOf.flatMap((part) => casesOf(part, definitions, depth + 1));
  }
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...schema, type }));
  return [schema.const === undefined ? schema : { ...schema, enum: [schema.const] }];
}

/**
 * The type without its `null`, with all literals in one `enum`.
 * @param {Schema} written
 * @param {Definitions} definitions
 * @returns {{ schema: Schema, nullable: boolean }}
 */
export function simplify(written, definitions) {
  const all = casesOf(written, definitions);
  const others = all.filter((part) => part.type !== "null" && !part.enum);
  const literals = all.flatMap((part) => part.enum ?? []).filter((value) => value !== null);
  const cases = literals.length > 0 ? [{ enum: literals }, ...others] : others;
  const schema = cases.length > 1 ? { anyOf: cases } : (cases[0] ?? { enum: [null] });
  return { schema, nullable: all.some((part) => part.type === "null") };
}

/**
 * @param {Schema} schema a simplified one
 * @param {Definitions} definitions
 * @returns {Sort}
 */
export function sortOf(schema, definitions) {
  const special = schema["x-flow-type"];
  if (special === "file" || special === "duration" || special === "time") return special;
  if (schema.enum) return "choice";
  if (schema.anyOf) return "union";
  if (schema.type === "array")
    return resolved(schema.items ?? {}, definitions)["x-flow-type"] === "file" ? "files" : "list";
  if (schema.type === "object") return typeof schema.additionalProperties === "object" ? "map" : "record";
  if (schema.type === "integer" || schema.type === "number") return "number";
  return schema.type === "string" ? "text" : schema.type === "boolean" ? "bool" : "json";
}

/**
 * The type much as Flow writes it, without the insides of records.
 * @param {Schema} written
 * @param {Definitions} definitions
 * @returns {string}
 */
export function typeName(written, definitions) {
  if (written.$ref) return resolved(written, definitions).title ?? "";
  const { schema, nullable } = simplify(written, definitions);
  const inner = (/** @type {Schema | boolean | undefined} */ part) =>
    typeof part === "object" ? typeName(part, definitions) : "json";
  const bound = (/** @type {number | bigint | undefined} */ limit) => (typeof limit === "number" ? limit : "");
  const range = `(${bound(schema.minimum)}..${bound(schema.maximum)})`.replace("(..)", "");
  /** @type {Partial<Record<Sort, () => string | undefined>>} */
  const names = {
    choice: () => schema.enum?.map((value) => stringify(value)).join(" | "),
    union: () => schema.anyOf?.map(inner).join(" | "),
    files: () => "[file]",
    list: () => `[${inner(schema.items)}]`,
    map: () => `map<${inner(schema.additionalProperties)}>`,
    record: () => `{ ${Object.keys(schema.properties ?? {}).join(", ")} }`,
    number: () => (schema.type === "integer" ? "int" : "float") + range,
    text: () => "string",
  };
  const sort = sortOf(schema, definitions);
  return (schema.title ?? names[sort]?.() ?? sort) + (nullable ? "?" : "");
}

/**
 * Whether an editor of this type can show the whole of `value`. Ranges are left to the server.
 * @param {Json} value
 * @param {Schema} written
 * @param {Definitions} definitions
 * @returns {boolean}
 */
export function fits(value, written, definitions) {
  const { schema, nullable } = simplify(written, definitions);
  const { properties = {}, items = {}, additionalProperties: each } = schema;
  /** @type {(part: Json, type: Schema | boolean | undefined) => boolean} */
  const holds = (part, type) => typeof type === "object" && fits(part, type, definitions);
  const fields = isObject(value) ? Object.entries(value) : null;
  /** @type {Record<Sort, () => boolean | undefined>} */
  const tests = {
    choice: () => schema.enum?.includes(value),
    union: () => schema.anyOf?.some((part) => holds(value, part)),
    file: () => isFile(value),
    files: () => Array.isArray(value) && value.every(isFile),
    list: () => Array.isArray(value) && value.every((item) => holds(item, items)),
    map: () => fields?.every(([, part]) => holds(part, each)),
    record: () =>
      fields?.every(([name, part]) => Object.hasOwn(properties, name) && holds(part, properties[name])) &&
      (schema.required ?? []).every((name) => Object.hasOwn(Object(value), name)),
    number: () => typeof value === "number" || typeof value === "bigint",
    text: () => typeof value === "string",
    duration: () => typeof value === "string",
    time: () => typeof value === "string",
    bool: () => typeof value === "boolean",
    json: () => true,
  };
  return (value === null && nullable) || tests[sortOf(schema, definitions)]() === true;
}
