# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

start_speech() {
  :
}
