-- What a user does in Neovim. An error here ends it with status 1.

---@param what string
---@param holds fun(): boolean
local function wait_for(what, holds)
  assert(vim.wait(120000, holds, 10), "never saw " .. what)
end

---@param row integer From 1.
---@return string
local function line(row)
  return vim.fn.getline(row)
end

vim.cmd.edit("main.flow")
wait_for("a diagnostic", function()
  return #vim.diagnostic.get(0) > 0
end)
local found = vim.diagnostic.get(0)[1]
assert(found.code == "unknown-field" and line(found.lnum + 1):sub(found.col + 1, found.end_col) == "nme", found.message)

-- Types `data.` anew, after a character that takes two UTF-16 units.
local _, dot = line(5):find("data.", 1, true)
assert(dot)
vim.api.nvim_buf_set_text(0, 4, dot, 4, dot + #"text", {})
vim.api.nvim_win_set_cursor(0, { 5, dot })
local client = vim.lsp.get_clients({ bufnr = 0 })[1]
local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
local items = assert(client:request_sync("textDocument/completion", params, 120000, 0)).result
assert(#items == 2 and items[1].label == "text" and items[2].label == "size", vim.inspect(items))
vim.lsp.util.apply_text_edits({ items[1].textEdit }, vim.api.nvim_get_current_buf(), client.offset_encoding)

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.code_action({ apply = true })
wait_for("the fix", function()
  return line(4):find("name:") ~= nil and #vim.diagnostic.get(0) == 0
end)

vim.api.nvim_win_set_cursor(0, { 4, (line(4):find("greet")) })
vim.lsp.buf.rename("welcome")
wait_for("the rename", function()
  return line(1):find("welcome") ~= nil
end)
vim.cmd("silent wall")
