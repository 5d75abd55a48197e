// The graph preview. It follows the text and the cursor of the last Flow editor that was active.

import * as vscode from "vscode";
import { debounce } from "./debounce";
import type { Server } from "./server";

export class Preview implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private target: { uri: vscode.Uri; flow?: string; position?: vscode.Position } | undefined;
  private requests = 0;
  private readonly refresh = debounce(() => this.draw());
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly server: Server,
    private readonly root: vscode.Uri,
  ) {
    this.listeners = [
      vscode.window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.follow(textEditor)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => document.languageId === "flow" && this.refresh()),
      server.onDidStart(this.refresh),
    ];
  }

  show(uri?: vscode.Uri, flow?: string): void {
    this.follow(vscode.window.activeTextEditor);
    if (uri && (flow || uri.toString() !== this.target?.uri.toString())) {
      this.target = { uri, flow };
    }
    this.panel ??= this.open();
    this.panel.reveal(undefined, true);
    this.refresh();
  }

  dispose(): void {
    vscode.Disposable.from(...this.listeners).dispose();
    this.panel?.dispose();
  }

  private follow(editor: vscode.TextEditor | undefined): void {
    if (editor?.document.languageId === "flow") {
      this.target = { uri: editor.document.uri, position: editor.selection.active };
      this.refresh();
    }
  }

  private open(): vscode.WebviewPanel {
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [this.root] };
    const panel = vscode.window.createWebviewPanel("flow.graph", "Graph", place, options);
    const { webview } = panel;
    const address = (path: string): vscode.Uri => webview.asWebviewUri(vscode.Uri.joinPath(this.root, path));
    const policy = `default-src 'none'; img-src data:; script-src ${webview.cspSource}; style-src ${webview.cspSource}`;
    // The page asks for a picture each time it loads, which is whenever it comes into view.
    webview.onDidReceiveMessage(this.refresh);
    webview.html = `<!doctype html>
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${address("media/preview.css")}">
      <img hidden><p hidden>There is no flow to draw.</p>
      <script src="${address("dist/webview.js")}"></script>`;
    panel.onDidDispose(() => {
      this.panel = undefined;
    });
    return panel;
  }

  private async draw(): Promise<void> {
    const request = ++this.requests;
    const graph = this.panel && this.target && (await this.server.graph(this.target.uri, this.target));
    if (this.panel && request === this.requests) {
      this.panel.title = graph ? `Graph: ${graph.flow}` : "Graph";
      await this.panel.webview.postMessage({ graph });
    }
  }
}
