// The extension's entry: it starts the language server and registers the commands.

import * as vscode from "vscode";
import { Preview } from "./preview";
import { Runner } from "./run";
import { Server } from "./server";
import { Tests } from "./tests";

let server: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const started = new Server();
  server = started;
  const [preview, runner, tests] = [new Preview(started, context.extensionUri), new Runner(), new Tests(started)];
  const { registerCommand } = vscode.commands;
  // A code lens gives its document as text, and the editor's title bar as a Uri.
  const toUri = (uri: string | vscode.Uri): vscode.Uri => (typeof uri === "string" ? vscode.Uri.parse(uri) : uri);
  context.subscriptions.push(
    preview,
    runner,
    tests,
    registerCommand("flow.graph", (uri?: string | vscode.Uri, flow?: unknown) =>
      preview.show(uri ? toUri(uri) : undefined, typeof flow === "string" ? flow : undefined),
    ),
    registerCommand("flow.run", (uri: string, flow: string) => runner.run(toUri(uri), flow)),
    registerCommand("flow.test", (uri: string, name: string) => tests.runOne(toUri(uri), name)),
    registerCommand("flow.restart", () => started.restart()),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("flow.path") && started.restart(),
    ),
  );
  await started.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
