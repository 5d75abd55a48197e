// Paths for the tests, which run from dist/test.

import { resolve } from "node:path";

export const EXTENSION = resolve(__dirname, "../..");
export const REPOSITORY = resolve(EXTENSION, "../..");
export const FLOW = process.env.FLOW ?? resolve(REPOSITORY, "target/debug/flow");
