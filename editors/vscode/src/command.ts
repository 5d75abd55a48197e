// Runs `flow` with no shell. A VS Code task or terminal would not do: both expand `${…}` in their arguments.

import { spawn } from "node:child_process";

export interface Command {
  program: string;
  args: string[];
  cwd: string;
}

// Each value is joined to its flag, and the file follows `--`, so that none can be taken for a flag.
export function runArguments(file: string, flow: string, input: string): string[] {
  return ["run", `--flow=${flow}`, `--input=${input}`, "--", file];
}

export function testArguments(file: string, name: string): string[] {
  return ["test", "--exact", `--filter=${name}`, "--", file];
}

/** Gives the exit status, or null if there is none. Aborting interrupts the program as Ctrl-C does. */
export function execute(command: Command, print: (text: string) => void, signal?: AbortSignal): Promise<number | null> {
  return new Promise((resolve) => {
    const env = { ...process.env, NO_COLOR: "1" };
    const child = spawn(command.program, command.args, { cwd: command.cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    signal?.addEventListener("abort", () => child.kill("SIGINT"));
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", print);
    }
    child.on("close", resolve).on("error", (error) => {
      print(`Cannot start ${command.program}: ${error.message}\n`);
      resolve(null);
    });
  });
}
