# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# whisper_model FOLDER MODEL: the model in whisper.cpp's format.
whisper_model() {
  from_hugging_face "$1/source" "$2" vocab.json preprocessor_config.json
  from_pypi "$1/source/python" numpy==2.4.6
  "$1/source/python/bin/python" tests/servers/whisper_to_ggml.py "$1/source" "$1/model.bin"
  rm -r "$1/source"
}

start_speech() {
  from_debian espeak-ng
  install whisper from_conda whisper.cpp=1.8
  install whisper-tiny whisper_model openai/whisper-tiny
  local port
  port=$(free_port)
  export WHISPER_URL=http://127.0.0.1:$port/v1
  # A short audio context fits the test's clip, and is several times as fast as the full 30 seconds.
  start whisper "$port" whisper-server --host 127.0.0.1 --port "$port" --inference-path /v1/audio/transcriptions \
    --model "$cache/whisper-tiny/model.bin" --threads 1 --audio-ctx 256 --no-fallback --no-language-probabilities
}
