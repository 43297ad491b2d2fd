import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { credsAuthenticator, nkeys } from '@nats-io/transport-node';
import { scratchDir } from '../support/programs.ts';

// The ways to log in to NATS. Each has `configure`, which changes the servers' configuration, `env` for a node,
// `url`, which changes a node's journal address, and `options` for the test's own connection.

export const PASSWORD = 'open-sesame';

export function byPassword() {
  return { configure: (text) => text, env: {}, url: (url) => url, options: { user: 'ebbdb', pass: PASSWORD } };
}

/** With the password too. The servers insist on a client's certificate. */
export function byTls() {
  const dir = scratchDir();
  const openssl = (name, more = '') => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`;
    execFileSync('openssl', `${request}${more}`.split(' '), { cwd: dir, stdio: 'pipe' });
  };
  openssl('ca');
  openssl('own', ' -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost');
  const [caFile, certFile, keyFile] = ['ca.crt', 'own.crt', 'own.key'].map((name) => path.join(dir, name));
  // NATS's own limit on a handshake is 2 s, which a busy machine can miss.
  const block = `tls { cert_file: "${certFile}", key_file: "${keyFile}", ca_file: "${caFile}", verify: true, timeout: 60 }`;
  return {
    configure: (text) => `${text}\n${block}\n`,
    env: {
      EBBDB_JOURNAL_TLS_CA_CERT_FILE: caFile,
      EBBDB_JOURNAL_TLS_CERT_FILE: certFile,
      EBBDB_JOURNAL_TLS_KEY_FILE: keyFile,
    },
    url: (url) => url.replace('nats:', 'tls:'),
    options: { ...byPassword().options, tls: { caFile, certFile, keyFile } },
  };
}

/** A JWT in NATS's form, by which `issuer` vouches for `subject`. */
function issue(issuer, subject, type, claims = {}) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const [iss, sub] = [issuer.getPublicKey(), subject.getPublicKey()];
  const jti = createHash('sha256').update(sub).digest('hex');
  const body = { jti, iat: 1, iss, sub, name: type, nats: { type, version: 2, ...claims } };
  const signed = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(body)}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

const unlimited = (names) => Object.fromEntries(names.split(' ').map((name) => [name, -1]));

/** Writes a new user's `.creds` file, and returns its path. */
function writeCredentials(account) {
  const [user, file] = [nkeys.createUser(), path.join(scratchDir(), 'user.creds')];
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
  const jwt = issue(account, user, 'user', unlimited('subs data payload'));
  fs.writeFileSync(file, block('NATS USER JWT', jwt) + block('USER NKEY SEED', Buffer.from(user.getSeed())));
  return file;
}

/** The servers trust an operator, in place of the shipped users. */
export function byCredentials() {
  const [operator, account, system] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const preload = (keys, more = '') => {
    const limits = unlimited(`subs data payload imports exports conn leaf${more}`);
    return `${keys.getPublicKey()}: ${issue(operator, keys, 'account', { limits })}`;
  };
  const trust = `
    operator: ${issue(operator, operator, 'operator')}
    system_account: ${system.getPublicKey()}
    resolver: MEMORY
    resolver_preload {
      ${preload(account, ' mem_storage disk_storage streams consumer')}
      ${preload(system)}
    }`;
  const [file, systemFile] = [account, system].map(writeCredentials);
  return {
    configure: (text) => text.replace(/^(authorization|accounts) \{.*?^\}/gms, '') + trust,
    env: { EBBDB_JOURNAL_CREDENTIALS_FILE: file, EBBDB_JOURNAL_SYSTEM_CREDENTIALS_FILE: systemFile },
    url: (url) => url.replace(/\/\/.*@/, '//'),
    options: { authenticator: credsAuthenticator(fs.readFileSync(file)) },
  };
}
