// The tests of the open files, in the gutter and the Testing view.

import * as vscode from "vscode";
import { testArguments } from "./command";
import { debounce } from "./debounce";
import type { Server } from "./server";
import { executeFor } from "./workspace";

function listed(items: vscode.TestItemCollection): vscode.TestItem[] {
  return [...items].map(([, item]) => item);
}

export class Tests implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("flow", "Flow");
  private readonly profile: vscode.TestRunProfile;
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly server: Server) {
    const run = (request: vscode.TestRunRequest): Promise<void> => this.run(request);
    this.profile = this.controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true);
    const refresh = debounce(() => this.discover());
    const refreshFor = (document: vscode.TextDocument): unknown => document.languageId === "flow" && refresh();
    this.listeners = [
      server.onDidStart(refresh),
      vscode.workspace.onDidOpenTextDocument(refreshFor),
      vscode.workspace.onDidCloseTextDocument(refreshFor),
      vscode.workspace.onDidChangeTextDocument(({ document }) => refreshFor(document)),
    ];
  }

  async runOne(uri: vscode.Uri, name: string): Promise<void> {
    await this.discover();
    const test = this.controller.items.get(uri.toString())?.children.get(name);
    if (test) {
      await this.run(new vscode.TestRunRequest([test], [], this.profile));
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.controller, ...this.listeners).dispose();
  }

  private async discover(): Promise<void> {
    const open = vscode.workspace.textDocuments.filter((it) => it.languageId === "flow" && it.uri.scheme === "file");
    const files = await Promise.all(open.map(({ uri }) => this.file(uri)));
    this.controller.items.replace(files.filter((file) => file.children.size > 0));
  }

  private async file(uri: vscode.Uri): Promise<vscode.TestItem> {
    const { controller } = this;
    const places = await this.server.tests(uri);
    const id = uri.toString();
    const file = controller.items.get(id) ?? controller.createTestItem(id, vscode.workspace.asRelativePath(uri), uri);
    // By name, since two may have the same one while the file is being edited.
    const tests = [...new Map(places.map(({ name, range }) => [name, range]))].map(([name, range]) =>
      Object.assign(file.children.get(name) ?? controller.createTestItem(name, name, uri), { range }),
    );
    file.children.replace(tests);
    return file;
  }

  private async run(request: vscode.TestRunRequest): Promise<void> {
    const wanted = (item: vscode.TestItem): boolean => !request.exclude?.includes(item);
    const chosen = (request.include ?? listed(this.controller.items)).filter(wanted);
    const tests = chosen.flatMap((item) => (item.parent ? [item] : listed(item.children))).filter(wanted);
    const run = this.controller.createTestRun(request);
    for (const test of tests) {
      await runTest(run, test);
    }
    run.end();
  }
}

async function runTest(run: vscode.TestRun, test: vscode.TestItem): Promise<void> {
  const { uri, range } = test;
  if (!uri || !range || run.token.isCancellationRequested) {
    return run.skipped(test);
  }
  run.started(test);
  let output = "";
  const print = (text: string): void => {
    output += text;
  };
  const status = await executeFor(uri, testArguments(uri.fsPath, test.id), print, run.token);
  run.appendOutput(output.replaceAll("\n", "\r\n"), undefined, test);
  if (run.token.isCancellationRequested) {
    run.skipped(test);
  } else if (status === 0) {
    run.passed(test);
  } else {
    const message = new vscode.TestMessage(`The test did not pass.\n\n${output}`);
    message.location = new vscode.Location(uri, range);
    run.failed(test, message);
  }
}
