# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# The language server's client. Its test script is checked against Neovim's own type annotations.
start_neovim() {
  install neovim from_conda nvim=0.12 lua-language-server=3
  echo "{\"runtime.version\":\"LuaJIT\",\"workspace.library\":[\"$cache/neovim/share/nvim/runtime/lua\"]}" >"$scratch/lua.json"
  lua-language-server --check tests/servers --configpath "$scratch/lua.json" --logpath "$scratch/lua" --metapath "$scratch/lua"
}
