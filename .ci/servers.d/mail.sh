# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# Two Mailpits that want a login: one after STARTTLS, and one over TLS from the start.
start_mail() {
  install mailpit from_conda mailpit=1.30
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1) mode smtp web
  export MAIL_ROOT=$scratch/mail-root.pem
  openssl req -x509 "${key[@]}" -subj /CN=root -keyout "$scratch/mail-root.key" -out "$MAIL_ROOT" 2>/dev/null
  openssl req -x509 "${key[@]}" -subj /CN=localhost -CA "$MAIL_ROOT" -CAkey "$scratch/mail-root.key" \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
    -keyout "$scratch/mail.key" -out "$scratch/mail.crt" 2>/dev/null
  for mode in starttls tls; do
    smtp=$(free_port) web=$(free_port)
    export "MAILPIT_${mode^^}_SMTP=127.0.0.1:$smtp" "MAILPIT_${mode^^}_WEB=http://127.0.0.1:$web"
    start "mailpit-$mode" "$web" env MP_SMTP_AUTH=ann:correct-horse mailpit --listen "127.0.0.1:$web" \
      --smtp "127.0.0.1:$smtp" --database "$scratch/mailpit-$mode.db" --disable-version-check --smtp-disable-rdns \
      --smtp-tls-cert "$scratch/mail.crt" --smtp-tls-key "$scratch/mail.key" "--smtp-require-$mode"
  done
}
