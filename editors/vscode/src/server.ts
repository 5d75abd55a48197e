// The client of `flow lsp`.

import { tmpdir } from "node:os";
import * as vscode from "vscode";
import { CodeLensRequest, LanguageClient, TransportKind } from "vscode-languageclient/node";
import { execute } from "./command";
import { program } from "./workspace";

export interface Graph {
  flow: string;
  svg: string;
}

export interface TestPlace {
  name: string;
  range: vscode.Range;
}

export class Server {
  private client: LanguageClient | undefined;
  private restarts = Promise.resolve();
  private readonly log = vscode.window.createOutputChannel("Flow Language Server");
  private readonly started = new vscode.EventEmitter<void>();
  readonly onDidStart = this.started.event;

  restart(): Promise<void> {
    // The client reports its own failures.
    this.restarts = this.restarts.then(() => this.stop().then(() => this.start())).catch(() => undefined);
    return this.restarts;
  }

  async stop(): Promise<void> {
    const client = this.running();
    this.client = undefined;
    await client?.dispose();
  }

  /** Of the flow with this name, or else of the one at this position. */
  async graph(uri: vscode.Uri, at: { flow?: string; position?: vscode.Position }): Promise<Graph | undefined> {
    const position = at.position && { line: at.position.line, character: at.position.character };
    const params = { textDocument: { uri: uri.toString() }, flow: at.flow, position };
    return (await this.running()?.sendRequest<Graph | null>("flow/graph", params)) ?? undefined;
  }

  async tests(uri: vscode.Uri): Promise<TestPlace[]> {
    const lenses = await this.running()?.sendRequest(CodeLensRequest.type, { textDocument: { uri: uri.toString() } });
    return (lenses ?? [])
      .filter((lens) => lens.command?.command === "flow.test")
      .map(({ command, range: { start, end } }) => ({
        name: String(command?.arguments?.[1]),
        range: new vscode.Range(start.line, start.character, end.line, end.character),
      }));
  }

  private running(): LanguageClient | undefined {
    return this.client?.isRunning() ? this.client : undefined;
  }

  private async start(): Promise<void> {
    const command = program();
    // The type checker for JavaScript is also called `flow`, and also has `lsp`.
    if ((await execute({ program: command, args: ["explain", "may-be-absent"], cwd: tmpdir() }, () => {})) !== 0) {
      void askForPath(command);
      return;
    }
    this.client = new LanguageClient(
      "flow",
      "Flow",
      { command, args: ["lsp"], transport: TransportKind.stdio },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "flow" })),
        initializationOptions: { commands: true },
        outputChannel: this.log,
      },
    );
    await this.client.start();
    this.started.fire();
  }
}

async function askForPath(command: string): Promise<void> {
  const message = `"${command}" is missing, or is not the Flow workflow program. Install it, or set flow.path.`;
  if (await vscode.window.showErrorMessage(message, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "flow.path");
  }
}
