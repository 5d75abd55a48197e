# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# ollama_import NAME FOLDER JSON_FIELDS. The API is used since `ollama create` loses the files in subfolders.
ollama_import() {
  local file digest files=
  while read -r file; do
    digest=sha256:$(sha256sum <"$2/$file" | cut -d' ' -f1)
    curl -fsS -X POST -T "$2/$file" "$OLLAMA_URL/api/blobs/$digest"
    files+="${files:+,}\"$file\":\"$digest\""
  done < <(find "$2" -type f ! -name .installed -printf '%P\n')
  curl -sS --fail-with-body "$OLLAMA_URL/api/create" -d "{\"model\":\"$1\",\"stream\":false,\"files\":{$files},$3}" && echo
}

start_ollama() {
  install ollama from_conda 'ollama=0.24=cpu*'
  install smollm2 from_hugging_face HuggingFaceTB/SmolLM2-360M-Instruct
  install minilm from_hugging_face sentence-transformers/all-MiniLM-L6-v2 modules.json 1_Pooling/config.json
  local port template
  port=$(free_port)
  export OLLAMA_URL=http://127.0.0.1:$port
  start ollama "$port" env HOME="$scratch" OLLAMA_HOST="$OLLAMA_URL" OLLAMA_NO_CLOUD=1 \
    OLLAMA_CONTEXT_LENGTH=512 ollama serve
  template=$(python3 -c 'import json, sys; print(json.dumps(sys.stdin.read()))' <tests/servers/smollm2.tmpl)
  # With more threads it all but stops whenever another process takes a core.
  ollama_import smollm2 "$cache/smollm2" "\"template\":$template,\"quantize\":\"q8_0\",\"parameters\":{\"num_thread\":1}"
  ollama_import minilm "$cache/minilm" '"parameters":{"num_thread":1}'
}
