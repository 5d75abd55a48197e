// Runs a flow, with its progress and result in the output panel.

import * as vscode from "vscode";
import { runArguments } from "./command";
import { executeFor } from "./workspace";

export class Runner implements vscode.Disposable {
  private readonly output = vscode.window.createOutputChannel("Flow");
  private readonly lastInputs = new Map<string, string>();

  async run(uri: vscode.Uri, flow: string): Promise<void> {
    const key = `${uri}#${flow}`;
    const input = await vscode.window.showInputBox({
      title: `Run ${flow}`,
      prompt: "The arguments as a JSON object, or @FILE",
      value: this.lastInputs.get(key) ?? "{}",
    });
    if (input === undefined) {
      return;
    }
    this.lastInputs.set(key, input);
    this.output.show(true);
    this.output.appendLine(`Running ${flow}`);
    const args = runArguments(uri.fsPath, flow, input.trim() || "{}");
    await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title: `Running ${flow}`, cancellable: true },
      (_, token) => executeFor(uri, args, (text) => this.output.append(text), token),
    );
    this.output.appendLine("");
  }

  dispose(): void {
    this.output.dispose();
  }
}
