// What running a flow and running a test share.

import { dirname } from "node:path";
import * as vscode from "vscode";
import { execute } from "./command";

export function program(): string {
  return vscode.workspace.getConfiguration("flow").get<string>("path") || "flow";
}

/** Saves every open flow, since one may import another, and then runs `flow` in the folder that holds `uri`. */
export async function executeFor(
  uri: vscode.Uri,
  args: string[],
  print: (text: string) => void,
  token: vscode.CancellationToken,
): Promise<number | null> {
  if (!vscode.workspace.isTrusted || uri.scheme !== "file") {
    print("Flows and tests run only from a saved file, in a trusted workspace.\n");
    return null;
  }
  const unsaved = vscode.workspace.textDocuments.filter(
    (it) => it.languageId === "flow" && it.isDirty && !it.isUntitled,
  );
  await Promise.all(unsaved.map((document) => document.save()));
  if (token.isCancellationRequested) {
    return null;
  }
  const abort = new AbortController();
  token.onCancellationRequested(() => abort.abort());
  const cwd = vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath ?? dirname(uri.fsPath);
  return execute({ program: program(), args, cwd }, print, abort.signal);
}
