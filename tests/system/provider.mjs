// An OpenID provider on this machine, with two issuers: /a and /b.
// Its arguments: a port, and a JSON file with `accounts`, their claims by subject, and how it is to behave.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const installed = createRequire(new URL("../../.node/", import.meta.url)).resolve("oidc-provider");
const { default: Provider } = await import(installed);
const [port, file] = process.argv.slice(2);
const state = () => JSON.parse(readFileSync(file));

const issuer = (path) =>
  new Provider(`http://127.0.0.1:${port}${path}`, {
    clients: [
      {
        client_id: "hpcreport",
        client_secret: "synthetic",
        redirect_uris: ["http://testserver/sign-in/done/"],
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    claims: { profile: ["preferred_username", "given_name", "groups"], email: ["email", "email_verified"] },
    conformIdTokenClaims: false,
    issueRefreshToken: () => Boolean(state().refreshes),
    rotateRefreshToken: true,
    findAccount: (context, sub) =>
      state().accounts[sub] && {
        accountId: sub,
        claims: (use) => ({ sub, ...(use === "userinfo" || state().full_id_token ? state().accounts[sub] : {}) }),
      },
  }).callback();
const issuers = { "/a": issuer("/a"), "/b": issuer("/b") };

createServer((request, response) => {
  const path = request.url.slice(0, 2);
  [request.originalUrl, request.url] = [request.url, request.url.slice(2)];
  if (state().failing?.includes(request.url)) response.writeHead(503).end();
  else issuers[path](request, response);
}).listen(port, "127.0.0.1");
